"""What the cells of a number column mean. It is decided from the training table, and stored in the model.

A cell is a number, in one of the column's units; or a gap; or a level that stands beside the numbers: a word
such as `unknown`, or an odd value such as −999. Where units are mixed, each is a level too.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manyway.errors import InvalidInput
from manyway.tables.notation import Notation, cell_text
from manyway.tables.schema.cells import cell_place, distinct_cells, not_a_number, plain_numbers, word_key
from manyway.tables.schema.columns import UNSEEN, CategoryColumn
from manyway.tables.schema.quantities import CLOCK, STOPWATCH, is_currency, read_amount, read_seconds
from manyway.tables.table import Table, listed

ORDINARY = "(number)"  # the level of a number or a gap

# Rules of thumb. An odd value lies beyond the others by FAR times their range; one made of nines, as codes
# for "unknown" are, by FAR_FOR_NINES. Only a column of many values shows what is usual.
FAR, FAR_FOR_NINES, MOST_ODD_VALUES, FEWEST_USUAL_VALUES = 10, 1, 3, 10
ODD_VALUE_TOLERANCE = 1e-7  # relative, so that it is still found after a trip through float32
_NINES = re.compile(r"-?9{2,}[78]?(\.9+)?")
# A unit other than a currency must stand in this share of the cells. A rarer one, as in 12b, makes a word.
_LEAST_UNIT_SHARE = 0.1
# What means the same under either decimal mark, or under the usual one. Arrow reads these by itself.
_PLAIN = {True: r"^-?[0-9]+(\.[0-9]+)?$", False: r"^-?[0-9]+$"}


@dataclass(frozen=True)
class NumberColumn:
    name: str
    units: tuple[str, ...] = ()  # "" among them stands for cells without one
    decimal: str | None = None  # the mark that its own cells showed
    words: tuple[str, ...] = ()
    odd_values: tuple[float, ...] = ()

    @property
    def width(self) -> int:
        return 1

    def feature_names(self) -> list[str]:
        return [self.name]

    @property
    def is_plain(self) -> bool:
        return not (self.units or self.decimal or self.words or self.odd_values)

    @cached_property
    def levels(self) -> CategoryColumn | None:
        """The category that stands beside the numbers, if one is needed."""
        levels = {*self.words, *map(cell_text, self.odd_values), *self.mixed_units}
        return CategoryColumn(self.name, tuple(sorted({"", ORDINARY, *levels}))) if levels else None

    @property
    def mixed_units(self) -> list[str]:
        return [unit for unit in self.units if unit] if len(self.units) > 1 else []

    @property
    def treatment(self) -> str:
        unit = (
            {CLOCK: "seconds", STOPWATCH: "seconds"}.get(self.units[0], self.units[0]) if self.units else ""
        )
        sentences = [f"A bare number counts in {unit}."] * bool(unit and not self.mixed_units)
        if self.levels:
            sentences.append(
                f"Levels beside the numbers: {listed(sorted(set(self.levels.levels) - {'', ORDINARY}))}."
            )
        return " ".join(sentences)

    @property
    def warnings(self) -> list[str]:
        subject, warnings = f"Column {self.name!r} holds", []
        if self.words:
            warnings.append(
                f"{subject} numbers and also {listed(self.words)}; each word is a level beside them."
            )
        if self.odd_values:
            warnings.append(
                f"{subject} {', '.join(map(cell_text, self.odd_values))}, far from its other values, "
                "so that is a level beside them. To keep it a number, name that type in `preprocess.types`."
            )
        if self.mixed_units:
            warnings.append(
                f"{subject} numbers in different units ({self._unit_names}). "
                "They are not converted: each unit is a level beside them. One unit would be better."
            )
        return warnings

    def read(self, table: Table) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """(n_rows,) numbers, (n_rows,) codes in `levels`, and the words that training did not have."""
        notation = self._own_notation(table.notation, table.decimal_assumed)
        numbers, rows, values, positions = _split_plain(table.cells(self.name), notation)
        others, own_codes, unseen = self._parse(values, notation)
        if np.isinf(others).any():
            place = int(np.isinf(others)[positions].argmax())
            raise self._refusal(values[positions[place]], table.first_row + int(rows[place]))
        codes = np.full(len(numbers), self._code_of.get(ORDINARY, 0))
        numbers[rows], codes[rows] = others[positions], own_codes[positions]
        return *self._set_odd_aside(numbers, codes), unseen

    def read_values(
        self, values: Sequence[Any], notation: Notation
    ) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """As `read`, for JSON values."""
        numbers, codes, unseen = self._parse(values, self._own_notation(notation, is_assumed=True))
        if np.isinf(numbers).any():
            raise self._refusal(values[row := int(np.isinf(numbers).argmax())], row)
        return *self._set_odd_aside(numbers, codes), unseen

    def doubts(self, cells: Iterable[Any]) -> list[str]:
        """A spreadsheet shows 41% and holds 0.41."""
        if self.units != ("%",):
            return []
        sizes = [abs(cell) for cell in cells if isinstance(cell, float | int) and cell == cell]
        if not sizes or not 0 < max(sizes) <= 1:
            return []
        return [f"Column {self.name!r} was trained on percentages, so a bare 0.5 counts as 0.5%, not as 50%."]

    def _own_notation(self, notation: Notation, is_assumed: bool) -> Notation:
        # A table's mark comes from its plain numbers, and says nothing of how it writes amounts.
        is_overruled = self.decimal not in (None, notation.decimal) and (
            is_assumed or not notation.decimal or self.units
        )
        return replace(notation, decimal=self.decimal) if is_overruled else notation

    def _parse(self, values: Sequence[Any], notation: Notation) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Infinity stands for a cell that the column cannot take."""
        cells = [self._cell(value, notation) for value in values]
        code_of = self._code_of
        codes = np.array([code_of.get(level, UNSEEN) for _, level in cells], np.int64)
        unseen = sorted({level for _, level in cells} - code_of.keys()) if code_of else []
        return np.array([number for number, _ in cells], np.float64), codes, unseen

    def _cell(self, value: Any, notation: Notation) -> tuple[float, str]:
        if not math.isinf(number := notation.number(value)):
            return number, ORDINARY
        text = cell_text(value)
        if (word := word_key(text)) in self._code_of and word not in self.units:
            return math.nan, word
        if (
            self.units[:1] in ((CLOCK,), (STOPWATCH,))
            and (seconds := read_seconds(text, self.units[0])) is not None
        ):
            return seconds, ORDINARY
        if amount := read_amount(text):
            if amount.unit and amount.unit not in self.units:
                return math.inf, ORDINARY
            return notation.settle(amount.readings), (self.mixed_units and amount.unit) or ORDINARY
        # A column that had words may get new ones.
        return (math.nan, word) if self.words else (math.inf, ORDINARY)

    def _set_odd_aside(self, numbers: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        for value in self.odd_values:
            is_odd = np.abs(numbers - value) <= ODD_VALUE_TOLERANCE * abs(value)
            numbers[is_odd], codes[is_odd] = np.nan, self._code_of[cell_text(value)]
        return numbers, codes

    def _refusal(self, value: Any, row: int) -> InvalidInput:
        amount = read_amount(cell_text(value))
        if not amount or not amount.unit or amount.unit in self.units:
            return not_a_number(value, self.name, row, amount.readings if amount else {})
        place = cell_place(value, self.name, row)
        return InvalidInput(
            "other_unit", f"{place}, but the model was trained on {self._unit_names}; convert it."
        )

    @property
    def _unit_names(self) -> str:
        return listed(unit or "no unit" for unit in self.units or [""])

    @cached_property
    def _code_of(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels.levels)} if self.levels else {}


