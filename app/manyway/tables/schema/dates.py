"""What the cells of a date column mean: the order of day and month, the unit of a number, and odd cells."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manyway.errors import InvalidInput
from manyway.tables.notation import Notation, cell_text
from manyway.tables.schema.cells import TRIAL_CAST_ROWS, cell_place, distinct_cells, plain_numbers
from manyway.tables.schema.date_text import DAY, DAY_FIRST, MONTH_FIRST, day_readings, is_date, parse_date
from manyway.tables.table import Table, listed

UNSETTLED = "its dates could be day/month or month/day (write them as 2024-12-31)"

SERIAL = "spreadsheet days"
_PER_SECOND = {"Unix seconds": 1, "Unix milliseconds": 1e3, "Unix microseconds": 1e6, "Unix nanoseconds": 1e9}
# The sizes that tell each unit: the years 1908 to 2173 as serials, and 1973 to 2286 in Unix time.
UNITS = {SERIAL: (3e3, 1e5)} | {unit: (1e8 * count, 1e10 * count) for unit, count in _PER_SECOND.items()}
_SERIAL_OF_1970 = 25_569
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # of the years 1 to 9999
# Rules of thumb, as shares of the filled cells. With more, the column is not of dates, or mixes both orders.
_MOST_ODD, _MOST_IN_OTHER_ORDER = 0.5, 0.02


@dataclass(frozen=True)
class DateColumn:
    name: str
    order: str | None  # how to read 03/04/2024, if the training column tells
    unit: str | None = None  # of a cell that is a number
    odd_cells: tuple[str, ...] = ()  # those of training that were no dates; they are gaps

    @property
    def treatment(self) -> str:
        order = f" The order is {self.order}." if self.order else ""
        return order + (f" A number counts in {self.unit}." if self.unit else "")

    @property
    def warnings(self) -> list[str]:
        if not self.odd_cells:
            return []
        return [
            f"Column {self.name!r} holds dates and also {listed(self.odd_cells)}; each is taken as a gap."
        ]

    def read(self, table: Table, orders: dict[str, str] | None = None) -> np.ndarray:
        """(n_rows,) float64 seconds, with NaN for missing cells.

        `orders` keeps each column's order of day and month from one batch of a file to the next.
        """
        column, orders = table.cells(self.name), {} if orders is None else orders
        seconds, order = self._in_bulk(column, table.notation), orders.get(self.name)
        if seconds is None:
            values, positions = distinct_cells(column)
            if not order and (days := _numeric_days(column)):
                order = self._order_for(days)
                if order:
                    orders[self.name] = order
            seconds = np.array(self._parse(values, order, table.notation))[positions]
        if (bad := np.isinf(seconds)).any():
            row = int(bad.argmax())
            raise self._refusal(column[row].as_py(), table.first_row + row, order)
        return seconds

    def read_values(self, values: Sequence[Any], notation: Notation) -> np.ndarray:
        order = self.order
        seconds = self._parse(values, order, notation, odd_is_gap=False)
        if math.inf in seconds:  # only then can the rows' own clue change anything
            texts = [cell_text(value).encode(errors="replace").decode() for value in values]
            order = self._order_for(_numeric_days(pa.chunked_array([texts])))
            seconds = self._parse(values, order, notation)
        if math.inf in seconds:
            row = seconds.index(math.inf)
            raise self._refusal(values[row], row, order)
        return np.array(seconds)

    def _order_for(self, days: list[str]) -> str | None:
        """The cells' own order if they show just one, and otherwise that of training."""
        clues = _clues(days)
        return next(iter(clues)) if len(clues) == 1 else self.order

    def _in_bulk(self, column: pa.ChunkedArray, notation: Notation) -> np.ndarray | None:
        if self.unit and not is_date_type(column.type):
            numbers = plain_numbers(column, notation)
            if numbers is not None and not np.isinf(seconds := _count_seconds(numbers, self.unit)).any():
                return seconds
        return _arrow_seconds(column)

    def _parse(
        self, values: Sequence[Any], order: str | None, notation: Notation, odd_is_gap: bool = True
    ) -> list[float]:
        """Infinity stands for a cell that the column cannot take."""
        if self.unit:
            numbers = np.array([notation.number(value) for value in values])
            counted = _count_seconds(numbers, self.unit).tolist()
            seconds = [
                parse_date(value, order, notation) if math.isinf(number) else second
                for value, number, second in zip(values, numbers.tolist(), counted, strict=True)
            ]
        else:
            seconds = [parse_date(value, order, notation) for value in values]
        if odd_is_gap and self.odd_cells:
            return [
                math.nan if second == math.inf and _odd_key(value) in self._odd else second
                for value, second in zip(values, seconds, strict=True)
            ]
        return seconds

    @cached_property
    def _odd(self) -> frozenset[str]:
        return frozenset(self.odd_cells)

    def _refusal(self, value: Any, row: int, order: str | None) -> InvalidInput:
        place = cell_place(value, self.name, row)
        if not is_date(cell_text(value)):
            unit = f" or in {self.unit}" if self.unit else ""
            return InvalidInput(
                "not_a_date",
                f"{place}, which is not a date. Write it as 2024-12-31{unit}, or empty the cell.",
            )
        doubt = f"but the column is {order}" if order else "which could be day/month or month/day"
        return InvalidInput("ambiguous_date", f"{place}, {doubt}; write it as 2024-12-31.")


