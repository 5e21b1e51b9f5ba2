"""Which columns a model reads, and as what. It is fixed at training and applied to all later data."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel

from manyway.errors import InvalidInput
from manyway.spec import Preprocess
from manyway.tables import alignment
from manyway.tables.columns import CategoryColumn, MatrixColumn, NumberColumn, read_number_rows
from manyway.tables.features import Features
from manyway.tables.profile import ColumnProfile, profile_columns
from manyway.tables.rows import rows_are_objects
from manyway.tables.selection import is_constant, looks_like_id
from manyway.tables.table import Column, Table, is_matrix, listed, unknown_column

IGNORED = "it is in `preprocess.ignore`"
LIKE_ID = "it looks like an id or a row counter (to use it, give it a type in `preprocess.types`)"


class ColumnUse(BaseModel):
    name: str
    type: str
    used: bool
    treatment: str


@dataclass(frozen=True)
class InputColumn:
    name: str
    type: str
    width: int
    left_out: str | None  # the reason


@dataclass(frozen=True)
class Schema:
    table_names: tuple[str, ...]  # every column of the training table
    inputs: tuple[InputColumn, ...]  # those that are not the target, weight or group
    numbers: tuple[NumberColumn | MatrixColumn, ...]
    categories: tuple[CategoryColumn, ...]

    @property
    def warnings(self) -> list[str]:
        names_by_reason: dict[str, list[str]] = {}
        for column in self.inputs:
            if column.left_out and column.left_out != IGNORED:
                names_by_reason.setdefault(column.left_out, []).append(column.name)
        return [
            f"{'Column' if len(names) == 1 else 'Each of'} {listed(names, 10)} is left out: {reason}."
            for reason, names in names_by_reason.items()
        ]

    def describe(self) -> list[ColumnUse]:
        return [
            ColumnUse(
                name=column.name,
                type=column.type,
                used=not column.left_out,
                treatment=f"Left out: {column.left_out}." if column.left_out else f"Read as a {column.type}.",
            )
            for column in self.inputs
        ]

    def read(self, table: Table) -> Features:
        table = replace(table, columns=self._find_columns(table))
        blocks = [column.read(table) for column in self.numbers] or [np.empty((table.n_rows, 0))]
        return self._features(alignment.side_by_side(blocks), [c.read(table) for c in self.categories])

    def read_rows(self, rows: Sequence[Any] | np.ndarray) -> Features:
        """Read objects by name, and arrays in training order."""
        if isinstance(rows, np.ndarray):
            if rows.ndim == 2 and len(rows) and rows.dtype.kind in "iuf":
                return self.read(Table(self._split(rows)))
            rows = rows.tolist()
        if rows_are_objects(rows):
            return self._read_objects(rows)
        return self._read_arrays(rows)

    def names_by_position(self, count: int) -> list[str] | None:
        """What the columns of a file without a header are called, if their count tells."""
        if any(isinstance(column, MatrixColumn) for column in self.numbers):
            return None
        return next((list(names) for names in (self._widths, self.table_names) if len(names) == count), None)

    def _read_arrays(self, rows: Sequence[Sequence[Any]]) -> Features:
        length = len(rows[0])
        number_positions, category_positions = self._positions
        if self._only_matrix and length == len(number_positions):
            number_positions = range(length)
        else:
            length = self._row_length
        for position, row in enumerate(rows):
            if len(row) != length:
                raise alignment.wrong_length(f"Row {position + 1}", len(row), self._widths)
        whole = len(number_positions) == length
        numbers = rows if whole else [[row[index] for index in number_positions] for row in rows]
        return self._parse(numbers, [[row[index] for row in rows] for index in category_positions])

    def _read_objects(self, rows: Sequence[dict[str, Any]]) -> Features:
        try:
            numbers = [[row[column.name] for column in self.numbers] for row in rows]
            categories = [[row[column.name] for row in rows] for column in self.categories]
        except KeyError:
            return self._read_objects([self._rename_keys(row, index) for index, row in enumerate(rows)])
        if self._matrices:
            numbers = [self._flatten(row, index) for index, row in enumerate(numbers)]
        return self._parse(numbers, categories)

    def _rename_keys(self, row: dict[str, Any], index: int) -> dict[str, Any]:
        found = alignment.match_names(self._used, row, self.table_names)
        if absent := [name for name in self._used if name not in found]:
            raise alignment.missing_columns(absent, f"Row {index + 1}")
        return {name: row[key] for name, key in found.items()}

    def _flatten(self, values: list[Any], index: int) -> list[Any]:
        flat: list[Any] = []
        for column, value in zip(self.numbers, values, strict=True):
            part = value if isinstance(value, list) else [value]
            if len(part) != column.width:
                where = f"Row {index + 1} of column {column.name!r}"
                raise alignment.wrong_length(where, len(part), {column.name: column.width})
            flat += part
        return flat

    def _parse(self, number_rows: Sequence[Sequence[Any]], category_values: list[list[Any]]) -> Features:
        categories = list(map(CategoryColumn.read_values, self.categories, category_values))
        return self._features(read_number_rows(number_rows, self._number_names), categories)

    def _features(self, numbers: Any, categories: Sequence[tuple[Any, list[str]]]) -> Features:
        codes = np.empty((numbers.shape[0], len(categories)), np.int32)
        unseen = {}
        for position, (column_codes, strangers) in enumerate(categories):
            codes[:, position] = column_codes
            if strangers:
                unseen[self.categories[position].name] = strangers
        return Features(numbers, codes, self._number_names, self.categories, unseen)

    def _find_columns(self, table: Table) -> dict[str, Column]:
        given = [name for name in table.names if name != table.default_target]
        if table.unnamed and not self._only_matrix:
            names = self.names_by_position(len(given))
            if names is None:
                raise alignment.wrong_length(
                    "Each row of this data without a header", len(given), self._widths
                )
            return {name: table.columns[own] for name, own in zip(names, given, strict=True)}
        found = alignment.match_names(self._used, table.columns, self.table_names)
        if len(found) == len(self._used):
            return {name: table.columns[own] for name, own in found.items()}
        matrices = [column for column in table.columns.values() if is_matrix(column)]
        if not found and len(matrices) == 1:
            return self._split(matrices[0])
        if self._only_matrix:
            spare = [name for name in given if name not in self.table_names]
            if len(spare) != len(self._number_names):
                raise alignment.wrong_length("Each row", len(spare), self._matrices)
            return {self._used[0]: alignment.join_columns(table, spare)}
        raise alignment.missing_columns([name for name in self._used if name not in found], "The data")

    def _split(self, matrix: Any) -> dict[str, Column]:
        width = matrix.shape[1]
        if self._only_matrix and width == len(self._number_names):
            return {self._used[0]: matrix}
        if width != self._row_length:
            raise alignment.wrong_length("Each row", width, self._widths)
        return alignment.split_matrix(matrix, self._widths, self._matrices)

    @cached_property
    def _used(self) -> list[str]:
        return [column.name for column in self.inputs if not column.left_out]

    @cached_property
    def _widths(self) -> dict[str, int]:
        return {column.name: column.width for column in self.inputs}

    @cached_property
    def _row_length(self) -> int:
        return sum(self._widths.values())

    @cached_property
    def _matrices(self) -> Mapping[str, int]:
        return {column.name: column.width for column in self.inputs if column.type == "matrix"}

    @cached_property
    def _only_matrix(self) -> bool:
        return len(self._used) == 1 and self._used[0] in self._matrices

    @cached_property
    def _number_names(self) -> list[str]:
        return [name for column in self.numbers for name in column.feature_names()]

    @cached_property
    def _positions(self) -> tuple[Sequence[int], Sequence[int]]:
        """Where the numbers and the categories stand in an array row."""
        starts = dict(zip(self._widths, np.cumsum([0, *self._widths.values()]).tolist(), strict=False))
        numbers = [starts[column.name] + step for column in self.numbers for step in range(column.width)]
        return numbers, [starts[column.name] for column in self.categories]


def infer_schema(table: Table, exclude: Collection[str], preprocess: Preprocess) -> Schema:
    """Decide how to read each column of a training table, apart from those in `exclude`."""
    for name in preprocess.ignore:
        if name not in table.columns:
            raise unknown_column(name, table.names)
    for name in preprocess.types:
        table.cells(name)
    profiles = profile_columns(table, [name for name in table.names if name not in exclude])
    inputs = [_plan(table, profile, preprocess) for profile in profiles]
    if all(column.left_out for column in inputs):
        reasons = "; ".join(f"{column.name!r}: {column.left_out}" for column in inputs[:5])
        raise InvalidInput(
            "no_features", f"No column is left to learn from ({reasons or 'there is only the target'})."
        )
    used = [column for column in inputs if not column.left_out]
    numbers = [
        MatrixColumn(column.name, column.width) if column.type == "matrix" else NumberColumn(column.name)
        for column in used
        if column.type != "category"
    ]
    categories = [CategoryColumn.of(table, column.name) for column in used if column.type == "category"]
    return Schema(tuple(table.names), tuple(inputs), tuple(numbers), tuple(categories))


def _plan(table: Table, profile: ColumnProfile, preprocess: Preprocess) -> InputColumn:
    kind = preprocess.types.get(profile.name, profile.type)
    # Unnamed numbers that are not to be rescaled are a matrix in all but name, and stay whole.
    as_given = kind == "number" and preprocess.scale in ("none", "unit_norm") and table.unnamed
    reason = None
    if profile.name in preprocess.ignore:
        reason = IGNORED
    elif kind in ("date", "text"):
        reason = f"{kind} columns are not used as features (it can be a category in `preprocess.types`)"
    elif profile.name in preprocess.types:
        pass
    elif is_constant(profile) and not as_given:
        reason = "it is constant" if profile.distinct else "it is empty"
    elif looks_like_id(table, profile):
        reason = LIKE_ID
    return InputColumn(profile.name, kind, profile.width or 1, reason)
