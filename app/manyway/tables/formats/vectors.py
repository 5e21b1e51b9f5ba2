"""Text cells such as `[0.5, 1.5]`, as a file keeps a column of vectors."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manyway.errors import InvalidInput
from manyway.tables.formats.source import Source
from manyway.tables.notation import MISSING, number_readings
from manyway.tables.schema.alignment import match_names
from manyway.tables.table import Column, Table

SAMPLE_ROWS = 200
_VECTOR = r"^\s*(\[[^\[\]]+\]|\([^()]+\)|\{[^{}]+\})\s*$"


def with_vectors(table: Table, source: Source) -> Table:
    """Columns of vectors as matrices. For prediction the model says which they are."""
    if expected := source.expected:
        wanted = [
            column.name for column in expected.inputs if column.type == "matrix" and not column.left_out
        ]
        found = match_names(wanted, table.columns, expected.table_names) if wanted else {}
        names = [name for name in found.values() if _is_text(table.columns[name])]
    else:
        names = [name for name, column in table.columns.items() if _starts_with_vectors(column)]
        names = [name for name in names if name not in table.categories and name != table.default_target]
    matrices: dict[str, Column] = {}
    for name in names:
        if (matrix := _matrix(table.cells(name), source)) is not None:
            matrices[name] = matrix
        elif expected:
            raise InvalidInput(
                "nested_value", f"Column {name!r} must hold equally long lists of numbers, such as [0.5, 2]."
            )
    return replace(table, columns=table.columns | matrices) if matrices else table


def _is_text(column: Column) -> bool:
    return isinstance(column, pa.ChunkedArray) and pa.types.is_string(column.type)


def _starts_with_vectors(column: pa.ChunkedArray) -> bool:
    """Vectors that mostly repeat, such as the bins `[0, 10]`, are categories or classes."""
    if not _is_text(column) or not len(column):
        return False
    first = column[0].as_py()
    if first and first[0] not in "[({" and first.lower() not in MISSING:
        return False
    sample = column[:SAMPLE_ROWS].drop_null()
    if not len(sample) or not (first or sample[0].as_py().startswith(("[", "(", "{"))):
        return False
    vectors = sample.filter(pc.match_substring_regex(sample, _VECTOR))
    return 2 * len(vectors.unique()) > len(vectors) > 0


def _are_negatives(cells: pa.ChunkedArray) -> bool:
    """Accountants write -1250 as (1,250.00), and -12.5 as (12,50)."""
    return all(
        cell[0] == "(" and number_readings(cell[1:-1]) for cell in cells.drop_null()[:20].to_pylist() if cell
    )


def _matrix(cells: pa.ChunkedArray, source: Source) -> np.ndarray | None:
    """(n_rows, width) with NaN for a missing cell, or None unless the others are equally long vectors."""
    is_vector = pc.match_substring_regex(cells, _VECTOR).fill_null(False)
    others = cells.filter(pc.invert(is_vector)).drop_null().unique().to_pylist()
    if any(cell.lower() not in MISSING and cell not in source.options.missing for cell in others):
        return None
    inner = pc.utf8_trim(cells.filter(is_vector), "[](){} \t\r\n")
    lists = pc.ascii_split_whitespace(pc.replace_substring(inner, ",", " "))
    widths = pc.list_value_length(lists).unique().to_pylist()
    if len(widths) != 1 or widths[0] < 2 or _are_negatives(cells):
        return None
    try:
        values = pc.list_flatten(lists).cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    source.check_size(len(cells) * widths[0])
    matrix = np.full((len(cells), widths[0]), np.nan)
    matrix[is_vector.to_numpy()] = values.reshape(-1, widths[0])
    return matrix