def date_column(table: Table, name: str, quick: bool = False) -> DateColumn | None:
    """None if the order of day and month matters, and no cell shows which it is.

    With `quick`, odd cells are looked for only in the first rows.
    """
    cells = table.cells(name)
    if _arrow_seconds(cells) is not None:
        return DateColumn(name, None)
    days = _numeric_days(cells)
    order = _order_of(days)
    if order is None and any(len(set(day_readings(day).values())) > 1 for day in days):
        return None
    column = DateColumn(name, order, None if days else _unit_of(cells, table.notation))
    cells = cells[:TRIAL_CAST_ROWS] if quick else cells
    if column._in_bulk(cells, table.notation) is not None:
        return column
    values, positions = distinct_cells(cells)
    seconds = np.array(column._parse(values, order, table.notation))
    counts = np.bincount(positions, minlength=len(values))
    odd, filled = np.flatnonzero(np.isinf(seconds)), counts[~np.isnan(seconds)].sum()
    if counts[odd].sum() > _MOST_ODD * filled:
        return column  # reading the table will name a cell
    if sum(counts[at] for at in odd if is_date(cell_text(values[at]))) > max(
        1, _MOST_IN_OTHER_ORDER * filled
    ):
        return column
    return replace(column, odd_cells=tuple(sorted({_odd_key(values[at]) for at in odd})))


def _odd_key(value: Any) -> str:
    return " ".join(cell_text(value).lower().split())[:100]


def _unit_of(column: pa.ChunkedArray, notation: Notation) -> str | None:
    """By the size of the median, if most cells are numbers. 20210325 fits no unit: it is a written date."""
    numbers = plain_numbers(column, notation)
    if numbers is None:
        numbers = np.array([notation.number(value) for value in column.unique()[:50].to_pylist()])
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    if len(sizes) <= np.isinf(numbers).sum():
        return None
    median = np.median(sizes)
    return next((unit for unit, (low, high) in UNITS.items() if low <= median < high), None)


def _count_seconds(numbers: np.ndarray, unit: str) -> np.ndarray:
    """Infinity for a number outside the calendar, or one whose size is that of another Unix unit."""
    numbers = np.clip(numbers, -1e30, 1e30)
    if unit == SERIAL:
        seconds = np.round((numbers - _SERIAL_OF_1970) * DAY)
    else:
        seconds = np.floor(numbers / _PER_SECOND[unit] + 1e-5)  # float64 rounds nanoseconds either way
    wrong = (seconds < _FIRST_SECOND) | (seconds > _LAST_SECOND)
    for other, count in _PER_SECOND.items():
        if other != unit:
            wrong |= (numbers >= 1e9 * count) & (numbers < 2.5e9 * count)  # the years 2001 to 2049
    return np.where(wrong, np.inf, seconds)


def _numeric_days(column: pa.ChunkedArray) -> list[str]:
    """The distinct days that are written like 03/04/2024."""
    starts = pc.extract_regex(column.unique().cast(pa.string()), r"^\D*(?P<day>\d\d?[-/.]\d\d?[-/.]\d+)")
    return starts.drop_null().field("day").unique().to_pylist()


def _clues(days: list[str]) -> Counter[str]:
    """How many of the days are valid in only this order."""
    return Counter(order for found in map(day_readings, days) if len(found) == 1 for order in found)


def _order_of(days: list[str]) -> str | None:
    if clues := _clues(days):
        return max((DAY_FIRST, MONTH_FIRST), key=clues.__getitem__)
    # Wherever dates are written with full stops, the day comes first.
    return DAY_FIRST if days and all("." in day for day in days) else None


def is_date_type(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def _arrow_seconds(column: pa.ChunkedArray) -> np.ndarray | None:
    """The fast path: (n_rows,) seconds for Arrow's date types and most ISO text, and otherwise None."""
    if pa.types.is_string(column.type):
        column = pc.if_else(pc.equal(column, ""), None, column)
    elif not is_date_type(column.type):
        return None
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            column[:TRIAL_CAST_ROWS].cast(kind, safe=False)
            instants = column.cast(kind, safe=False).to_numpy().astype("datetime64[s]")
            return (instants - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return None
