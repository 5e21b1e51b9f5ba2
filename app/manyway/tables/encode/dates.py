"""The features of a date column: its trend, and its place in the year, the week and the day."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from manyway.errors import not_exportable
from manyway.stored import require, require_array
from manyway.tables.encode.encoder import Encoder
from manyway.tables.schema.dates import DAY
from manyway.tables.schema.features import Features
from manyway.tables.schema.schema import Schema

if TYPE_CHECKING:
    from manyway.onnx_graph import Graph, Tensor

DAYS_IN_YEAR = 365.2425  # the Gregorian mean
FIRST_MONDAY = 4  # 5 January 1970


@dataclass(frozen=True, eq=False)
class DateEncoder(Encoder):
    name: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name,)

    def cells(self, features: Features) -> list[Any]:
        seconds = features.dates[self.name][0]
        if math.isnan(seconds):
            return [None]
        instant = np.datetime64(int(seconds), "s")
        return [f"{instant}Z" if seconds % DAY else str(instant.astype("datetime64[D]"))]

    def check(self, schema: Schema) -> None:
        require(any(column.name == self.name for column in schema.dates), "the encoders")

    def to_onnx(self, graph: "Graph", schema: Schema) -> "Tensor":
        raise not_exportable(
            f"Column {self.name!r} is a date column, which ONNX export does not cover",
            "train with it in `preprocess.ignore`",
        )


@dataclass(frozen=True, eq=False)
class DateWaves(DateEncoder):
    """The trend is (days since 1970 − offset) / scale, held within the days seen in training."""

    first_day: float
    last_day: float
    offset: float
    scale: float
    has_time: bool
    has_gaps: bool
    means: np.ndarray  # of the features; they stand in for a missing date

    @property
    def width(self) -> int:
        return len(self.means)

    def treatments(self, schema: Schema) -> dict[str, str]:
        parts = "trend, season, weekday and time of day" if self.has_time else "trend, season and weekday"
        return {self.name: f"Read as a date: {parts}." + (" A gap is marked." if self.has_gaps else "")}

    def feature_names(self) -> list[str]:
        cycles = ["season", "weekday", *["time of day"] * self.has_time]
        waves = [f"{cycle} {wave}" for wave in ("sine", "cosine") for cycle in cycles]
        parts = ["trend", "is at a weekend", *waves, *["is missing"] * self.has_gaps]
        return [f"{self.name} {part}" for part in parts]

    def fill(self, features: Features, out: np.ndarray) -> None:
        seconds = features.dates[self.name]
        gaps = np.isnan(seconds)
        known = self._of_known(np.where(gaps, 0, seconds))
        known[gaps] = self.means[: known.shape[1]]
        out[:] = np.column_stack([known, gaps]) if self.has_gaps else known

    @property
    def baseline(self) -> np.ndarray:
        return self.means

    @property
    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        offsets, scales = super().scaling
        offsets[0], scales[0] = self.offset, self.scale
        return offsets, scales

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require_array(self.means, (len(self.feature_names()),), "the dates")
        require(self.scale > 0, "the dates")

    def _of_known(self, seconds: np.ndarray) -> np.ndarray:
        whole_days = seconds // DAY
        days = seconds / DAY if self.has_time else whole_days
        weekday = (whole_days - FIRST_MONDAY) % 7
        turns = [whole_days / DAYS_IN_YEAR, weekday / 7, *[days - whole_days] * self.has_time]
        angles = 2 * np.pi * np.array(turns)
        trend = (days.clip(self.first_day, self.last_day) - self.offset) / self.scale
        return np.vstack([trend, weekday >= 5, np.sin(angles), np.cos(angles)]).T


def fit_date_waves(name: str, seconds: np.ndarray, weights: np.ndarray) -> DateWaves:
    gaps = np.isnan(seconds)
    known, known_weights = (np.zeros(1), np.ones(1)) if gaps.all() else (seconds[~gaps], weights[~gaps])
    days = known / DAY
    offset = np.average(days, weights=known_weights)
    deviation = np.sqrt(np.average((days - offset) ** 2, weights=known_weights))
    encoder = DateWaves(
        name=name,
        first_day=days.min(),
        last_day=days.max(),
        offset=offset,
        scale=deviation if np.ptp(known) else 1.0,
        has_time=bool((known % DAY).any()),
        has_gaps=bool(gaps.any()),
        means=np.empty(0),
    )
    means = np.average(encoder._of_known(known), axis=0, weights=known_weights)
    return replace(encoder, means=np.append(means, [np.average(gaps, weights=weights)] * encoder.has_gaps))
