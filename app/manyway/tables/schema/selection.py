"""Choosing a training table's feature columns. Constant columns, ids and row indexes are left out."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from manyway.errors import InvalidInput
from manyway.spec import Preprocess
from manyway.tables.schema.cells import plain_numbers
from manyway.tables.schema.columns import CategoryColumn, MatrixColumn, TextColumn
from manyway.tables.schema.dates import UNSETTLED, date_column
from manyway.tables.schema.numbers import NumberColumn, infer_number_column, odd_values
from manyway.tables.schema.profile import ColumnProfile, Survey, survey_columns
from manyway.tables.schema.schema import IGNORED, InputColumn, Schema
from manyway.tables.table import Table, unknown_column

# The thresholds are rules of thumb. A column that they leave out is named in a warning, and can be kept.
ENOUGH_ROWS = 20  # in fewer, a measurement can look like an id by chance
UNIQUE_SHARE = 0.9  # distinct values per row in an id; below 1 to allow for duplicated rows
MOST_ROWS_PER_ID = 3  # an id that recurs only once or twice still tells nothing about new rows
CONSECUTIVE_SHARE = 0.9  # of a row counter's steps are 1; the rest allows for deleted rows
ID_WORDS = {"id", "uuid", "guid", "rowid", "idx"}
COUNTER_WORDS = {"index", "row", "no", "nr", "num", "number", "key", "counter", "unnamed"}
# What pandas, R's readr, Dask and the CSV reader call an index that has no name.
INDEX_NAME = re.compile(
    r"(?i)|index|level_\d+|unnamed(: |\.\.|_+)0(\.\d+|_[xy]|_level_\d+)?|unnamed_1_*|\.\.\.1"
    r"|__index_level_\d+__|__null_dask_index__"
)
# What R's read.csv and Spark call it. Features have these names too, so the rule for them is stricter.
FIRST_COLUMN_INDEX_NAMES = {"X", "_c0"}
LIKE_ID = "it looks like an id or a row counter (to use it, give it a type in `preprocess.types`)"


def infer_schema(table: Table, exclude: Collection[str], preprocess: Preprocess) -> Schema:
    """Decide how to read each column of a training table, apart from those in `exclude`."""
    for name in preprocess.ignore:
        if name not in table.columns:
            raise unknown_column(name, table.names)
    for name in preprocess.types:
        table.cells(name)
    surveys = survey_columns(table, [name for name in table.names if name not in exclude])
    schema = plan_schema(table, surveys, preprocess, table)
    _require_a_column(schema.inputs)
    return schema


def plan_schema(table: Table, surveys: list[Survey], preprocess: Preprocess, parsed: Table) -> Schema:
    """Levels, units and words are taken from `parsed`, which is the table or its first rows."""
    inputs = [_plan(table, survey.profile, preprocess) for survey in surveys]
    dates = {
        column.name: date_column(table, column.name, quick=parsed is not table)
        for column in _used(inputs, "date")
    }
    unsettled = {name for name, column in dates.items() if column is None}
    inputs = [
        replace(column, left_out=UNSETTLED) if column.name in unsettled else column for column in inputs
    ]
    matrices = [MatrixColumn(column.name, column.width) for column in _used(inputs, "matrix")]
    by_name = {survey.profile.name: survey for survey in surveys}
    numbers = [_number_column(parsed, by_name[column.name], preprocess) for column in _used(inputs, "number")]
    return Schema(
        notation=table.notation,
        table_names=tuple(table.names),
        inputs=tuple(inputs),
        numbers=(*matrices, *numbers),
        categories=tuple(CategoryColumn.of(parsed, column.name) for column in _used(inputs, "category")),
        dates=tuple(filter(None, dates.values())),
        texts=tuple(TextColumn(column.name) for column in _used(inputs, "text")),
    )


def _number_column(table: Table, survey: Survey, preprocess: Preprocess) -> NumberColumn:
    name, odd = survey.profile.name, survey.odd_values
    column = NumberColumn(name) if odd is not None else infer_number_column(table, name)
    # Whoever names a scale or the column's type means the numbers as they are.
    if preprocess.scale != "auto" or name in preprocess.types:
        return column
    if odd is None:
        with suppress(InvalidInput):  # reading the table will name the cell
            numbers = column.read(table)[0]
            odd = odd_values(np.unique(numbers[~np.isnan(numbers)]))
    return replace(column, odd_values=odd or ())


def _used(inputs: list[InputColumn], kind: str) -> list[InputColumn]:
    return [column for column in inputs if column.type == kind and not column.left_out]


def _require_a_column(inputs: Sequence[InputColumn]) -> None:
    if all(column.left_out for column in inputs):
        reasons = "; ".join(f"{column.name!r}: {column.left_out}" for column in inputs[:5])
        raise InvalidInput(
            "no_features", f"No column is left to learn from ({reasons or 'there is only the target'})."
        )


def _plan(table: Table, profile: ColumnProfile, preprocess: Preprocess) -> InputColumn:
    kind = preprocess.types.get(profile.name, profile.type)
    # Unnamed numbers that are not to be rescaled are treated like a matrix: constant columns stay.
    as_given = kind == "number" and preprocess.scale in ("none", "unit_norm") and table.unnamed
    reason = None
    if profile.name in preprocess.ignore:
        reason = IGNORED
    elif profile.name in preprocess.types:
        pass
    elif _is_constant(profile) and not as_given:
        reason = "it is constant" if profile.distinct else "it is empty"
    elif _looks_like_id(table, profile):
        reason = LIKE_ID
    return InputColumn(profile.name, kind, profile.width or 1, reason)


def _is_constant(profile: ColumnProfile) -> bool:
    """One value with missing cells is not constant, since missingness can be informative."""
    return profile.distinct == 0 or (profile.distinct == 1 and profile.missing == 0)


def _looks_like_id(table: Table, profile: ColumnProfile) -> bool:
    distinct = profile.distinct or 0
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", profile.name)
    last_word = words[-1].lower() if words else ""
    unique = distinct >= UNIQUE_SHARE * table.n_rows
    seldom_repeats = unique or distinct >= max(ENOUGH_ROWS, table.n_rows / MOST_ROWS_PER_ID)
    if last_word in ID_WORDS and seldom_repeats:
        return True
    # After a split or a shuffle an index no longer counts rows, but still tells where each one stood.
    is_index = profile.name in table.index or INDEX_NAME.fullmatch(profile.name)
    if is_index and seldom_repeats and profile.type == "number" and _is_whole(table, profile.name):
        return True
    if profile.name in FIRST_COLUMN_INDEX_NAMES and _is_leading_index(table, profile):
        return True
    if profile.type == "category":
        return unique and table.n_rows >= ENOUGH_ROWS
    if profile.type != "number" or profile.missing:
        return False
    if last_word in ID_WORDS | COUNTER_WORDS:
        return (unique or distinct >= ENOUGH_ROWS) and _counts_rows(table, profile.name)
    return distinct >= max(ENOUGH_ROWS, table.n_rows / 2) and _counts_rows(table, profile.name)


def _is_leading_index(table: Table, profile: ColumnProfile) -> bool:
    """Whether this is the first column, and has a different whole number in every row."""
    if profile.name != table.names[0] or profile.type != "number" or table.n_rows < ENOUGH_ROWS:
        return False
    return profile.distinct == table.n_rows and _is_whole(table, profile.name)


def _is_whole(table: Table, name: str) -> bool:
    numbers = plain_numbers(table.cells(name), table.notation)
    return numbers is not None and not (numbers > np.floor(numbers)).any()


def _counts_rows(table: Table, name: str) -> bool:
    """Whether the column holds whole numbers that step by one, as they stand or once sorted."""
    column = table.cells(name)
    head = plain_numbers(column[:100], table.notation)
    if head is None or (head != np.floor(head)).any():
        return False
    numbers = plain_numbers(column, table.notation)
    if numbers is None or not np.isfinite(numbers).all():
        return False
    return any(np.mean(np.diff(order) == 1) >= CONSECUTIVE_SHARE for order in (numbers, np.sort(numbers)))
