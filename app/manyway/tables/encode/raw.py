"""Encoders that leave values as they are, for trees. A gap is NaN."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from manyway.matrix import dense
from manyway.stored import require, require_array
from manyway.tables.encode.dates import FIRST_MONDAY, DateEncoder
from manyway.tables.encode.numbers import DENSE_SHARE, NumberEncoder
from manyway.tables.encode.one_hot import FEW_LEVELS, FEWEST_ROWS, CategoryEncoder
from manyway.tables.schema.dates import DAY
from manyway.tables.schema.features import Features
from manyway.tables.schema.schema import Schema

if TYPE_CHECKING:
    from manyway.onnx_graph import Graph, Tensor

MOST_LEVELS = 255  # with one more value for all others, they fit a byte
_DATE_PARTS = ("", " weekday", " day of month", " day of year", " time of day")


@dataclass(frozen=True, eq=False)
class RawNumbers(NumberEncoder):
    is_sparse: bool

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def needs_sparse(self) -> bool:
        return self.is_sparse

    @property
    def column_of_feature(self) -> np.ndarray:
        return np.arange(self.width)

    def feature_names(self) -> list[str]:
        return list(self.names)

    def treatments(self, schema: Schema) -> dict[str, str]:
        return {column.name: "Read as numbers, which trees split as they are." for column in schema.numbers}

    def fill(self, features: Features, out: np.ndarray) -> None:
        out[:] = dense(features.numbers)

    def sparse_blocks(self, features: Features, dtype: str) -> Iterable[sparse.csr_array]:
        return [sparse.csr_array(features.numbers, dtype=dtype)]

    def unchanged(self, features: Features) -> np.ndarray | None:
        numbers = features.numbers
        if not isinstance(numbers, np.ndarray):
            return None
        return numbers.astype(np.result_type(numbers, np.float32), copy=False)

    def to_onnx(self, graph: "Graph", schema: Schema) -> "Tensor":
        return self._onnx_inputs(graph, schema)


def fit_raw_numbers(features: Features) -> RawNumbers:
    numbers = features.numbers
    is_sparse = not isinstance(numbers, np.ndarray) and numbers.nnz < DENSE_SHARE * np.prod(numbers.shape)
    return RawNumbers(tuple(features.number_names), bool(is_sparse))


@dataclass(frozen=True, eq=False)
class LevelNumbers(CategoryEncoder):
    """Each column's levels numbered from 0. Rare and unseen levels are gaps."""

    names: tuple[str, ...]
    slots: tuple[
        np.ndarray, ...
    ]  # per column, (n_levels + 1,): the number of each code from UNSEEN up, or −1

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def is_categorical(self) -> bool:
        return True

    @property
    def column_of_feature(self) -> np.ndarray:
        return np.arange(self.width)

    def feature_names(self) -> list[str]:
        return list(self.names)

    def treatments(self, schema: Schema) -> dict[str, str]:
        return {
            name: f"Read as a category: trees split its {slots.max() + 1:,} common levels into sets."
            for name, slots in zip(self.names, self.slots, strict=True)
        }

    def fill(self, features: Features, out: np.ndarray) -> None:
        numbers, starts = self._numbers
        out[:] = numbers[features.codes + starts]

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require(len(self.slots) == len(self.names), "the categories")
        for slots, column in zip(self.slots, schema.coded, strict=True):
            require_array(slots, (len(column.levels) + 1,), "the categories", "i")

    def to_onnx(self, graph: "Graph", schema: Schema) -> "Tensor":
        columns = zip(schema.coded, self.slots, strict=True)
        numbers = graph.join(
            [self._onnx_slots(graph, schema, column, slots) for column, slots in columns]
        ).cast()
        return numbers.apply("Less", 0).where(np.nan, numbers)

    @cached_property
    def _numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """One look-up table for all columns, and where each column has code 0."""
        slots = np.concatenate(self.slots)
        return np.where(slots < 0, np.nan, slots), np.cumsum([1, *map(len, self.slots[:-1])])


def fit_level_numbers(features: Features) -> LevelNumbers:
    all_slots = []
    for column, codes in zip(features.categories, features.codes.T, strict=True):
        counts = np.bincount(codes + 1, minlength=len(column.levels) + 1)
        commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
        own = commonest[counts[commonest] >= (FEWEST_ROWS if np.count_nonzero(counts) > FEW_LEVELS else 1)]
        slots = np.full(len(counts), -1, np.int16)
        slots[own] = np.arange(len(own))
        all_slots.append(slots)
    return LevelNumbers(tuple(column.name for column in features.categories), tuple(all_slots))


@dataclass(frozen=True, eq=False)
class DateParts(DateEncoder):
    """Days since 1970, and the date's place in its week, month, year and day."""

    has_time: bool

    @property
    def width(self) -> int:
        return len(_DATE_PARTS) - (not self.has_time)

    def feature_names(self) -> list[str]:
        return [self.name + part for part in _DATE_PARTS[: self.width]]

    def treatments(self, schema: Schema) -> dict[str, str]:
        time = ", time of day" if self.has_time else ""
        return {self.name: f"Read as a date: the date itself{time}, weekday, and day of month and of year."}

    def fill(self, features: Features, out: np.ndarray) -> None:
        seconds = features.dates[self.name]
        gaps = np.isnan(seconds)
        whole_days, time = np.divmod(np.where(gaps, 0, seconds), DAY)
        days = whole_days.astype("datetime64[D]")
        in_month, in_year = (days - days.astype(f"datetime64[{unit}]") for unit in "MY")
        parts = (
            whole_days + self.has_time * time / DAY,
            (whole_days - FIRST_MONDAY) % 7,
            in_month,
            in_year,
            time,
        )
        for position, part in enumerate(parts[: self.width]):
            out[:, position] = part.astype(np.float64)
        out[gaps] = np.nan


def fit_date_parts(name: str, seconds: np.ndarray) -> DateParts:
    return DateParts(name, has_time=bool((seconds % DAY > 0).any()))
