"""What a cell means. Each rule is stated for one value; a column applies it to its distinct values."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manyway.errors import InvalidInput
from manyway.tables.table import Table, listed

LARGEST_EXACT_INTEGER = 2**53
MISSING = frozenset({"", "?", "na", "n/a", "nan", "null", "<na>", "#n/a", "\\n"})
# These can be real categories, but stand for no number.
NO_NUMBER = MISSING | {"none", "-", "--", "–", "—", ".", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
BOOLEANS = {"true": 1.0, "false": 0.0}

_USUAL_NO_NUMBER = pa.array(sorted({case(word) for word in NO_NUMBER for case in (str, str.upper)}))
_PLAIN_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)[.,][0-9]+")
_NUMBER_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"[+-]?(([0-9]+|[1-9][0-9]{{0,2}}([{other} '’][0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
        r"(e[+-]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}


def cell_text(value: Any) -> str:
    """A typed value as a text file would spell it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) <= LARGEST_EXACT_INTEGER:
        return str(int(value))
    return str(value)


def number_readings(text: str) -> dict[str, float]:
    """The number that the text spells under each decimal mark that it fits."""
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("−", "-")
    return {
        mark: float(re.sub(rf"[^0-9e+\-{mark}]", "", text).replace(mark, "."))
        for mark, pattern in _NUMBER_BY_DECIMAL_MARK.items()
        if pattern.fullmatch(text)
    }


def parse_number(value: Any, decimal: str | None = ".") -> float:
    """NaN for a missing cell, and infinity for one that is not one finite number."""
    if isinstance(value, float):
        return value
    text = cell_text(value).strip().lower()
    if text in NO_NUMBER:
        return math.nan
    readings = number_readings(text)
    if len(set(readings.values())) > 1:
        return readings[decimal] if decimal else math.inf
    return next(iter(readings.values()), BOOLEANS.get(text, math.inf))


def not_a_number(value: Any, column: str, row: int) -> InvalidInput:
    place = f"Row {row + 1} of column {column!r} holds {listed([cell_text(value)])}"
    if len(set(number_readings(cell_text(value)).values())) > 1:
        return InvalidInput(
            "ambiguous_number", f"{place}, which can be read two ways; set the `decimal` option to . or ,"
        )
    return InvalidInput(
        "not_a_number",
        f"{place}, which is not a finite number. Correct or empty the cell, name it in the `missing` "
        "option, or train with the column as a category in `preprocess.types`.",
    )


def category_key(value: Any, decimal: str | None = ".") -> str:
    """One spelling for each category, so that 1, 1.0 and "1" agree. Empty for a missing cell."""
    text = unicodedata.normalize("NFC", cell_text(value)).strip().replace("\xa0", " ").replace("\r\n", "\n")
    lowered = text.lower()
    if lowered in MISSING:
        return ""
    if lowered in BOOLEANS:
        return lowered
    if len(text) < 17 and (decimal or ".") in text and _PLAIN_DECIMAL.fullmatch(text):
        return cell_text(float(text.replace(",", ".")))
    return text


def look_alike(values: Sequence[Any]) -> list[Any]:
    """Those values that differ from another only as `loose_key` overlooks."""
    spellings = Counter(map(loose_key, values))
    return [value for value in values if spellings[loose_key(value)] > 1]


def loose_key(value: Any) -> str:
    """What is left of a value without its case, letter width, outer punctuation and leading zeros."""
    text = unicodedata.normalize("NFKC", category_key(value) or str(value))
    return " ".join(text.casefold().split()).strip(" .'\"").lstrip("0")


def distinct_cells(column: pa.ChunkedArray) -> tuple[list[Any], np.ndarray]:
    """The distinct values, and each row's position among them."""
    encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    values = encoded.dictionary
    if pa.types.is_float32(values.type):
        values = values.cast(pa.string()).cast(pa.float64())  # 0.1, not 0.10000000149
    return values.to_pylist(), encoded.indices.to_numpy()


def plain_numbers(column: pa.ChunkedArray, decimal: str | None) -> np.ndarray | None:
    """The column as float64 if Arrow alone can read it, as it can most columns of numbers."""
    if not pa.types.is_string(column.type):
        return column.cast(pa.float64(), safe=False).to_numpy()
    if decimal != ".":
        if pc.any(pc.match_substring_regex(column, "[.]" if decimal else "[.,]")).as_py():
            return None
        column = pc.replace_substring(column, ",", ".")
    numbers = _cast_to_numbers(column)
    if numbers is None:
        numbers = _cast_to_numbers(pc.if_else(pc.is_in(column, _USUAL_NO_NUMBER), None, column))
    return numbers


def _cast_to_numbers(column: pa.ChunkedArray) -> np.ndarray | None:
    with suppress(pa.ArrowInvalid):
        column[:200].cast(pa.float64())  # Arrow is slow to fail on a long column
        return column.cast(pa.float64()).to_numpy()
    return None


def column_numbers(table: Table, name: str) -> np.ndarray:
    """The column as float64, with NaN for missing cells."""
    column, decimal = table.cells(name), table.decimal
    numbers = plain_numbers(column, decimal)
    if numbers is None:
        values, positions = distinct_cells(column)
        numbers = np.array([parse_number(value, decimal) for value in values])[positions]
    if (bad := np.isinf(numbers)).any():
        row = int(bad.argmax())
        raise not_a_number(column[row].as_py(), name, table.first_row + row)
    return numbers
