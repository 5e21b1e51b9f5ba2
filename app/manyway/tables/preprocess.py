"""From parsed cells to the matrix that machines see: scaled numbers, gap indicators, one-hot categories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from manyway.engine.machines import Matrix
from manyway.errors import InvalidInput
from manyway.spec import Scale
from manyway.tables.features import Features, row_blocks
from manyway.tables.moments import Moments, column_moments
from manyway.tables.one_hot import OneHot, fit_one_hot
from manyway.tables.table import listed

# Features are clipped to these sizes, which leaves room to multiply them in float32.
LARGEST_SCALED = 1e15
LARGEST_UNSCALED = 1e30
WIDEST_DENSE_ONE_HOT = 500


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """A feature is (value − offset) / scale."""

    scale: Scale
    offsets: np.ndarray  # (n_features,)
    scales: np.ndarray  # (n_features,)
    number_names: tuple[str, ...]
    fills: np.ndarray  # (n_numbers,): what a missing number becomes
    indicated: np.ndarray  # positions of the numbers whose gaps get a feature
    one_hots: tuple[OneHot, ...]
    is_sparse: bool
    dtype: str

    def transform(self, features: Features) -> Matrix:
        if self.is_sparse:
            return self._transform_sparse(features)
        n_numbers = len(self.fills)
        first_level = n_numbers + len(self.indicated)
        matrix = np.zeros((features.n_rows, len(self.offsets)), self.dtype)
        for rows in row_blocks(features.n_rows, n_numbers):
            block = _dense(features.numbers[rows])
            matrix[rows, :n_numbers] = self._scale_dense(block)
            if first_level > n_numbers:
                matrix[rows, n_numbers:first_level] = np.isnan(block[:, self.indicated])
        if self.one_hots:
            hot_rows, hot_features = self._hot_cells(features)
            matrix[:, first_level:][hot_rows, hot_features] = 1
        return matrix

    def notes(self, features: Features) -> list[str]:
        return [
            f"Column {name!r} has categories not seen in training: {listed(values, 3)}."
            for name, values in features.unseen.items()
        ]

    def feature_names(self) -> list[str]:
        gaps = [f"{self.number_names[position]} is missing" for position in self.indicated]
        return [*self.number_names, *gaps, *(name for one_hot in self.one_hots for name in one_hot.names)]

    def _scale_dense(self, block: np.ndarray) -> np.ndarray:
        if self.scale == "none" and block.dtype.kind != "f":
            return block
        offsets, factors, reach, safe_square = self._number_scaling
        values = block.astype(np.float64)
        # One product finds gaps and huge values alike, and most blocks have neither.
        # Not through BLAS, whose threads stall on a busy machine when woken for every block.
        if not np.einsum("ij,ij->", values, values) < safe_square:
            np.copyto(values, self.fills, where=np.isnan(values))
            np.minimum(values, offsets + reach, out=values)
            np.maximum(values, offsets - reach, out=values)
        if self.scale == "unit_norm":
            values /= _nonzero(np.sqrt(np.einsum("ij,ij->i", values, values)))[:, None]
        elif self.scale != "none":
            values -= offsets
            values *= factors
        return values

    def _scale_sparse(self, numbers: sparse.csr_array) -> sparse.csr_array:
        _, factors, reach, _ = self._number_scaling
        positions = numbers.indices
        values = np.where(np.isnan(numbers.data), self.fills[positions], numbers.data)
        values = np.clip(values, -reach[positions], reach[positions]) * factors[positions]
        scaled = sparse.csr_array((values, positions, numbers.indptr), numbers.shape)
        if self.scale == "unit_norm":
            scaled.data /= np.repeat(_nonzero(np.sqrt(scaled.power(2).sum(axis=1))), np.diff(scaled.indptr))
        return scaled

    def _transform_sparse(self, features: Features) -> sparse.csr_array:
        numbers = features.numbers
        if self.offsets.any():
            blocks = [sparse.csr_array(self._scale_dense(_dense(numbers)))]
        else:
            blocks = [self._scale_sparse(sparse.csr_array(numbers))]
        if len(self.indicated):
            blocks.append(sparse.csr_array(np.isnan(_dense(numbers[:, self.indicated]))))
        if self.one_hots:
            cells = self._hot_cells(features)
            shape = (features.n_rows, len(self.offsets) - len(self.fills) - len(self.indicated))
            blocks.append(sparse.csr_array((np.ones(len(cells[0])), cells), shape))
        return sparse.hstack(blocks, format="csr", dtype=self.dtype)

    def _hot_cells(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        slots, starts = self._slots
        hot = slots[features.codes + starts]
        known = hot >= 0
        return known.nonzero()[0], hot[known]

    @cached_property
    def _slots(self) -> tuple[np.ndarray, np.ndarray]:
        """One look-up table from codes to features for all category columns, and where each has code 0."""
        tables, starts, first_feature, first_slot = [], [], 0, 0
        for one_hot in self.one_hots:
            tables.append(np.where(one_hot.slots < 0, -1, one_hot.slots + first_feature))
            starts.append(first_slot + 1)
            first_feature += len(one_hot.names)
            first_slot += len(one_hot.slots)
        return np.concatenate(tables), np.array(starts)

    @cached_property
    def _number_scaling(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """Offsets, factors, how far values may lie from the offsets, and a square sure to be within that."""
        offsets, scales = self.offsets[: len(self.fills)], self.scales[: len(self.fills)]
        reach = scales * (LARGEST_UNSCALED if self.scale in ("none", "unit_norm") else LARGEST_SCALED)
        safe = max(0.0, (reach - np.abs(offsets)).min(initial=LARGEST_UNSCALED))
        return offsets, 1 / scales, reach, safe**2


def fit_preprocessor(features: Features, scale: Scale, weights: np.ndarray) -> Preprocessor:
    """Learn from these rows alone. A row of weight 3 counts as three rows, and one of weight 0 as none."""
    if not weights.all():
        features, weights = features.take(np.flatnonzero(weights)), weights[weights > 0]
    numbers = features.numbers
    moments = column_moments(numbers, weights)
    _check_size(features, moments)
    scale = _choose_scale(numbers, moments) if scale == "auto" else scale
    centred = scale in ("standard", "global") and not sparse.issparse(numbers)
    indicated = np.flatnonzero(moments.has_gaps)
    one_hots = tuple(
        fit_one_hot(column, codes, weights)
        for column, codes in zip(features.categories, features.codes.T, strict=True)
    )
    n_levels = sum(len(one_hot.names) for one_hot in one_hots)
    n_flags = len(indicated) + n_levels
    mostly_zeros = n_levels > max(WIDEST_DENSE_ONE_HOT, 10 * (numbers.shape[1] + len(one_hots)))
    return Preprocessor(
        scale=scale,
        offsets=np.concatenate([moments.means if centred else np.zeros(numbers.shape[1]), np.zeros(n_flags)]),
        scales=np.concatenate([_number_scales(scale, moments.deviations), np.ones(n_flags)]),
        number_names=tuple(features.number_names),
        fills=moments.means,
        indicated=indicated,
        one_hots=one_hots,
        is_sparse=sparse.issparse(numbers) or mostly_zeros,
        dtype="float64" if scale == "none" and _needs_float64(numbers, moments) else "float32",
    )


def _check_size(features: Features, moments: Moments) -> None:
    if (huge := ~(moments.deviations + np.abs(moments.means) < 1e150)).any():
        raise InvalidInput(
            "number_too_large",
            f"Column {features.number_names[huge.argmax()]!r} holds numbers beyond 1e150; "
            "correct them, or leave the column out with `preprocess.ignore`.",
        )


def _choose_scale(numbers: Matrix, moments: Moments) -> Scale:
    """Scaling pixels one by one would blow up the noise in those that are nearly always blank."""
    if not isinstance(numbers, np.ndarray):
        return "unit_norm"
    varying = moments.deviations > 0
    if varying.sum() < 16:
        return "standard"
    lows = np.fmin.reduce(numbers)[varying].astype(np.float64)
    highs = np.fmax.reduce(numbers)[varying].astype(np.float64)
    spans = (highs - lows) / (highs.max() - lows.min())
    return "global" if np.median(spans) >= 0.9 and spans.min() >= 1e-3 else "standard"


def _number_scales(scale: Scale, deviations: np.ndarray) -> np.ndarray:
    if scale == "standard":
        return _nonzero(deviations)
    if scale == "global" and deviations.any():
        return np.full_like(deviations, np.sqrt(np.mean(deviations[deviations > 0] ** 2)))
    return np.ones_like(deviations)


def _needs_float64(numbers: Matrix, moments: Moments) -> bool:
    """Whether float32 would round away a column's spread, or could not hold its square."""
    varying = moments.deviations > 0
    deviations, sizes = moments.deviations[varying], np.abs(moments.means[varying])
    at_risk = (sizes > 1e4 * deviations) | (deviations < 1e-18) | (deviations > 1e15)
    return bool(at_risk.any()) and not np.can_cast(numbers.dtype, np.float32)


def _dense(numbers: Matrix) -> np.ndarray:
    return numbers if isinstance(numbers, np.ndarray) else numbers.toarray()


def _nonzero(divisors: np.ndarray) -> np.ndarray:
    return np.where(divisors > 0, divisors, 1.0)
