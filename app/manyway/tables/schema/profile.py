"""Inferring each column's type, and counting its missing and distinct values."""

import math
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from manyway.replies import ColumnProfile
from manyway.spec import ColumnType
from manyway.tables.notation import LARGEST_EXACT_INTEGER, MISSING, NO_NUMBER, number_readings
from manyway.tables.schema.cells import plain_numbers, written_gaps
from manyway.tables.schema.date_text import is_date
from manyway.tables.schema.dates import is_date_type
from manyway.tables.schema.numbers import odd_values
from manyway.tables.schema.quantities import is_currency, read_amount, read_seconds
from manyway.tables.schema.words import USUAL_TOKENIZER
from manyway.tables.table import Table, is_matrix

# The thresholds below are rules of thumb; `preprocess.types` overrides a wrong guess.
SAMPLE_SIZE = 300  # distinct values that are parsed in Python to guess a type
FEW_VALUES = 20  # up to this many distinct values suggest a fixed set of categories
ROWS_WORTH_THREADS = 5_000  # on fewer, starting threads is unlikely to pay
SAMPLE_CHARACTERS = 200  # of a cell, which is enough to tell a sentence from a name
SCALE_POINTS = 10  # up to this many distinct numbers may be a rating scale, such as 1, 2, 3+
NEARLY_ALL = 0.98  # the share of numbers at which words in such a scale are taken for mistakes
# With this share of numbers, any other cells are words beside them. A few words may be more common.
MOSTLY = 0.8

MOST_WORDS, MOST_UNITS = 8, 3
_WELL_WORN = 1 / 50  # phrases that each recur so often are picked from a list, however long they are
_DIGIT = re.compile(r"\d")
_VERSION = re.compile(r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d")  # 1.2.10 is no date


class Survey(NamedTuple):
    profile: ColumnProfile
    # Of a column of plain finite numbers, its odd values. None for any other column.
    odd_values: tuple[float, ...] | None = None


def survey_columns(table: Table, names: list[str]) -> list[Survey]:
    if table.n_rows < ROWS_WORTH_THREADS:
        return [_survey(table, name) for name in names]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(lambda name: _survey(table, name), names))


def _survey(table: Table, name: str) -> Survey:
    column: Any = table.columns[name]
    if is_matrix(column):
        values = column.data if sparse.issparse(column) else column
        missing = np.count_nonzero(np.isnan(values)) if values.dtype.kind == "f" else 0
        return Survey(
            ColumnProfile(name=name, type="matrix", missing=missing, distinct=None, width=column.shape[1])
        )
    if is_date_type(column.type):
        distinct = pc.count_distinct(column).as_py()
        return Survey(ColumnProfile(name=name, type="date", missing=column.null_count, distinct=distinct))
    by_values = pa.types.is_boolean(column.type) or name in table.categories
    numbers = None if by_values else plain_numbers(column, table.notation)
    if numbers is None:
        return Survey(_profile_text(table, name))
    ordered = np.sort(numbers)
    present = ordered[: np.searchsorted(ordered, np.nan)]
    starts = np.flatnonzero(present[1:] != present[:-1]) + 1
    distinct = len(starts) + 1 if len(present) else 0
    if distinct and present[-1] >= LARGEST_EXACT_INTEGER:
        distinct = pc.count_distinct(column.filter(~np.isnan(numbers))).as_py()
    kind: ColumnType = "category" if _is_padded_code(column, numbers, present) else "number"
    profile = ColumnProfile(name=name, type=kind, missing=len(numbers) - len(present), distinct=distinct)
    if not distinct or np.isinf(present[[0, -1]]).any():
        return Survey(profile, None if distinct else ())
    # The ends are all that odd values are judged by.
    ends = starts if len(starts) < 40 else np.concatenate([starts[:20], starts[-20:]])
    return Survey(profile, odd_values(np.append(present[0], present[ends])))


def _is_padded_code(column: pa.ChunkedArray, numbers: np.ndarray, ordered: np.ndarray) -> bool:
    """Whether it holds whole numbers, some with leading zeros, as postal codes do. Those are the lowest."""
    if not pa.types.is_string(column.type) or not len(ordered) or ordered[0] < 0:
        return False
    lowest = ordered[np.searchsorted(ordered, 0, side="right") :][:1]
    if (
        not len(lowest)
        or lowest[0] % 1
        or not column[int((numbers == lowest).argmax())].as_py().startswith("0")
    ):
        return False
    return not (ordered % 1).any()


