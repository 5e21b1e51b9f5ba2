"""Drawing in the far values of skewed columns, which would otherwise flatten the rest."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from manyway.matrix import row_blocks
from manyway.stored import require, require_array, within
from manyway.tables.encode.moments import Moments, column_moments

if TYPE_CHECKING:
    from manyway.onnx_graph import Tensor

# A column is skewed if a value lies more spreads than this from its median. Real tables score alike
# from 4 to 8 (docs/preprocessing.md), and 8 is the least likely to catch a small Gaussian sample.
FAR = 8.0
# 1 / the normal distribution's upper quartile, which makes a Gaussian column's spread its deviation.
SPREAD_PER_MEDIAN_DEVIATION = 1.4826
# No value lies more spreads out than this, so that its square is finite.
FARTHEST = 1e100
# The median of this many rows errs by about 0.02 and 0.06 spreads. Wide matrices take the fewer.
_MOST_ROWS, _FEWEST_ROWS = 4096, 512
_SAMPLED_CELLS = 1 << 20  # sorted in some tens of milliseconds
_COPIED_CELLS = 1 << 22  # 32 MB in float64


@dataclass(frozen=True)
class Compression:
    """A value x of the feature stands as arcsinh((min(max(x, low), high) − median) / spread)."""

    feature: int
    median: float
    spread: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Compressor:
    """The `Compression` of each skewed column among some numbers."""

    positions: np.ndarray  # ascending
    medians: np.ndarray
    spreads: np.ndarray
    lows: np.ndarray
    highs: np.ndarray

    def compress(self, values: np.ndarray) -> None:
        """In place, in float64. Gaps stay."""
        values[:, self.positions] = self._compressed(values.take(self.positions, axis=1))

    def describe(self, start: int) -> list[Compression]:
        fields = (self.positions + start, self.medians, self.spreads, self.lows, self.highs)
        return [Compression(*each) for each in zip(*(field.tolist() for field in fields), strict=True)]

    def moments(self, numbers: np.ndarray, weights: np.ndarray, before: Moments) -> Moments:
        """Of all the columns, once the skewed ones are compressed."""
        means, deviations = before.means.copy(), before.deviations.copy()
        for some in row_blocks(len(self.positions), len(numbers), _COPIED_CELLS):
            columns = self.positions[some]
            values = numbers.take(columns, axis=1).astype(np.float64, copy=False)
            after = column_moments(self._compressed(values, some), weights)
            means[columns], deviations[columns] = after.means, after.deviations
        return Moments(means, deviations, before.gap_shares)

    def to_onnx(self, numbers: "Tensor", width: int) -> "Tensor":
        """What a gap becomes is up to the runtime."""
        held = numbers.take(self.positions, axis=1).clip(self.lows, self.highs)
        distances = (held - self.medians) / self.spreads
        # onnxruntime has no Asinh for doubles.
        sizes = (distances.apply("Abs") + (distances * distances + 1).apply("Sqrt")).apply("Log")
        order = np.arange(width)
        order[self.positions] = width + np.arange(len(self.positions))
        return numbers.graph.join([numbers, sizes * distances.apply("Sign")]).take(order, axis=1)

    def check(self, width: int) -> None:
        part = "the compressed columns"
        require_array(self.positions, (None,), part, "i")
        require(within(self.positions, 0, width - 1) and (np.diff(self.positions) > 0).all(), part)
        for array in (self.medians, self.spreads, self.lows, self.highs):
            require_array(array, self.positions.shape, part)
        require(((self.lows <= self.medians) & (self.medians <= self.highs) & (self.spreads > 0)).all(), part)
        with np.errstate(over="ignore", invalid="ignore"):
            require(((self.highs - self.lows) / self.spreads <= 4 * FARTHEST).all(), part)

    def _compressed(self, values: np.ndarray, some: slice = slice(None)) -> np.ndarray:
        np.maximum(values, self.lows[some], out=values)
        np.minimum(values, self.highs[some], out=values)
        values -= self.medians[some]
        values /= self.spreads[some]
        return np.arcsinh(values, out=values)


def fit_compressor(
    numbers: np.ndarray, weights: np.ndarray, columns: np.ndarray, lows: np.ndarray, highs: np.ndarray
) -> Compressor | None:
    """For those of `columns` that are skewed, if any. `lows` and `highs` are of all columns."""
    if not len(columns):
        return None
    rows, counts = _sample(weights, min(max(_SAMPLED_CELLS // len(columns), _FEWEST_ROWS), _MOST_ROWS))
    medians, spreads = np.empty((2, len(columns)))
    for some in row_blocks(len(columns), len(rows)):
        values = numbers[np.ix_(rows, columns[some])].T.astype(np.float64, order="C")
        medians[some] = _medians(values, counts)
        distances = np.abs(values - medians[some, None])
        distances[distances == 0] = np.nan  # or a mostly-zero column would have no spread
        spreads[some] = SPREAD_PER_MEDIAN_DEVIATION * _medians(distances, counts)
    lows, highs = lows[columns], highs[columns]
    farthest = np.maximum(highs - medians, medians - lows)
    spreads = np.maximum(spreads, farthest / FARTHEST)
    if not (skewed := farthest > FAR * spreads).any():
        return None
    return Compressor(columns[skewed], medians[skewed], spreads[skewed], lows[skewed], highs[skewed])


def _sample(weights: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Rows, and their weights unless those are all alike."""
    if len(weights) <= size:
        return np.arange(len(weights)), None if (weights == weights[0]).all() else weights
    # One draw from each equal share of the weight. Even steps could fall in with a period of the rows.
    shares = (np.arange(size) + np.random.default_rng(0).random(size)) / size
    totals = np.cumsum(weights)
    return np.searchsorted(totals, shares * totals[-1]), None


def _medians(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Of each row, without its gaps; NaN if it has nothing else.

    It is the lower of two middle values, so a two-valued column has only one distance from it.
    """
    each, present = np.arange(len(values)), ~np.isnan(values)
    if weights is None:
        return np.sort(values)[each, (present.sum(axis=1) - 1) // 2]
    order = np.argsort(values)
    totals = np.cumsum(np.take_along_axis(present * weights, order, axis=1), axis=1)
    # The slack keeps rounding from choosing between two middle values.
    return values[each, order[each, (totals >= totals[:, -1:] * (0.5 - 1e-12)).argmax(axis=1)]]