def _split_plain(
    column: pa.ChunkedArray, notation: Notation
) -> tuple[np.ndarray, np.ndarray, list[Any], np.ndarray]:
    """The numbers that Arrow can read; the other rows, their distinct values, and their places in those."""
    numbers = plain_numbers(column, notation)
    if numbers is None:
        is_plain = pc.match_substring_regex(column, _PLAIN[notation.decimal == "."])
        numbers = pc.if_else(is_plain, column, "inf").cast(pa.float64()).to_numpy()
    rows = np.flatnonzero(np.isinf(numbers))
    values, positions = distinct_cells(column.take(rows)) if len(rows) else ([], rows)
    return np.array(numbers), rows, values, positions


def infer_number_column(table: Table, name: str) -> NumberColumn:
    """Its units, decimal mark and words."""
    column = table.cells(name)
    numbers, _, values, positions = _split_plain(column, table.notation)
    counts = np.bincount(positions, minlength=len(values))
    rows_of = {
        cell_text(value): count
        for value, count in zip(values, counts.tolist(), strict=True)
        if not math.isnan(table.notation.number(value))
    }
    amounts = {text: amount for text in rows_of if (amount := read_amount(text))}
    n_plain = np.count_nonzero(np.isfinite(numbers) & (numbers != 0))
    rows_by_unit: Counter[str] = Counter()
    for text, amount in amounts.items():
        rows_by_unit[amount.unit] += rows_of[text]
    n_cells = n_plain + sum(rows_of.values())
    times = [text for text in rows_of if read_seconds(text) is not None]
    # 5 m may be metres. Only a clock, or a second unit of time, says that a column holds times.
    if (
        sum(map(rows_of.__getitem__, times)) > n_cells / 2
        and len({amounts[text].unit if text in amounts else text for text in times}) > 1
    ):
        units, read = [_kind_of_time(times)], {*times, *(text for text in amounts if not amounts[text].unit)}
    else:
        units = sorted(
            unit
            for unit, rows in rows_by_unit.items()
            if unit and (is_currency(unit) or rows >= _LEAST_UNIT_SHARE * n_cells)
        )
        read = {text for text, amount in amounts.items() if amount.unit in ("", *units)}
        # Beside one currency, a bare number is an amount of it. Beside 5% or 5k it is something else.
        has_bare = n_plain or rows_by_unit[""]
        if has_bare and not (len(units) == 1 and is_currency(units[0])):
            units = (
                ["", *units] if units or any(math.isinf(table.notation.number(text)) for text in read) else []
            )
    marks = {
        mark
        for text in read & amounts.keys()
        if len(amounts[text].readings) == 1
        for mark in amounts[text].readings
    }
    words = {word_key(text) for text in rows_of.keys() - read if math.isinf(table.notation.number(text))}
    decimal = marks.pop() if len(marks) == 1 else None
    return NumberColumn(
        name,
        tuple(units),
        decimal if units or decimal != table.notation.decimal else None,
        tuple(sorted(words)),
    )


