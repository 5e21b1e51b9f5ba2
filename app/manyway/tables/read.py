"""The one way from a file to a table, whole or in batches."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from manyway.errors import InvalidInput
from manyway.settings import Limits
from manyway.spec import ReadOptions
from manyway.tables.cells import category_key, look_alike, number_readings
from manyway.tables.formats.arff import read_arff
from manyway.tables.formats.columnar import read_arrow, read_parquet
from manyway.tables.formats.csv import read_csv
from manyway.tables.formats.json import read_json
from manyway.tables.formats.jsonl import read_jsonl
from manyway.tables.formats.libsvm import read_libsvm
from manyway.tables.formats.npz import read_npy, read_npz
from manyway.tables.formats.source import Source
from manyway.tables.formats.xlsx import read_xlsx
from manyway.tables.schema import Schema
from manyway.tables.table import Column, Table, check_shape, is_matrix, listed

READERS: dict[str, Callable[[Source], Iterator[Table]]] = {
    "csv": read_csv,
    "json": read_json,
    "jsonl": read_jsonl,
    "parquet": read_parquet,
    "arrow": read_arrow,
    "xlsx": read_xlsx,
    "arff": read_arff,
    "libsvm": read_libsvm,
    "npz": read_npz,
    "npy": read_npy,
}
FORMAT_BY_EXTENSION = {name: name for name in READERS} | {
    "tsv": "csv",
    "ndjson": "jsonl",
    "pq": "parquet",
    "arrows": "arrow",
    "feather": "arrow",
    "xlsm": "xlsx",
    "svm": "libsvm",
    "svmlight": "libsvm",
}
FORMAT_BY_MEDIA_TYPE = {
    "application/json": "json",
    "application/jsonl": "jsonl",
    "application/x-ndjson": "jsonl",
    "application/vnd.apache.parquet": "parquet",
    "application/vnd.apache.arrow.file": "arrow",
    "application/vnd.apache.arrow.stream": "arrow",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "application/x-npz": "npz",
    "application/x-npy": "npy",
}
BATCH_BYTES = 1 << 22
BATCH_ROWS = 50_000
CATEGORY_SAMPLE = 200


def read_table(
    content: Path | bytes,
    options: ReadOptions,
    *,
    filename: str | None,
    media_type: str | None,
    limits: Limits,
    expected: Schema | None = None,
) -> Table:
    """`expected` is the schema of the model that will read the rows."""
    (table,) = _read(Source(content, options, limits, expected, None), filename, media_type)
    return table if expected else replace(table, warnings=(*table.warnings, *_spelling_warnings(table)))


def read_batches(
    content: Path | bytes,
    options: ReadOptions,
    *,
    filename: str | None,
    media_type: str | None,
    limits: Limits,
    expected: Schema | None = None,
) -> Iterator[Table]:
    """The rows of `read_table`, in order. Each warning comes once; a fault, when its batch is reached."""
    first_row, told = 0, set[str]()
    for table in _read(Source(content, options, limits, expected, BATCH_BYTES), filename, media_type):
        for start in range(0, table.n_rows, BATCH_ROWS):
            batch = table.slice(start, start + BATCH_ROWS) if table.n_rows > BATCH_ROWS else table
            news = tuple(warning for warning in table.warnings if warning not in told)
            told.update(news)
            yield replace(batch, warnings=news, first_row=first_row + start)
        first_row += table.n_rows


def _read(source: Source, filename: str | None, media_type: str | None) -> Iterator[Table]:
    source.check_size(source.packed_size)
    reader = READERS[source.options.format or _format_of(filename or "", media_type or "")]
    table = None
    for table in reader(source):
        check_shape(table.n_rows, len(table.columns), source.limits)
        if missing := source.options.missing:
            table = replace(
                table, columns={name: _blank(each, missing) for name, each in table.columns.items()}
            )
        yield table
    if table is None:
        raise InvalidInput("no_rows", "The file has no rows of data.")


def _format_of(filename: str, media_type: str) -> str:
    extension = filename.lower().removesuffix(".gz").rpartition(".")[2]
    essence = media_type.partition(";")[0].strip().lower()
    return FORMAT_BY_EXTENSION.get(extension) or FORMAT_BY_MEDIA_TYPE.get(essence, "csv")


def _blank(column: Any, spellings: list[str]) -> Column:
    """Empty the cells that the user calls missing, such as "unknown" or −999."""
    numbers = [readings["."] for readings in map(number_readings, spellings) if "." in readings]
    if sparse.issparse(column):
        return sparse.csr_array((_blank(column.data, spellings), column.indices, column.indptr), column.shape)
    if is_matrix(column):
        gaps = np.isin(column, np.array(numbers, column.dtype if column.dtype.kind == "f" else None))
        return np.where(gaps, np.nan, column) if gaps.any() else column
    if pa.types.is_string(column.type):
        return pc.if_else(pc.is_in(column, pa.array(spellings)), None, column)
    gaps = pc.is_in(column.cast(pa.float64(), safe=False), pa.array(numbers, pa.float64()))
    return pc.if_else(gaps, None, column)


def _spelling_warnings(table: Table) -> list[str]:
    """`Red` beside `red` may be a slip or two real categories, which only the user can tell."""
    alike = {name: values for name, column in table.columns.items() if (values := _alike_categories(column))}
    return [
        f"In {name!r}, values that look alike are separate categories: {listed(values, 6)}. "
        "If they mean the same, spell them the same."
        for name, values in list(alike.items())[:10]
    ]


def _alike_categories(column: Any) -> list[str]:
    if is_matrix(column) or not pa.types.is_string(column.type):
        return []
    sample = column[:CATEGORY_SAMPLE].unique().drop_null()
    if not 0 < len(sample) <= CATEGORY_SAMPLE / 2 or all(
        number_readings(cell.as_py()) for cell in sample[:3]
    ):
        return []
    values = column.unique()
    if len(values) > 10 * CATEGORY_SAMPLE:
        return []
    keys = {category_key(value) for value in values.to_pylist()} - {""}
    return sorted(look_alike(list(keys)), key=str.casefold)