def _profile_text(table: Table, name: str) -> ColumnProfile:
    column, notation = table.cells(name), table.notation
    values, counts = pc.value_counts(column).flatten()
    values = values.cast(pa.string())
    lowered = pc.utf8_lower(pc.utf8_trim_whitespace(values)).fill_null("")
    filled = pc.invert(pc.is_in(lowered, pa.array(NO_NUMBER)))
    kind = _suggest_type(values.filter(filled), counts.filter(filled).to_numpy())
    if kind == "number" and name in table.categories and not _are_measurements(values, table):
        kind = "category"
    if kind != "number":
        filled = pc.invert(pc.is_in(lowered, pa.array(MISSING)))
    gaps = written_gaps(values.filter(pc.invert(filled)).to_pylist(), notation) if kind == "category" else []
    present = int(counts.filter(pc.not_equal(lowered, "") if gaps else filled).to_numpy().sum())
    values = values.filter(filled)
    distinct = len(values)
    if distinct <= SAMPLE_SIZE:
        distinct = len({notation.category(value) for value in values.to_pylist()})
    return ColumnProfile(name=name, type=kind, missing=len(column) - present, distinct=distinct + len(gaps))


def _are_measurements(values: pa.Array, table: Table) -> bool:
    """Whether a dictionary column holds fractions that seldom repeat, and so is only compressed numbers."""
    if len(values) <= max(FEW_VALUES, table.n_rows / 2):
        return False
    return any(table.notation.number(value) % 1 > 0 for value in values[:SAMPLE_SIZE].to_pylist())


def _suggest_type(values: pa.Array, counts: np.ndarray) -> ColumnType:
    """Guess the type from a sample of the distinct values. `counts` is (n_values,): the rows of each."""
    if len(values) == 0:
        return "category"
    values = pc.utf8_trim_whitespace(values)
    chosen = np.arange(0, len(values), math.ceil(len(values) / SAMPLE_SIZE))
    sample, shares = values.take(chosen).to_pylist(), counts[chosen] / counts[chosen].sum()
    numeric = np.array([bool(number_readings(text)) for text in sample])
    if numeric.all() or _numbers_with_mistakes(numeric, counts[chosen]):
        return "number"
    if shares @ [is_date(text) and not _VERSION.fullmatch(text) for text in sample] >= MOSTLY:
        return "date"
    if _are_quantities(sample, shares, len(values)):
        return "number"
    return "text" if _is_free_text(sample, shares, len(values), counts.sum()) else "category"


def _are_quantities(sample: list[str], shares: np.ndarray, distinct: int) -> bool:
    """Whether the cells are amounts or times, perhaps beside words. 12a, 14b, 15c and so on are codes."""
    amounts = [read_amount(text) for text in sample]
    is_time = np.array([read_seconds(text) is not None for text in sample])
    is_quantity = is_time | [amount is not None for amount in amounts]
    units = {amount.unit for amount, timed in zip(amounts, is_time, strict=True) if amount and not timed}
    is_money = [unit == "%" or is_currency(unit) for unit in units - {""}]
    if is_money and all(is_money) and is_quantity.all():
        return True
    if is_quantity.sum() <= SCALE_POINTS or is_money.count(False) > MOST_UNITS:
        return False
    return shares @ is_quantity >= MOSTLY or np.mean(~is_quantity) * distinct <= min(
        MOST_WORDS, is_quantity.sum() / 2
    )


def _is_free_text(sample: list[str], shares: np.ndarray, distinct: int, rows: int) -> bool:
    """Tell free text from categories by the mean words per cell and the distinct values per row.

    The cut-offs are rules of thumb: the more words the cells have, the more often they may repeat and
    still be text. Codes such as C85 do not count as words.
    """
    cells = [USUAL_TOKENIZER.words(text[:SAMPLE_CHARACTERS]) for text in sample]
    words = np.array([sum(not _DIGIT.search(word) for word in cell) for cell in cells])
    length, variety = shares @ words, distinct / rows
    if distinct <= FEW_VALUES:
        return length >= 1.99 and variety >= 0.8  # two words, allowing for rounding
    if variety <= _WELL_WORN and distinct <= SAMPLE_SIZE:
        return False
    if length >= 3:
        return variety > 0.3 or length >= 5 or distinct > SAMPLE_SIZE
    return variety > 0.5 and shares @ (2 * words > list(map(len, cells))) >= MOSTLY


def _numbers_with_mistakes(numeric: np.ndarray, counts: np.ndarray) -> bool:
    """Tell 1.5, 2.7, oops, 3.1 from a scale like 1, 2, 3+, in which the word is common."""
    numbers, words = counts[numeric].sum(), counts[~numeric].sum()
    if words == 1:
        return numbers >= 2
    return numbers / counts.sum() >= (MOSTLY if numeric.sum() > SCALE_POINTS else NEARLY_ALL)
