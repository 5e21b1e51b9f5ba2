"""A table on disk: one Arrow file, mapped into memory when loaded."""

from pathlib import Path
from typing import Any, BinaryIO

import orjson
import pyarrow as pa
from scipy import sparse

from manyway.errors import Conflict
from manyway.tables.notation import Notation
from manyway.tables.table import Column, Table, is_matrix

FORMAT_VERSION = 2


def save_table(table: Table, file: BinaryIO) -> None:
    about = {
        "version": FORMAT_VERSION,
        "warnings": table.warnings,
        "default_target": table.default_target,
        "decimal": table.notation.decimal,
        "decimal_assumed": table.decimal_assumed,
        "missing": table.notation.declared_missing,
        "typed": table.typed,
        "categories": sorted(table.categories),
        "index": sorted(table.index),
        "widths": {name: column.shape[1] for name, column in table.columns.items() if is_matrix(column)},
    }
    columns = {name: _to_arrow(column) for name, column in table.columns.items()}
    stored = pa.table(columns, metadata={"manyway": orjson.dumps(about)})
    with pa.ipc.new_file(file, stored.schema) as writer:
        writer.write_table(stored)


def load_table(path: Path) -> Table:
    stored = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    about = orjson.loads(stored.schema.metadata[b"manyway"])
    if about["version"] > FORMAT_VERSION:
        raise Conflict("newer_format", "This dataset was saved by a newer Manyway; upgrade to read it.")
    if about["version"] == 1:
        about |= {
            "missing": (),
            "categories": (),
            "index": (),
            "decimal_assumed": about["typed"] or about["decimal"] is None,
        }
    columns = dict(zip(stored.column_names, stored.columns, strict=True))
    for name, width in about["widths"].items():
        columns[name] = _to_matrix(columns[name], width)
    return Table(
        columns,
        tuple(about["warnings"]),
        about["default_target"],
        Notation(about["decimal"], tuple(about["missing"])),
        about["typed"],
        decimal_assumed=about["decimal_assumed"],
        categories=frozenset(about["categories"]),
        index=frozenset(about["index"]),
    )


def _to_arrow(column: Any) -> pa.Array | pa.ChunkedArray:
    if not is_matrix(column):
        return column
    if sparse.issparse(column):
        entries = pa.StructArray.from_arrays([column.indices, column.data], ["index", "value"])
        return pa.LargeListArray.from_arrays(column.indptr, entries)
    return pa.FixedSizeListArray.from_arrays(column.ravel(), column.shape[1])


def _to_matrix(column: pa.ChunkedArray, width: int) -> Column:
    lists = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_fixed_size_list(lists.type):
        return lists.flatten().to_numpy().reshape(-1, width)
    indices, values = (field.to_numpy() for field in lists.flatten().flatten())
    return sparse.csr_array((values, indices, lists.offsets.to_numpy()), shape=(len(lists), width))
