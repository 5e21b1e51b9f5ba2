"""Which columns would teach a model nothing, or the wrong thing."""

import re

import numpy as np

from manyway.tables.cells import plain_numbers
from manyway.tables.profile import ColumnProfile
from manyway.tables.table import Table

ENOUGH_ROWS = 20  # in fewer, a measurement can look like an id by chance
ID_WORDS = {"id", "uuid", "guid", "rowid", "idx"}
COUNTER_WORDS = {"index", "row", "no", "nr", "num", "number", "key", "counter", "unnamed"}


def is_constant(profile: ColumnProfile) -> bool:
    """One value with gaps is not constant: the gaps may tell something."""
    return profile.distinct == 0 or (profile.distinct == 1 and profile.missing == 0)


def looks_like_id(table: Table, profile: ColumnProfile) -> bool:
    distinct = profile.distinct or 0
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", profile.name)
    last_word = words[-1].lower() if words else ""
    unique = distinct >= 0.9 * table.n_rows
    if unique and last_word in ID_WORDS:
        return True
    if profile.type == "category":
        return unique and table.n_rows >= ENOUGH_ROWS
    if profile.type != "number" or profile.missing:
        return False
    if last_word in ID_WORDS | COUNTER_WORDS:
        return (unique or distinct >= ENOUGH_ROWS) and _counts_rows(table, profile.name)
    return distinct >= max(ENOUGH_ROWS, table.n_rows / 2) and _counts_rows(table, profile.name)


def _counts_rows(table: Table, name: str) -> bool:
    """Whether the column holds whole numbers that step by one, as they stand or once sorted."""
    column = table.cells(name)
    head = plain_numbers(column[:100], table.decimal)
    if head is None or (head != np.floor(head)).any():
        return False
    numbers = plain_numbers(column, table.decimal)
    if numbers is None or not np.isfinite(numbers).all():
        return False
    return any(np.mean(np.diff(order) == 1) >= 0.9 for order in (numbers, np.sort(numbers)))
