"""Putting numbers on the scale that suits them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from manyway.matrix import Matrix, row_blocks, squared_norms
from manyway.stored import FLOATS, require, require_array
from manyway.tables.encode.compression import Compressor, fit_compressor
from manyway.tables.encode.moments import Moments
from manyway.tables.encode.text import document_frequencies, inverse_frequencies, with_unit_rows

if TYPE_CHECKING:
    from manyway.onnx_graph import Tensor

# Features are clipped to these sizes, which leaves room to multiply them in float32.
# They are part of the model file's meaning, so a change needs a new version.
LARGEST_SCALED = 1e15
LARGEST_UNSCALED = 1e30
# Shares of the joint range of some columns. The last is below one step of an 8-bit pixel.
_NEARLY_ALL, _LITTLE, _NEXT_TO_NOTHING = 0.9, 0.1, 1e-3
# Enough columns to tell whether most are skewed, within about 6%.
_POLLED_COLUMNS = 64

_TREATMENTS = {
    "standard": "divided by its standard deviation",
    "global": "divided by one scale shared with the other numbers",
    "unit_norm": "scaled with the other numbers to rows of unit length",
    "tf_idf": "weighted as counts by sublinear tf-idf, in rows of unit length",
    "none": "not scaled",
}


@dataclass(frozen=True, eq=False)
class Scaler:
    """For a run of number columns that are scaled together.

    A feature is (value − offset) / scale, where the value of a skewed column is its compressed one.
    """

    method: str  # a `preprocess.scale` other than `auto`, or `tf_idf`
    start: int  # the position of its first number
    offsets: np.ndarray
    scales: np.ndarray
    fills: np.ndarray  # what a missing number becomes, after any compression
    means: np.ndarray  # of the features; zeros if they are sparse
    is_sparse: bool
    dtype: str
    compressor: Compressor | None = None  # only with `standard`, on dense numbers

    @cached_property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.fills))

    @property
    def treatment(self) -> str:
        centred = self.method in ("standard", "global") and not self.is_sparse
        return "centred and " * centred + _TREATMENTS[self.method]

    def leaves_alone(self, numbers: Matrix) -> bool:
        """Whether the numbers are their own features, as machines take them."""
        if self.method != "none" or not isinstance(numbers, np.ndarray) or numbers.dtype != self.dtype:
            return False
        return numbers.flags.c_contiguous and self._is_tame(numbers)

    def scale_dense(self, block: np.ndarray) -> np.ndarray:
        whole = block.dtype.kind != "f"
        if self.method == "none" and whole:
            return block
        factors, reach, _ = self._limits
        values = block.astype(np.float64)
        if self.compressor:
            self.compressor.compress(values)
        if not whole and not self._is_tame(block):
            np.copyto(values, self.fills, where=np.isnan(values))
            np.minimum(values, self.offsets + reach, out=values)
            np.maximum(values, self.offsets - reach, out=values)
        if self.method == "unit_norm":
            values /= _nonzero(np.sqrt(squared_norms(values)))[:, None]
        elif self.method != "none":
            values -= self.offsets
            values *= factors
        return values

    def scale_sparse(self, numbers: sparse.csr_array) -> sparse.csr_array:
        factors, reach, _ = self._limits
        positions, values = numbers.indices, numbers.data.astype(np.float64)
        if not self._is_tame(values[None]):
            values = np.where(np.isnan(values), self.fills[positions], values)
            values = np.clip(values, -reach[positions], reach[positions])
        if self.method == "tf_idf":
            np.copyto(values, 1 + np.log(np.maximum(values, 1)), where=values > 1)
        scaled = sparse.csr_array((values * factors[positions], positions, numbers.indptr), numbers.shape)
        return with_unit_rows(scaled) if self.method in ("unit_norm", "tf_idf") else scaled

    def to_onnx(self, numbers: "Tensor") -> "Tensor":
        values = self.compressor.to_onnx(numbers, len(self.fills)) if self.compressor else numbers
        values = numbers.apply("IsNaN").where(self.fills, values)
        if self.method in ("standard", "global"):
            return ((values - self.offsets) * (1 / self.scales)).clip(-LARGEST_SCALED, LARGEST_SCALED)
        values = values.clip(-LARGEST_UNSCALED, LARGEST_UNSCALED)
        if self.method == "none":
            return values
        if self.method == "tf_idf":
            values = (values.apply("Min", 1) + values.apply("Max", 1).apply("Log")) * (1 / self.scales)
        lengths = (values * values).sum().apply("Sqrt")
        return values / lengths.apply("Greater", 0).where(lengths, 1)

    def check(self) -> None:
        for array in (self.fills, self.offsets, self.scales, self.means):
            require_array(array, (self.fills.size,), "a scaler")
        require((self.scales > 0).all() and self.method in _TREATMENTS and self.dtype in FLOATS, "a scaler")
        if self.compressor:
            require(self.method == "standard" and not self.is_sparse, "a scaler")
            self.compressor.check(len(self.fills))

    def _is_tame(self, values: np.ndarray) -> bool:
        """Whether there is no gap and no value to clip. A sum of squares shows both in one pass."""
        # BLAS is quicker, but for a large block it wakes its threads, which stall on a busy machine.
        squares = np.vdot(values, values) if values.size < 10_000 else np.einsum("ij,ij->", values, values)
        return float(squares) < self._limits[2]

    @cached_property
    def _limits(self) -> tuple[np.ndarray, np.ndarray, float]:
        """1 / scales; how far a value may lie from its offset; a sum of squares that proves it."""
        reach = self.scales * (LARGEST_SCALED if self.method in ("standard", "global") else LARGEST_UNSCALED)
        safe = max(0.0, (reach - np.abs(self.offsets)).min(initial=LARGEST_UNSCALED))
        return 1 / self.scales, reach, float(safe) ** 2


def fit_scaler(numbers: Matrix, moments: Moments, method: str, weights: np.ndarray, start: int) -> Scaler:
    is_sparse, zeros = sparse.issparse(numbers), np.zeros(numbers.shape[1])
    compressor = None
    if method == "auto":
        method, compressor = _choose_method(numbers, moments, weights)
    if compressor:
        moments = compressor.moments(numbers, weights, moments)
    if method == "tf_idf":
        scales = 1 / inverse_frequencies(document_frequencies(numbers, weights), weights)
    else:
        scales = _scales(method, moments.deviations)
    scaler = Scaler(
        method=method,
        start=start,
        offsets=moments.means if method in ("standard", "global") and not is_sparse else zeros,
        scales=scales,
        fills=moments.means,
        means=moments.means if method == "none" and not is_sparse else zeros,
        is_sparse=is_sparse,
        dtype="float64" if method == "none" and _needs_float64(numbers, moments) else "float32",
        compressor=compressor,
    )
    if method != "unit_norm" or is_sparse:
        return scaler
    totals = sum(weights[rows] @ scaler.scale_dense(numbers[rows]) for rows in row_blocks(*numbers.shape))
    return replace(scaler, means=totals / weights.sum())


def _choose_method(numbers: Matrix, moments: Moments, weights: np.ndarray) -> tuple[str, Compressor | None]:
    if not isinstance(numbers, np.ndarray):
        values = numbers.data
        return "tf_idf" if ((values >= 0) & (values == np.floor(values))).all() else "unit_norm", None
    varying = np.flatnonzero(moments.deviations > 0)
    lows, highs = np.fmin.reduce(numbers).astype(np.float64), np.fmax.reduce(numbers).astype(np.float64)
    if _share_a_range(numbers, varying, lows[varying], highs[varying]):
        # A code such as -999 in most columns gives them one range too, but one that their values do not fill.
        polled = np.sort(np.random.default_rng(0).permutation(varying)[:_POLLED_COLUMNS])
        skewed = fit_compressor(numbers, weights, polled, lows, highs)
        if skewed is None or 2 * len(skewed.positions) < len(polled):
            return "global", None
    return "standard", fit_compressor(numbers, weights, varying, lows, highs)


def _share_a_range(numbers: np.ndarray, varying: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> bool:
    """Whether the columns are in one unit, as pixels or ratings are.

    Scaling those one by one would blow up the noise in columns that are nearly always blank. The sign is
    that the typical column spans nearly all of the joint range, and that only such blank ones span little.
    """
    if len(varying) < 2:
        return False
    spans = (highs - lows) / (highs.max() - lows.min())
    if np.median(spans) < _NEARLY_ALL or spans.min() < _NEXT_TO_NOTHING:
        return False
    # Free measurements can agree in range by chance, but only bounded ones meet at the very same end.
    if max(np.count_nonzero(lows == lows.min()), np.count_nonzero(highs == highs.max())) < 2:
        return False
    # Any other narrow column is in another unit, and one scale would flatten it.
    return bool(((numbers[:, varying[spans < _LITTLE]] == lows.min()).mean(axis=0) > 0.5).all())


def _scales(method: str, deviations: np.ndarray) -> np.ndarray:
    if method == "standard":
        return _nonzero(deviations)
    if method == "global" and deviations.any():
        return np.full_like(deviations, np.sqrt(np.mean(deviations[deviations > 0] ** 2)))
    return np.ones_like(deviations)


def _needs_float64(numbers: Matrix, moments: Moments) -> bool:
    """Whether float32 would round away a column's spread, or could not hold its square."""
    varying = moments.deviations > 0
    deviations, sizes = moments.deviations[varying], np.abs(moments.means[varying])
    at_risk = (sizes > 1e4 * deviations) | (deviations < 1e-18) | (deviations > 1e15)
    return bool(at_risk.any()) and not np.can_cast(numbers.dtype, np.float32)


def _nonzero(divisors: np.ndarray) -> np.ndarray:
    return np.where(divisors > 0, divisors, 1.0)
