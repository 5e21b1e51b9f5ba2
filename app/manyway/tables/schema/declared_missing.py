"""Replacing with null or NaN the values in the `missing` option, such as "unknown" or −999."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from manyway.tables.notation import Notation
from manyway.tables.schema.cells import distinct_cells, plain_numbers
from manyway.tables.table import Table, is_matrix


def blank_table(table: Table, notation: Notation, matched: set[str] | None = None) -> Table:
    """`matched` collects the declared spellings that were found."""
    if not notation.declared_missing:
        return table
    matched = set() if matched is None else matched
    blank = {
        name: (blank_matrix if is_matrix(column) else _blank_cells)(column, notation, matched)
        for name, column in table.columns.items()
    }
    return replace(table, columns=blank)


def blank_values(values: Sequence[Any], notation: Notation) -> Sequence[Any]:
    if not notation.declared_missing:
        return values
    return [value if notation.declaration_of(value) is None else None for value in values]


def blank_matrix(matrix: Any, notation: Notation, matched: set[str]) -> Any:
    if sparse.issparse(matrix):
        values = blank_matrix(matrix.data, notation, matched)
        return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
    gaps = _declared_numbers(matrix, notation, matched)
    return np.where(gaps, np.nan, matrix) if gaps.any() else matrix


def _blank_cells(column: pa.ChunkedArray, notation: Notation, matched: set[str]) -> pa.ChunkedArray:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        gaps = _declared_numbers(column.to_numpy(), notation, matched)
    elif pa.types.is_string(column.type) and (numbers := plain_numbers(column, notation)) is not None:
        # Only the cells that are no numbers, such as "-", are left to be matched as text.
        gaps, others = _declared_numbers(numbers, notation, matched), ~np.isfinite(numbers)
        gaps[others] = _declared_cells(column.filter(others), notation, matched)
    else:
        gaps = _declared_cells(column, notation, matched)
    return pc.if_else(gaps, None, column) if gaps.any() else column


def _declared_cells(column: pa.ChunkedArray, notation: Notation, matched: set[str]) -> np.ndarray:
    values, positions = distinct_cells(column)
    spellings = [None if value is None else notation.declaration_of(value) for value in values]
    matched.update(spelling for spelling in spellings if spelling is not None)
    return np.array([spelling is not None for spelling in spellings], bool)[positions]


def _declared_numbers(numbers: np.ndarray, notation: Notation, matched: set[str]) -> np.ndarray:
    gaps = np.zeros(numbers.shape, bool)
    for number, spelling in notation.declared_numbers.items():
        with np.errstate(over="ignore"):
            equal = numbers == number  # NumPy compares float32 in its own precision
        if equal.any():
            matched.add(spelling)
            gaps |= equal
    return gaps