def _kind_of_time(times: list[str]) -> str:
    """59:30 beside 1:02:03 is minutes and seconds."""
    short = [text for text in times if text.count(":") == 1]
    is_past_a_day = any(re.match(r"\s*(2[5-9]|[3-5]\d):", text) for text in short)
    return STOPWATCH if is_past_a_day and any(text.count(":") == 2 for text in times) else CLOCK


def odd_values(ordered: np.ndarray) -> tuple[float, ...]:
    """Of a column's distinct finite values, rising: the few at either end that lie far from the others."""
    if len(ordered) <= FEWEST_USUAL_VALUES:
        return ()
    # As Python floats, whose differences may overflow without a warning.
    low, high = ordered[: MOST_ODD_VALUES + 1].tolist(), ordered[: -MOST_ODD_VALUES - 2 : -1].tolist()
    ends = [(n_low, n_high) for n_low in range(len(low)) for n_high in range(len(high))]
    for n_low, n_high in sorted(ends, key=sum, reverse=True):
        if n_low + n_high <= min(MOST_ODD_VALUES, len(ordered) - FEWEST_USUAL_VALUES):
            least, most = low[n_low], high[n_high]
            found = (*low[:n_low], *high[:n_high])
            distances = [max(least - value, value - most) / (most - least) for value in found]
            factors = [FAR_FOR_NINES if _NINES.fullmatch(cell_text(value)) else FAR for value in found]
            if all(distance > factor for distance, factor in zip(distances, factors, strict=True)):
                return tuple(sorted(found))
    return ()
