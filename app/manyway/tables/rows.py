"""Tables from JSON values: inline data and JSON files."""

import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, starmap
from typing import Any

import numpy as np
import pyarrow as pa

from manyway.errors import InvalidInput, TooLarge
from manyway.tables.notation import LARGEST_EXACT_INTEGER, cell_text, number_readings
from manyway.tables.table import Column, Table, position_names

LABELS = "labels"
TAG_SEPARATOR = ", "
# Rows with different keys expand to rows × keys cells. A rule of thumb: 160 MB of padding at 8 bytes each.
MOST_ABSENT_CELLS = 20_000_000


def table_from_rows(rows: Sequence[Any], labels: Sequence[Any] | None = None, first_row: int = 0) -> Table:
    """Objects give named columns and arrays give `column_1`, …; `labels` becomes a column of that name."""
    columns = (_columns_of_objects if rows_are_objects(rows) else _columns_of_arrays)(rows, first_row)
    if labels is not None:
        if LABELS in columns:
            raise InvalidInput("invalid_rows", "The rows have a key `labels`; drop it, or the list `labels`.")
        if len(labels) != len(rows):
            raise InvalidInput(
                "invalid_rows", f"There are {len(rows)} rows but {len(labels)} labels; give one for each row."
            )
        columns[LABELS] = column_of_values(labels, LABELS)
    return _table(columns)


def table_from_lists(lists: Mapping[str, Sequence[Any]]) -> Table:
    first, *others = lists
    for name in others:
        if len(lists[name]) != len(lists[first]):
            raise InvalidInput(
                "invalid_rows",
                f"Column {name!r} has {len(lists[name])} values but {first!r} has {len(lists[first])}.",
            )
    return _table({name: column_of_values(values, name) for name, values in lists.items()})


def rows_are_objects(rows: Sequence[Any]) -> bool:
    """True for objects and False for arrays; anything else is refused."""
    if len(rows) == 0:
        raise InvalidInput("no_rows", "`rows` is empty; send at least one row.")
    kinds = set(map(type, rows))
    if kinds == {dict} or kinds <= {list, tuple}:
        return dict in kinds
    raise InvalidInput("invalid_rows", "`rows` must be a list of objects or a list of arrays, one per row.")


def packed_numbers(rows: Sequence[Sequence[Any]], width: int) -> np.ndarray | None:
    """(n_rows, width) float64, or None unless each row is exactly `width` plain numbers."""
    try:
        packed = b"".join(starmap(struct.Struct(f"{width}d").pack, rows))
    except (struct.error, TypeError, OverflowError):
        return None
    return np.ndarray((len(rows), width), np.float64, packed)


def column_of_values(values: Sequence[Any], name: str, first_row: int = 0) -> Column:
    kinds = set(map(type, values)) - {type(None)}
    if list in kinds and dict not in kinds and _are_tags(values):
        return pa.chunked_array(
            [[_unmistakable_text(cell) or None for cell in tags_as_text(values)]], pa.string()
        )
    if kinds & {list, dict}:
        return _matrix_of_lists(values, name, first_row)
    if kinds in ({str}, {int}, {bool}, {float}, {int, float}):
        with suppress(OverflowError, pa.ArrowInvalid):  # integers too large for Arrow keep their text
            return pa.chunked_array([values])
    return pa.chunked_array([list(map(_unmistakable_text, values))], pa.string())


def tags_as_text(values: Sequence[Any]) -> list[Any]:
    """Each list of strings among the values as one text."""
    return [
        TAG_SEPARATOR.join(filter(None, value)) if isinstance(value, list) and _is_tag_list(value) else value
        for value in values
    ]


def numbers_in_cell(value: Any) -> list[Any]:
    """A matrix column's value in one row: a list, its text such as `[1, 2]`, or a lone value."""
    if isinstance(value, str) and value.startswith(("[", "(", "{")):
        with suppress(ValueError):
            return list(map(float, value.strip("[](){} ").replace(",", " ").split()))
    return value if isinstance(value, list) else [value]


def _are_tags(values: Sequence[Any]) -> bool:
    return all(_is_tag_list(value) for value in values if isinstance(value, list))


def _is_tag_list(value: list[Any]) -> bool:
    return all(tag is None or isinstance(tag, str) for tag in value)


def _unmistakable_text(value: Any) -> str:
    """Text that parses alike under both decimal marks: 1.125 could be read as 1125, but 1.1250 cannot."""
    text = cell_text(value)
    return text + "0" if isinstance(value, float) and len(set(number_readings(text).values())) > 1 else text


def _matrix_of_lists(values: Sequence[Any], name: str, first_row: int) -> np.ndarray:
    width = len(values[0]) if isinstance(values[0], list) else 0
    matrix = packed_numbers(values, width) if width else None
    if matrix is None:
        faults = (
            packed_numbers([value], width) is None if width else isinstance(value, list | dict)
            for value in values
        )
        row = first_row + next(position for position, is_fault in enumerate(faults) if is_fault)
        raise InvalidInput(
            "nested_value",
            f"Row {row + 1} of column {name!r} holds an object or an uneven list. Give each row a number, "
            "text, a boolean or null, or give all rows equally long lists of numbers.",
        )
    return matrix


def _columns_of_objects(rows: Sequence[dict[str, Any]], first_row: int) -> dict[str, Column]:
    names = dict.fromkeys(chain.from_iterable(rows))
    if len(names) * len(rows) - sum(map(len, rows)) > MOST_ABSENT_CELLS:
        raise TooLarge(
            "too_many_columns",
            f"The rows have {len(names)} different keys, which leaves more than {MOST_ABSENT_CELLS:,} "
            "cells empty; give every row the same keys.",
        )
    return {name: column_of_values([row.get(name) for row in rows], name, first_row) for name in names}


def _columns_of_arrays(rows: Sequence[Sequence[Any]], first_row: int) -> dict[str, Column]:
    width = len(rows[0])
    names = position_names(width)
    matrix = None if bool in map(type, rows[0]) else packed_numbers(rows, width)
    if matrix is not None and not (np.abs(matrix) >= LARGEST_EXACT_INTEGER).any():
        return {name: pa.chunked_array([values]) for name, values in zip(names, matrix.T.copy(), strict=True)}
    for position, row in enumerate(rows, first_row):
        if len(row) != width:
            raise InvalidInput(
                "wrong_row_length",
                f"Row {position + 1} has {len(row)} values but row {first_row + 1} has {width}.",
            )
    by_name = zip(names, zip(*rows, strict=True), strict=True)
    return {name: column_of_values(values, name, first_row) for name, values in by_name}


def _table(columns: dict[str, Column]) -> Table:
    if not columns:
        raise InvalidInput("no_columns", "The rows are empty; give each at least one value.")
    table = Table(columns)
    return replace(table, default_target=LABELS) if LABELS in columns else table
