"""Which columns a model reads, and as what. It is fixed at training and applied to all later data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from manyway.replies import ColumnUse
from manyway.tables.notation import Notation
from manyway.tables.rows import numbers_in_cell, rows_are_objects, tags_as_text
from manyway.tables.schema import alignment
from manyway.tables.schema.columns import (
    CategoryColumn,
    MatrixColumn,
    TextColumn,
    read_number_rows,
    refuse_infinity,
)
from manyway.tables.schema.dates import DateColumn
from manyway.tables.schema.declared_missing import blank_matrix, blank_table, blank_values
from manyway.tables.schema.features import Features
from manyway.tables.schema.numbers import NumberColumn
from manyway.tables.table import Column, Table, is_matrix, listed

IGNORED = "it is in `preprocess.ignore`"
_MOST_NAMED = 20  # columns, in warnings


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
    numbers: tuple[NumberColumn | MatrixColumn, ...]  # matrices first
    categories: tuple[CategoryColumn, ...]
    dates: tuple[DateColumn, ...]
    texts: tuple[TextColumn, ...]
    notation: Notation  # of the training table

    @property
    def warnings(self) -> list[str]:
        names_by_reason: dict[str, list[str]] = {}
        for column in self.inputs:
            if column.left_out and column.left_out != IGNORED:
                names_by_reason.setdefault(column.left_out, []).append(column.name)
        return (
            [
                f"{'Column' if len(names) == 1 else 'Each of'} {listed(names, 10)} is left out: {reason}."
                for reason, names in names_by_reason.items()
            ]
            + [warning for column in self.written_numbers[:_MOST_NAMED] for warning in column.warnings]
            + [warning for date in self.dates[:_MOST_NAMED] for warning in date.warnings]
        )

    @cached_property
    def written_numbers(self) -> list[NumberColumn]:
        """The number columns that hold more than plain numbers."""
        return [column for column in self.numbers if isinstance(column, NumberColumn) and not column.is_plain]

    @cached_property
    def coded(self) -> tuple[CategoryColumn, ...]:
        """The categories, and then those that stand beside numbers."""
        return (*self.categories, *(column.levels for column in self.written_numbers if column.levels))

    def describe(self, treatments: Mapping[str, str]) -> list[ColumnUse]:
        """`treatments` tells, for each column in use, which features it became."""
        treatments = dict(treatments)
        for number in self.written_numbers:
            treatments[number.name] = f"{treatments[number.name]} {number.treatment}".strip()
        for date in self.dates:
            treatments[date.name] += date.treatment
        return [
            ColumnUse(
                name=column.name,
                type=column.type,
                used=not column.left_out,
                treatment=f"Left out: {column.left_out}." if column.left_out else treatments[column.name],
            )
            for column in self.inputs
        ]

    def as_trained(self, table: Table) -> Table:
        """The table in the training table's notation. A decimal mark of its own still holds."""
        # A point is also what a table gets that gives no clue, so only a comma says much about other tables.
        is_comma = table.decimal_assumed and self.notation.decimal == ","
        decimal = "," if is_comma else table.notation.decimal
        notation = (
            self.notation if decimal == self.notation.decimal else replace(self.notation, decimal=decimal)
        )
        return blank_table(replace(table, notation=notation), notation)

    def read(self, table: Table, date_orders: dict[str, str] | None = None) -> Features:
        """The batches of one file must share a `date_orders`, at first empty, so that they are read alike."""
        orders = {} if date_orders is None else date_orders
        table = self.as_trained(table)
        for name, column in table.columns.items():
            if sparse.issparse(column):
                matrix, warnings = alignment.fit_width(column, self._matrices.get(name, self._row_length))
                features = self._read_table(replace(table, columns=table.columns | {name: matrix}), orders)
                return replace(features, warnings=[*features.warnings, *warnings])
        return self._read_table(table, orders)

    def _read_table(self, table: Table, date_orders: dict[str, str]) -> Features:
        matrices = [column for column in table.columns.values() if is_matrix(column)]
        if len(matrices) == 1 and not alignment.match_names(self._used, table.columns, self.table_names):
            return self._read_matrix(matrices[0], table.first_row)
        table = replace(table, columns=self._find_columns(table))
        written = {column.name: column.read(table) for column in self.written_numbers}
        doubts = [
            doubt
            for column in self.written_numbers
            for doubt in column.doubts(table.cells(column.name)[:100].to_pylist())
        ]
        parsed = {name: pa.chunked_array([numbers]) for name, (numbers, _, _) in written.items()}
        table = replace(table, columns=table.columns | parsed)
        blocks = [column.read(table) for column in self.numbers if isinstance(column, MatrixColumn)]
        if plain := self.numbers[len(blocks) :]:
            blocks.append(alignment.join_columns(table, [column.name for column in plain]))
        return self._features(
            alignment.side_by_side(blocks or [np.empty((table.n_rows, 0))]),
            [column.read(table) for column in self.categories] + self._levels_beside(written),
            {column.name: column.read(table, date_orders) for column in self.dates},
            {column.name: column.read(table) for column in self.texts},
            doubts,
        )

    def read_rows(self, rows: Sequence[Any] | np.ndarray) -> Features:
        """Read objects by name, and arrays in training order."""
        if isinstance(rows, np.ndarray):
            if rows.ndim == 2 and len(rows) and rows.dtype.kind in "iuf":
                return self._read_matrix(blank_matrix(rows, self.notation, set()), 0)
            rows = rows.tolist()
        if rows_are_objects(rows):
            return self._read_objects(rows)
        return self._read_arrays(rows)

    def names_by_position(self, count: int) -> list[str] | None:
        """What the columns of a file without a header are called, if their count tells."""
        if any(isinstance(column, MatrixColumn) for column in self.numbers):
            return None
        return next((list(names) for names in (self._widths, self.table_names) if len(names) == count), None)

    def _read_matrix(self, matrix: Any, first_row: int) -> Features:
        """A row per record, in training order."""
        positions, others = self._positions
        width = matrix.shape[1]
        if width != self._row_length and not (self._only_matrix and width == len(positions)):
            raise alignment.wrong_length("Each row", width, self._widths)
        if others or self.written_numbers:
            columns = alignment.split_matrix(matrix, self._widths, self._matrices)
            return self._read_table(Table(columns, notation=self.notation, first_row=first_row), {})
        in_order = width == len(positions) and (self._only_matrix or not self._matrices)
        numbers = matrix if in_order else matrix[:, positions]
        refuse_infinity(numbers, lambda: self._number_names, first_row)
        return self._features(numbers, [], {}, {})

    def _read_arrays(self, rows: Sequence[Sequence[Any]]) -> Features:
        length = len(rows[0])
        number_positions, other_positions = self._positions
        if self._only_matrix and length == len(number_positions):
            number_positions = range(length)
        else:
            length = self._row_length
        for position, row in enumerate(rows):
            if len(row) != length:
                raise alignment.wrong_length(f"Row {position + 1}", len(row), self._widths)
        whole = len(number_positions) == length
        numbers = rows if whole else [[row[index] for index in number_positions] for row in rows]
        return self._parse(numbers, {name: [row[at] for row in rows] for name, at in other_positions.items()})

    def _read_objects(self, rows: Sequence[dict[str, Any]]) -> Features:
        try:
            numbers = [[row[column.name] for column in self.numbers] for row in rows]
            others = {name: [row[name] for row in rows] for name in self._positions[1]}
        except KeyError:
            return self._read_objects([self._rename_keys(row, index) for index, row in enumerate(rows)])
        if self._matrices:
            numbers = [self._flatten(row, index) for index, row in enumerate(numbers)]
        return self._parse(numbers, others)

    def _rename_keys(self, row: dict[str, Any], index: int) -> dict[str, Any]:
        found = alignment.match_names(self._used, row, self.table_names)
        if absent := [name for name in self._used if name not in found]:
            raise alignment.missing_columns(absent, f"Row {index + 1}")
        return {name: row[key] for name, key in found.items()}

    def _flatten(self, values: list[Any], index: int) -> list[Any]:
        flat: list[Any] = []
        for column, value in zip(self.numbers, values, strict=True):
            part = numbers_in_cell(value)
            if len(part) != column.width:
                where = f"Row {index + 1} of column {column.name!r}"
                raise alignment.wrong_length(where, len(part), {column.name: column.width})
            flat += part
        return flat

    def _parse(self, number_rows: Sequence[Sequence[Any]], others: Mapping[str, Sequence[Any]]) -> Features:
        notation, others = self.json_notation, {name: tags_as_text(values) for name, values in others.items()}
        if notation.declared_missing:
            number_rows = [blank_values(row, notation) for row in number_rows]
            others = {name: blank_values(values, notation) for name, values in others.items()}
        written, doubts = {}, []
        if self.written_numbers:
            cells = [list(row) for row in number_rows]
            for column in self.written_numbers:
                at = self._number_names.index(column.name)
                values = [row[at] for row in cells]
                written[column.name] = column.read_values(values, notation)
                doubts += column.doubts(values)
                for row, number in zip(cells, written[column.name][0].tolist(), strict=True):
                    row[at] = number
            number_rows = cells
        return self._features(
            read_number_rows(number_rows, self._number_names, notation),
            [column.read_values(others[column.name], notation) for column in self.categories]
            + self._levels_beside(written),
            {column.name: column.read_values(others[column.name], notation) for column in self.dates},
            {column.name: column.read_values(others[column.name], notation) for column in self.texts},
            doubts,
        )

    def _levels_beside(self, written: Mapping[str, tuple[np.ndarray, Any, list[str]]]) -> list[Any]:
        """Their codes and unseen levels."""
        return [written[column.name][1:] for column in self.coded[len(self.categories) :]]

    def _features(
        self,
        numbers: Any,
        categories: Sequence[tuple[Any, list[str]]],
        dates: dict,
        texts: dict,
        warnings: Sequence[str] = (),
    ) -> Features:
        codes = np.empty((numbers.shape[0], len(categories)), np.int32)
        unseen = {}
        for position, (column_codes, strangers) in enumerate(categories):
            codes[:, position] = column_codes
            if strangers:
                unseen[self.coded[position].name] = strangers
        return Features(
            numbers,
            codes,
            self._number_names,
            self.coded,
            unseen,
            self._matrix_widths,
            dates,
            texts,
            warnings,
        )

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
        if self._only_matrix:
            spare = [name for name in given if name not in self.table_names]
            if len(spare) != len(self._number_names):
                raise alignment.wrong_length("Each row", len(spare), self._matrices)
            return {self._used[0]: alignment.join_columns(table, spare)}
        raise alignment.missing_columns([name for name in self._used if name not in found], "The data")

    @cached_property
    def json_notation(self) -> Notation:
        """For text among typed values."""
        return replace(self.notation, decimal=self.notation.decimal or ".")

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
    def _matrix_widths(self) -> list[int]:
        return [column.width for column in self.numbers if isinstance(column, MatrixColumn)]

    @cached_property
    def _only_matrix(self) -> bool:
        return len(self._used) == 1 and self._used[0] in self._matrices

    @cached_property
    def _number_names(self) -> list[str]:
        return [name for column in self.numbers for name in column.feature_names()]

    @cached_property
    def _positions(self) -> tuple[Sequence[int], dict[str, int]]:
        """Where the numbers and the other columns stand in an array row."""
        starts = dict(zip(self._widths, np.cumsum([0, *self._widths.values()]).tolist(), strict=False))
        numbers = [starts[column.name] + step for column in self.numbers for step in range(column.width)]
        number_names = {column.name for column in self.numbers}
        return numbers, {name: starts[name] for name in self._used if name not in number_names}
