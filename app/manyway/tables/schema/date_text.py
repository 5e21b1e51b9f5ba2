"""Dates in their usual spellings, as whole seconds since 1970 in UTC."""

import math
import re
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Any

from manyway.tables.notation import Notation, cell_text
from manyway.tables.schema.zones import zone_offset

DAY = 86_400
DAY_FIRST, MONTH_FIRST = "day/month/year", "month/day/year"

_LONGEST_DATE = 100  # characters; a rule of thumb with room for a weekday, a month's name, a time and a zone
_USUAL = Notation()
_EPOCH = date(1970, 1, 1).toordinal()
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, None)}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_TIME = re.compile(
    r"(?:t|,? +(?:at )?)(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)? ?([ap]m)? ?"
    # After an offset, a zone's name adds nothing.
    r"(?:(?:z|utc|gmt)?([+-])(\d\d?):?(\d\d)?(?: [a-z]{3,5}| ?\[[^]]+\]| \([^)]+\))?"
    r"|(?:z(?=\[))?[\[(]?([a-z]+(?:/[a-z0-9_/+-]+)?)[\])]?)?$"
)
# As Unix and Java print it: Tue May 30 08:07:00 EDT 2023.
_YEAR_LAST = re.compile(r"(.+ \d\d?)( \d\d:\d\d:\d\d(?: [a-z]+| [+-]\d{4})*)( \d{4})")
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


def is_date(text: str) -> bool:
    return any(math.isfinite(parse_date(text, order)) for order in (DAY_FIRST, MONTH_FIRST))


def parse_date(value: Any, order: str | None, notation: Notation = _USUAL) -> float:
    """NaN for a missing cell, and infinity for one that is not one date. Without a zone, a time is UTC."""
    text = " ".join(cell_text(value).lower().split())
    if text in notation.no_number or text == "nat":
        return math.nan
    if len(text) > _LONGEST_DATE:
        return math.inf
    if text[-5:-4] == " " and (moved := _YEAR_LAST.fullmatch(text)):
        text = moved.expand(r"\1\3\2")
    time = _TIME.search(text)
    readings = day_readings(text[: time.start()] if time else text, notation.first_short_year)
    days = {day for own_order, day in readings.items() if order in (None, own_order)}
    if len(days) != 1:
        return math.inf
    midnight = float(days.pop() * DAY)
    if not time:
        return midnight
    *clock, zone = time.groups()
    seconds = midnight + _time_of_day(*clock)
    offset = zone_offset(zone, seconds) if zone else 0
    return math.inf if offset is None else seconds - offset


def _time_of_day(
    hour: str, minute: str, second: str, half: str, sign: str, zone_hours: str, zone_minutes: str
) -> float:
    if int(hour) > (12 if half else 24):
        return math.inf
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    zone = (int(zone_hours or 0) * 60 + int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
    return (hours * 60 + int(minute) - zone) * 60.0 + int(second or 0)


@lru_cache(maxsize=1 << 14)
def day_readings(text: str, first_short_year: int = _USUAL.first_short_year) -> dict[str, int]:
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
