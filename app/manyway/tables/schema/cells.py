"""Parsing whole columns: by Arrow where it can, and otherwise in Python, once for each distinct value."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manyway.errors import InvalidInput
from manyway.tables.notation import Notation, cell_text, number_readings
from manyway.tables.table import Table, listed

_USUAL = Notation()
YES, NO = ("yes", "true", "y", "t", "1"), ("no", "false", "n", "f", "0")
# Arrow is slow to fail on a long column, so a cast is first tried on this many rows. A rule of thumb.
TRIAL_CAST_ROWS = 200


def cell_place(value: Any, column: str, row: int) -> str:
    """How an error about one cell begins."""
    return f"Row {row + 1} of column {column!r} holds {listed([cell_text(value)])}"


def not_a_number(value: Any, column: str, row: int, readings: dict[str, float] | None = None) -> InvalidInput:
    place = cell_place(value, column, row)
    if len(set((readings or number_readings(cell_text(value))).values())) > 1:
        return InvalidInput(
            "ambiguous_number", f"{place}, which can be read two ways; set the `decimal` option to . or ,"
        )
    return InvalidInput(
        "not_a_number",
        f"{place}, which is not a finite number. Correct or empty the cell, name it in the `missing` "
        "option, or train with the column as a category in `preprocess.types`.",
    )


def look_alike(values: Sequence[Any]) -> list[Any]:
    """The values that share their `loose_key` with another value."""
    spellings = Counter(map(loose_key, values))
    return [value for value in values if spellings[loose_key(value)] > 1]


def word_key(text: str) -> str:
    """The text without its case and repeated spaces."""
    return " ".join(text.casefold().split())


def loose_key(value: Any) -> str:
    """What is left of a value without its case, letter width, outer punctuation and leading zeros."""
    text = unicodedata.normalize("NFKC", _USUAL.category(value) or str(value))
    return word_key(text).strip(" .'\"").lstrip("0")


def level_key(text: str) -> str:
    """A category without its case and repeated spaces; a code of digits without its leading zeros."""
    key = word_key(text)
    return (key.lstrip("0") or "0") if key.isdecimal() else key


def written_gaps(values: Sequence[Any], notation: Notation) -> list[str]:
    """Spellings such as NA, one for each, if empty cells stand beside them: then they mean something else."""
    texts = {cell_text(value).strip() for value in values}
    if "" not in texts:
        return []
    gaps = sorted((text for text in texts if text and text.lower() in notation.missing), reverse=True)
    return list({text.lower(): text for text in gaps}.values())


def distinct_cells(column: pa.ChunkedArray) -> tuple[list[Any], np.ndarray]:
    """The distinct values, and each row's index into them, of shape (n_rows,)."""
    encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    values = encoded.dictionary
    if pa.types.is_float32(values.type):
        values = values.cast(pa.string()).cast(pa.float64())  # 0.1, not 0.10000000149
    return values.to_pylist(), encoded.indices.to_numpy()


def plain_numbers(column: pa.ChunkedArray, notation: Notation) -> np.ndarray | None:
    """The fast path: (n_rows,) float64 if Arrow can cast the column, and otherwise None."""
    if not pa.types.is_string(column.type):
        return column.cast(pa.float64(), safe=False).to_numpy()
    if notation.decimal != ".":
        if pc.any(pc.match_substring_regex(column, "[.]" if notation.decimal else "[.,]")).as_py():
            return None
        column = pc.replace_substring(column, ",", ".")
    numbers = _cast_to_numbers(column)
    if numbers is None:
        numbers = _cast_to_numbers(pc.if_else(pc.is_in(column, notation.usual_no_numbers), None, column))
    return numbers


def _cast_to_numbers(column: pa.ChunkedArray) -> np.ndarray | None:
    with suppress(pa.ArrowInvalid):
        column[:TRIAL_CAST_ROWS].cast(pa.float64())
        return column.cast(pa.float64()).to_numpy()
    return None


def column_numbers(table: Table, name: str) -> np.ndarray:
    """(n_rows,) float64, with NaN for missing cells."""
    column, notation = table.cells(name), table.notation
    numbers = plain_numbers(column, notation)
    if numbers is None:
        values, positions = distinct_cells(column)
        numbers = np.array([notation.number(value) for value in values])[positions]
    if (bad := np.isinf(numbers)).any():
        row = int(bad.argmax())
        raise not_a_number(column[row].as_py(), name, table.first_row + row)
    return numbers
