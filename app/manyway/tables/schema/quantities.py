"""Numbers as people write them: with a currency or unit, with an accountant's minus, or as a time."""

import re
import unicodedata
from typing import NamedTuple

from manyway.tables.notation import number_readings

# Units that stand for a way of writing seconds. In the first 8:07 is hours and minutes, as on a clock.
CLOCK, STOPWATCH = "h:mm:ss", "m:ss"

_AMOUNT = re.compile(
    r"(?P<sign>[-+]?) ?(?P<before>[^\d\s.,+\-]{0,4}\.?) ?(?P<number>[-+]?[.,]?\d(?:[\d.,'’ ]*\d)?)"
    r"(?P<minus>-?) ?(?P<after>(?:[^\d\s.,+\-][^\s,+\-]{0,7})?)(?P<last_minus>-?)"
)
_UNIT = re.compile(r"[%‰]|°[a-z]?|[^\W\d_]+[23]?(/[^\W\d_]+[23]?)?\.?")
# One name for the signs that nearly always mean one currency.
_CURRENCY_CODES = {
    "$": "usd",
    "us$": "usd",
    "€": "eur",
    "£": "gbp",
    "₹": "inr",
    "rs": "inr",
    "₩": "krw",
    "₽": "rub",
}
_CURRENCY_WORDS = (
    "aed ars aud bdt bgn brl cad chf clp cny cop czk dkk egp eur gbp hkd huf idr ils inr jpy kes krw "
    "mxn myr ngn nok nzd pen php pkr pln rmb ron rub sar sek sgd thb try twd uah usd vnd zar fr kr kč "
    "lei rm rp zł 円 元 "
)
_CURRENCIES = frozenset(_CURRENCY_WORDS.split())
_MAGNITUDES = {"k": 1e3, "m": 1e6, "b": 1e9, "bn": 1e9}
_CLOCK_TIME = re.compile(
    r"(?:([-+]?\d+) days?,? )?([-+]?)(\d{1,5}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)? ?([ap])?\.?(?:m\.?)?"
)
_SPAN_OF_TIME = re.compile(r"(\d+(?:[.,]\d+)?) ?([a-z]+),? ?")
_SECONDS_IN = {
    name: seconds
    for seconds, names in {
        1e-3: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w wk week weeks",
    }.items()
    for name in names.split()
}
_LONGEST = 60  # characters; it also bounds the time that the patterns can take


class Amount(NamedTuple):
    readings: dict[str, float]  # by decimal mark
    unit: str  # in lower case; empty if there is none


def read_amount(text: str) -> Amount | None:
    """Such as $4,110.00, USD 411, 41,1 %, 5 kg, (10.8), 10.8- and €1.2M."""
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if len(text) > _LONGEST:
        return None
    if readings := number_readings(text):
        return Amount(readings, "")
    is_bracketed = text.endswith(")") and text.count("(") == 1
    match = _AMOUNT.fullmatch(text[:-1].replace("(", "").strip() if is_bracketed else text)
    if not match or not (readings := number_readings(match["number"])):
        return None
    before, after, factor = _unit_name(match["before"]), _unit_name(match["after"]), 1.0
    if before:
        # Three capitals are a currency's code before a fraction, but part of an id before a whole number.
        is_code = re.fullmatch("[A-Z]{3}", match["before"]) and not match["number"].isdigit()
        is_unit = is_currency(before) or is_code or before == "%"
        if not is_unit or (after and after != before and after not in _MAGNITUDES):
            return None
        factor = _MAGNITUDES.get(after, 1.0)
    elif after and not (is_currency(after) or _UNIT.fullmatch(after)):
        return None
    if is_bracketed or "-" in match["sign"] + match["minus"] + match["last_minus"]:
        factor = -factor
    return Amount({mark: factor * number for mark, number in readings.items()}, before or after)


def is_currency(unit: str) -> bool:
    return unit in _CURRENCIES or any(unicodedata.category(character) == "Sc" for character in unit)


def _unit_name(text: str) -> str:
    name = text.casefold().removesuffix(".")
    return _CURRENCY_CODES.get(name, name)


def read_seconds(text: str, unit: str = CLOCK) -> float | None:
    """Of a time of day or a duration, such as 8:07 pm, 00:41:00, 2 days 03:00:00, 1h 30m and PT1H30M."""
    text = " ".join(text.lower().split())
    if len(text) > _LONGEST:
        return None
    if match := _CLOCK_TIME.fullmatch(text):
        days, sign, first, second, third, fraction, half = match.groups()
        hours = int(first) % 12 + 12 * (half == "p") if half else int(first)
        seconds = 60 * hours + int(second)
        if third or not (unit == STOPWATCH or fraction):
            seconds = 60 * seconds + int(third or 0)
        exact = seconds + float((fraction or "0").replace(",", "."))
        return 86_400 * int(days or 0) + (-exact if sign == "-" else exact)
    if text.startswith("p"):  # ISO 8601, in which an M before the T is a month, of no one length
        date, _, time = text[1:].partition("t")
        text = "" if "m" in date else date + time
    spans = _SPAN_OF_TIME.findall(text)
    if not spans or _SPAN_OF_TIME.sub("", text) or any(name not in _SECONDS_IN for _, name in spans):
        return None
    return sum(float(count.replace(",", ".")) * _SECONDS_IN[name] for count, name in spans)
