"""How cells are written: the decimal mark, and the spellings of a missing cell. A model stores its own."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

# float64 holds every integer up to this one.
LARGEST_EXACT_INTEGER = 2**53
MISSING = frozenset({"", "?", "na", "n/a", "nan", "null", "<na>", "#n/a", "\\n"})
# Missing in a column of numbers or dates. In other columns the added spellings can be real categories.
NO_NUMBER = MISSING | {"none", "-", "--", "–", "—", ".", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
BOOLEANS = {"true": 1.0, "false": 0.0}

_PLAIN_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)[.,][0-9]+")
_INDIAN_GROUPS = "[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}"
_NUMBER_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"[+-]?(([0-9]+|[1-9][0-9]{{0,2}}([{other} '’][0-9]{{3}})+|{lakhs})([{mark}][0-9]*)?|[{mark}][0-9]+)"
        r"(e[+-]?[0-9]+)?"
    )
    for mark, other, lakhs in ((".", ",", _INDIAN_GROUPS), (",", ".", "(?!)"))
}


@dataclass(frozen=True)
class Notation:
    decimal: str | None = "."  # decides ambiguous cells like 1,234; None refuses them
    declared_missing: tuple[str, ...] = ()  # the upload's `missing` option
    missing: tuple[str, ...] = tuple(sorted(MISSING))  # in lower case
    no_number: tuple[str, ...] = tuple(sorted(NO_NUMBER))  # in lower case
    first_short_year: int = 1969  # a two-digit year lies in the century from here, as in POSIX

    def number(self, value: Any) -> float:
        """NaN for a missing cell, and infinity for one that is not one finite number."""
        if isinstance(value, float):
            return value
        text = cell_text(value).strip().lower()
        if text in self.no_number:
            return math.nan
        readings = number_readings(text)
        return self.settle(readings) if readings else BOOLEANS.get(text, math.inf)

    def settle(self, readings: dict[str, float]) -> float:
        """One of a cell's `number_readings`, or infinity if they differ and the decimal mark is not known."""
        if len(set(readings.values())) > 1:
            return readings[self.decimal] if self.decimal else math.inf
        return next(iter(readings.values()))

    def category(self, value: Any) -> str:
        """One spelling for each category, so that 1, 1.0 and "1" agree. Empty for a missing cell."""
        text = unicodedata.normalize("NFC", cell_text(value)).strip()
        text = text.replace("\xa0", " ").replace("\r\n", "\n")
        lowered = text.lower()
        if lowered in self.missing:
            return ""
        if lowered in BOOLEANS:
            return lowered
        # Up to 15 digits and a mark: float64 keeps that many, so distinct values stay distinct.
        if len(text) < 17 and (self.decimal or ".") in text and _PLAIN_DECIMAL.fullmatch(text):
            return cell_text(float(text.replace(",", ".")))
        return text

    def text(self, value: Any) -> str:
        """The cell as free text; empty if it is missing."""
        text = cell_text(value)
        return "" if text.strip().lower() in self.missing else text

    def declaration_of(self, value: Any) -> str | None:
        """The entry of `declared_missing` that the cell matches: as text, or as a number by its value."""
        text = cell_text(value).strip()
        if text in self._declared_texts:
            return self._declared_texts[text]
        if not self.declared_numbers or text.lower() in BOOLEANS:
            return None
        return self.declared_numbers.get(self.number(value))

    @cached_property
    def declared_numbers(self) -> dict[float, str]:
        """Those of `declared_missing` that spell a number, by their value."""
        readings = {spelling: number_readings(spelling) for spelling in self.declared_missing}
        return {
            found.get(self.decimal or ".", min(found.values())): spelling
            for spelling, found in readings.items()
            if found
        }

    @cached_property
    def usual_no_numbers(self) -> pa.Array:
        """`no_number` in lower and upper case, since Arrow's matching is case-sensitive."""
        return pa.array(sorted({case(word) for word in self.no_number for case in (str, str.upper)}))

    @cached_property
    def _declared_texts(self) -> dict[str, str]:
        return {spelling.strip(): spelling for spelling in self.declared_missing}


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
    """The text's value under each decimal mark that can parse it: "1,234" gives 1234 and 1.234."""
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("−", "-")
    return {
        mark: float(re.sub(rf"[^0-9e+\-{mark}]", "", text).replace(mark, "."))
        for mark, pattern in _NUMBER_BY_DECIMAL_MARK.items()
        if pattern.fullmatch(text)
    }
