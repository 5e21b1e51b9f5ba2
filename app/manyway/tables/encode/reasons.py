"""What the user's columns and words contributed to an answer."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from manyway.tables.schema.dates import DAY
from manyway.tables.schema.features import Features


@dataclass(frozen=True)
class Reason:
    column: str
    value: Any  # the cell, as JSON; None if it is missing, and for a word
    word: str | None
    contribution: float


def cell_values(features: Features) -> list[Any]:
    """The first row's numbers, categories and dates, in that order."""
    numbers = features.numbers[0] if isinstance(features.numbers, np.ndarray) else features.numbers[:1]
    numbers = numbers if isinstance(numbers, np.ndarray) else numbers.toarray()[0]
    values = numbers.tolist()
    for position in np.flatnonzero(np.isnan(numbers)):
        values[position] = None
    for column, code in zip(features.categories, features.codes[0].tolist(), strict=True):
        strangers = features.unseen.get(column.name, ())
        level = column.levels[code] if code >= 0 else strangers[0] if len(strangers) == 1 else None
        values.append(level or None)
    return values + [_iso_date(seconds[0]) for seconds in features.dates.values()]


def _iso_date(seconds: float) -> str | None:
    if math.isnan(seconds):
        return None
    instant = np.datetime64(int(seconds), "s")
    return f"{instant}Z" if seconds % DAY else str(instant.astype("datetime64[D]"))
