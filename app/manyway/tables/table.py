"""Named columns as they were read, before any type is imposed on them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from manyway.errors import InvalidInput, TooLarge
from manyway.matrix import Matrix
from manyway.settings import Limits
from manyway.tables.notation import Notation

# (n_rows,) cells, or an (n_rows, width) matrix, dense or CSR.
Column: TypeAlias = pa.ChunkedArray | Matrix

_USUAL_NOTATION = Notation()


@dataclass(frozen=True, eq=False)
class Table:
    columns: dict[str, Column]
    warnings: tuple[str, ...] = ()
    default_target: str | None = None
    notation: Notation = _USUAL_NOTATION
    typed: bool = True  # whether the format tells the text "1" from the number 1
    first_row: int = 0  # how many rows of the file come before these; messages add it to row numbers
    decimal_assumed: bool = True  # the decimal mark is a default: no option or cell decided it
    categories: frozenset[str] = frozenset()  # the columns that the file declares to be categories
    index: frozenset[str] = frozenset()  # those that it declares to be a data frame's index

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def n_rows(self) -> int:
        first = next(iter(self.columns.values()))
        return first.shape[0] if is_matrix(first) else len(first)

    @property
    def unnamed(self) -> bool:
        """Whether the columns are known by position only."""
        names = [name for name in self.columns if name != self.default_target]
        return names == position_names(len(names))

    def cells(self, name: str) -> pa.ChunkedArray:
        """A column with one cell per row."""
        if name not in self.columns:
            raise unknown_column(name, self.names)
        if is_matrix(self.columns[name]):
            raise InvalidInput("matrix_column", f"Column {name!r} is a matrix; one value per row is needed.")
        return self.columns[name]

    def take(self, indices: np.ndarray) -> "Table":
        return self._map(lambda column: column[indices] if is_matrix(column) else column.take(indices))

    def slice(self, start: int, stop: int) -> "Table":
        return replace(self._map(lambda column: column[start:stop]), first_row=self.first_row + start)

    def _map(self, change: Callable[[Any], Column]) -> "Table":
        return replace(self, columns={name: change(column) for name, column in self.columns.items()})


def is_matrix(column: Column) -> bool:
    return not isinstance(column, pa.ChunkedArray)


def check_shape(n_rows: int, n_columns: int, limits: Limits) -> None:
    if n_columns > limits.max_columns:
        raise TooLarge(
            "too_many_columns",
            f"The table has {n_columns:,} columns, and MANYWAY_MAX_COLUMNS is {limits.max_columns:,}; "
            "send fewer, or a matrix in an npz.",
        )
    if n_rows > limits.max_rows:
        raise TooLarge(
            "too_many_rows",
            f"The table has {n_rows:,} rows, and MANYWAY_MAX_ROWS is {limits.max_rows:,}; send fewer.",
        )


def position_names(count: int) -> list[str]:
    return [f"column_{position}" for position in range(1, count + 1)]


def listed(values: Iterable[object], most: int = 5) -> str:
    """A short list for a message."""
    shown = [repr(value[:60] if isinstance(value, str) else value) for value in values]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def unknown_column(name: str, names: Sequence[str]) -> InvalidInput:
    close = get_close_matches(name[:100], names, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"the columns are {listed(names, 20)}."
    return InvalidInput("unknown_column", f"There is no column {name!r}; {hint}")
