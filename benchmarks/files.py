"""One table saved in each format, with the quickest usual way to read it back."""

import io
import json
from collections.abc import Callable
from typing import Any, NamedTuple

import arff
import numpy as np
import openpyxl
import orjson
import pyarrow as pa
from pyarrow import csv, feather, parquet
from pyarrow import json as arrow_json
from python_calamine import CalamineWorkbook
from sklearn.datasets import dump_svmlight_file, load_svmlight_file


class Format(NamedTuple):
    write: Callable[[pa.Table, Any], Any]
    reader: str
    read: Callable[[Any], Any]


def saved(table: pa.Table, name: str) -> bytes:
    file = io.BytesIO()
    FORMATS[name].write(table, file)
    return file.getvalue()


def table_of(X: np.ndarray, **others: np.ndarray) -> pa.Table:
    return pa.table({f"x{position}": column for position, column in enumerate(X.T)} | others)


def _features(table: pa.Table) -> np.ndarray:
    return np.column_stack([table[name] for name in table.column_names if name != "y"])


def _write_xlsx(table: pa.Table, file) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [table.column_names, *map(dict.values, table.to_pylist())]:
        sheet.append(list(row))
    book.save(file)


def _write_arff(table: pa.Table, file) -> None:
    lines = ["@relation data", *(f"@attribute {name} numeric" for name in table.column_names), "@data\n"]
    file.write("\n".join(lines).encode())
    csv.write_csv(table, file, csv.WriteOptions(include_header=False))


FORMATS = {
    "csv": Format(csv.write_csv, "pyarrow", csv.read_csv),
    "jsonl": Format(
        lambda table, file: file.write(b"\n".join(map(orjson.dumps, table.to_pylist()))),
        "pyarrow",
        arrow_json.read_json,
    ),
    "parquet": Format(parquet.write_table, "pyarrow", parquet.read_table),
    "arrow": Format(
        lambda table, file: feather.write_feather(table, file, "uncompressed"), "pyarrow", feather.read_table
    ),
    "json": Format(
        lambda table, file: file.write(orjson.dumps(table.to_pylist())),
        "json and pyarrow",
        lambda file: pa.Table.from_pylist(json.load(file)),
    ),
    "xlsx": Format(
        _write_xlsx,
        "calamine",
        lambda file: CalamineWorkbook.from_filelike(file).get_sheet_by_index(0).to_python(),
    ),
    "arff": Format(_write_arff, "liac-arff", lambda file: arff.load(io.TextIOWrapper(file))),
    "libsvm": Format(
        lambda table, file: dump_svmlight_file(_features(table), table["y"].to_numpy(), file),
        "scikit-learn",
        load_svmlight_file,
    ),
    "npz": Format(
        lambda table, file: np.savez(file, X=_features(table), y=table["y"]),
        "NumPy",
        lambda file: dict(np.load(file)),
    ),
    "npy": Format(lambda table, file: np.save(file, _features(table)), "NumPy", np.load),
}
