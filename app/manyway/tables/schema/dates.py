"""Dates in their usual spellings, as whole seconds since 1970 in UTC."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manyway.errors import InvalidInput
from manyway.tables.notation import Notation, cell_text
from manyway.tables.schema.cells import TRIAL_CAST_ROWS, distinct_cells
from manyway.tables.table import Table, listed

DAY = 86_400
DAY_FIRST, MONTH_FIRST = "day/month/year", "month/day/year"
UNSETTLED = "its dates could be day/month or month/day (write them as 2024-12-31)"

_LONGEST_DATE = 60  # characters; a rule of thumb with room for a weekday, a month's name, a time and a zone
_USUAL = Notation()
_EPOCH = date(1970, 1, 1).toordinal()
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, None)}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_TIME = re.compile(
    r"(?:t|,? +(?:at )?)(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)? ?([ap]m)? ?"
    r"(?:z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?$"
)
_EITHER_ORDER = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_ONE_ORDER = [
    re.compile(pattern.format(name=r"(?P<month>[a-z]{3,9})\.?", day=r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"))
    for pattern in (
        r"(?P<year>\d\d\d\d)([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<year>\d\d\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<year>\d\d\d\d)-(?P<month>\d\d)",
        r"(?P<year>\d\d\d\d)[-/ ]{name}[-/ ]{day}",
        r"{day}[-/ ]?{name},?[-/ ]?(?P<year>\d\d\d\d|\d\d)",
        r"{name}[-/ ]{day},?[-/ ](?P<year>\d\d\d\d|\d\d)",
        r"{name}[- ](?P<year>\d\d\d\d)",
    )
]


@dataclass(frozen=True)
class DateColumn:
    name: str
    order: str | None  # how to read 03/04/2024, if the training column tells

    def read(self, table: Table) -> np.ndarray:
        """(n_rows,) float64 seconds, with NaN for missing cells."""
        column = table.cells(self.name)
        seconds = _arrow_seconds(column)
        if seconds is None:
            values, positions = distinct_cells(column)
            seconds = np.array([parse_date(value, self.order, table.notation) for value in values])[positions]
        if (bad := np.isinf(seconds)).any():
            row = int(bad.argmax())
            raise self._refusal(column[row].as_py(), table.first_row + row)
        return seconds

    def read_values(self, values: Sequence[Any], notation: Notation) -> np.ndarray:
        seconds = [parse_date(value, self.order, notation) for value in values]
        if math.inf in seconds:
            row = seconds.index(math.inf)
            raise self._refusal(values[row], row)
        return np.array(seconds)

    def _refusal(self, value: Any, row: int) -> InvalidInput:
        place = f"Row {row + 1} of column {self.name!r} holds {listed([cell_text(value)])}"
        if not is_date(cell_text(value)):
            return InvalidInput(
                "not_a_date", f"{place}, which is not a date. Write it as 2024-12-31, or empty the cell."
            )
        doubt = f"but the column is {self.order}" if self.order else "which could be day/month or month/day"
        return InvalidInput("ambiguous_date", f"{place}, {doubt}; write it as 2024-12-31.")


def date_column(table: Table, name: str) -> DateColumn | None:
    """None if the order of day and month matters, and no cell shows which it is."""
    column = table.cells(name)
    if _arrow_seconds(column) is not None:
        return DateColumn(name, None)
    starts = pc.extract_regex(column.unique().cast(pa.string()), r"^\D*(?P<day>\d\d?[-/.]\d\d?[-/.]\d+)")
    days = starts.drop_null().field("day").unique().to_pylist()
    order = _order_of(days)
    unsettled = order is None and any(len(set(_day_readings(day).values())) > 1 for day in days)
    return None if unsettled else DateColumn(name, order)


def _order_of(days: Iterable[str]) -> str | None:
    """The majority order among the dates that are valid in only one order."""
    readings = {day: _day_readings(day) for day in days}
    votes = [order for found in readings.values() if len(found) == 1 for order in found]
    if votes:
        return max((DAY_FIRST, MONTH_FIRST), key=votes.count)
    # Wherever dates are written with full stops, the day comes first.
    return DAY_FIRST if readings and all("." in day for day in readings) else None


def is_date(text: str) -> bool:
    return any(math.isfinite(parse_date(text, order)) for order in (DAY_FIRST, MONTH_FIRST))


def parse_date(value: Any, order: str | None, notation: Notation = _USUAL) -> float:
    """NaN for a missing cell, and infinity for one that is not one date. Without a zone, a time is UTC."""
    text = " ".join(cell_text(value).lower().split())
    if text in notation.no_number or text == "nat":
        return math.nan
    if len(text) > _LONGEST_DATE:
        return math.inf
    time = _TIME.search(text)
    readings = _day_readings(text[: time.start()] if time else text, notation.first_short_year)
    days = {day for own_order, day in readings.items() if order in (None, own_order)}
    if len(days) != 1:
        return math.inf
    return days.pop() * DAY + (_time_of_day(*time.groups()) if time else 0.0)


def _time_of_day(
    hour: str, minute: str, second: str, half: str, sign: str, zone_hours: str, zone_minutes: str
) -> float:
    if int(hour) > (12 if half else 24):
        return math.inf
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    zone = (int(zone_hours or 0) * 60 + int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
    return (hours * 60 + int(minute) - zone) * 60.0 + int(second or 0)


@lru_cache(maxsize=1 << 14)
def _day_readings(text: str, first_short_year: int = _USUAL.first_short_year) -> dict[str, int]:
    """The date in days since 1970, for each day/month order in which the text is valid."""
    text = _WEEKDAY.sub("", text)
    spellings = {}
    if match := _EITHER_ORDER.fullmatch(text):
        first, _, second, year = match.groups()
        spellings = {DAY_FIRST: (year, second, first), MONTH_FIRST: (year, first, second)}
    elif match := next(filter(None, (pattern.fullmatch(text) for pattern in _ONE_ORDER)), None):
        parts = (match["year"], match["month"], match.groupdict().get("day", "1"))
        spellings = dict.fromkeys((DAY_FIRST, MONTH_FIRST), parts)
    readings = {}
    for order, (year, month, day) in spellings.items():
        full_year = int(year) if len(year) == 4 else first_short_year + (int(year) - first_short_year) % 100
        with suppress(ValueError):
            spelled = date(full_year, _MONTHS.get(month) or int(month), int(day))
            readings[order] = spelled.toordinal() - _EPOCH
    return readings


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
