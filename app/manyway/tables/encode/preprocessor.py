"""From parsed cells to the matrix that machines see: numbers, gap indicators, categories, dates, words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from scipy import sparse

from manyway.errors import InvalidInput
from manyway.matrix import Matrix, row_blocks
from manyway.spec import Scale
from manyway.tables.encode.dates import DateEncoder, fit_date_encoder
from manyway.tables.encode.moments import Moments, column_moments
from manyway.tables.encode.one_hot import OneHot, fit_one_hot
from manyway.tables.encode.reasons import Reason, cell_values
from manyway.tables.encode.scaling import Scaler, fit_scaler
from manyway.tables.encode.text import TextEncoder, fit_text_encoder
from manyway.tables.schema.features import Features
from manyway.tables.table import listed

WIDEST_DENSE_ONE_HOT = 500
DENSE_SHARE = 0.1  # a sparse matrix as full as this holds measurements, not words


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """A feature is (value − offset) / scale. Features stand in the order of these fields."""

    scale: Scale  # posted again, it gives the same scalers
    number_names: tuple[str, ...]
    scalers: tuple[Scaler, ...]
    indicated: np.ndarray  # positions of the numbers whose gaps get a feature
    gap_shares: np.ndarray  # of those numbers
    one_hots: tuple[OneHot, ...]
    dates: tuple[DateEncoder, ...]
    texts: tuple[TextEncoder, ...]
    is_sparse: bool
    dtype: str

    def transform(self, features: Features) -> Matrix:
        """The result may be the features' own numbers, so it must not be changed."""
        if self.is_sparse:
            return self._transform_sparse(features)
        numbers, n_numbers = features.numbers, len(self.number_names)
        if self.n_features == n_numbers and self.scalers[0].leaves_alone(numbers):
            return numbers
        first_level = n_numbers + len(self.indicated)
        matrix = np.zeros((features.n_rows, self.n_features), self.dtype)
        for rows in row_blocks(features.n_rows, n_numbers):
            block = _dense(numbers[rows])
            for scaler in self.scalers:
                matrix[rows, scaler.span] = scaler.scale_dense(block[:, scaler.span])
            if first_level > n_numbers:
                matrix[rows, n_numbers:first_level] = np.isnan(block[:, self.indicated])
        if self.one_hots:
            hot_rows, hot_features = self._hot_cells(features)
            matrix[:, first_level:][hot_rows, hot_features] = 1
        for encoder in self.dates:
            matrix[:, self._spans[encoder.name]] = encoder.encode(features.dates[encoder.name])
        return matrix

    def notes(self, features: Features) -> list[str]:
        unseen = [
            f"Column {name!r} has categories not seen in training: {listed(values, 3)}."
            for name, values in features.unseen.items()
        ]
        return [*features.warnings, *unseen]

    def feature_names(self) -> list[str]:
        gaps = [f"{self.number_names[position]} is missing" for position in self.indicated]
        return [*self.number_names, *gaps, *(name for part in self._parts for name in part.feature_names())]

    def treatments(self, number_widths: Mapping[str, int]) -> dict[str, str]:
        """What is done with each column, given the widths of the number and matrix columns, in order."""
        treatments = {part.name: part.treatment for part in self._parts}
        edges = pairwise(accumulate(number_widths.values(), initial=0))
        for name, (start, stop) in zip(number_widths, edges, strict=True):
            scaler = next(scaler for scaler in self.scalers if start < scaler.span.stop)
            subject = "a number," if name == self.number_names[start] else "a matrix, each column"
            has_gaps = ((self.indicated >= start) & (self.indicated < stop)).any()
            gaps = " A gap becomes the mean and is marked." if has_gaps else ""
            treatments[name] = f"Read as {subject} {scaler.treatment}.{gaps}"
        return treatments

    @cached_property
    def n_features(self) -> int:
        return len(self.number_names) + len(self.indicated) + sum(part.width for part in self._parts)

    @cached_property
    def offsets(self) -> np.ndarray:
        return self._of_numbers_and_trends(
            [s.offsets for s in self.scalers], [d.offset for d in self.dates], 0
        )

    @cached_property
    def scales(self) -> np.ndarray:
        return self._of_numbers_and_trends([s.scales for s in self.scalers], [d.scale for d in self.dates], 1)

    @cached_property
    def baseline(self) -> np.ndarray:
        """The mean training feature; zeros for words and sparse matrices."""
        numbers = [*(scaler.means for scaler in self.scalers), self.gap_shares]
        others = [*(one_hot.means for one_hot in self.one_hots), *(date.means for date in self.dates)]
        return np.concatenate([*numbers, *others, np.zeros(sum(text.width for text in self.texts))])

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The user's columns, with each entry of a matrix as one."""
        return (*self.number_names, *(part.name for part in self._parts))

    @cached_property
    def column_of_feature(self) -> np.ndarray:
        n_numbers = len(self.number_names)
        others = np.repeat(np.arange(n_numbers, len(self.columns)), [part.width for part in self._parts])
        return np.concatenate([np.arange(n_numbers), self.indicated, others])

    def attribute(self, features: Features, positions: np.ndarray, contributions: np.ndarray) -> list[Reason]:
        """What some features of one row contribute, summed by column and, in a text, by word."""
        values = cell_values(features)
        touched, inverse = np.unique(self.column_of_feature[positions], return_inverse=True)
        totals = zip(touched.tolist(), np.bincount(inverse, contributions).tolist(), strict=True)
        reasons = [
            Reason(self.columns[at], values[at], None, total) for at, total in totals if at < len(values)
        ]
        for encoder in self.texts:
            span = self._spans[encoder.name]
            own = (positions >= span.start) & (positions < span.stop)
            by_term = dict(
                zip((positions[own] - span.start).tolist(), contributions[own].tolist(), strict=True)
            )
            by_word = encoder.credit_words(features.texts[encoder.name], by_term)
            reasons += [Reason(encoder.name, None, word, credit) for word, credit in by_word.items()]
        return reasons

    def _transform_sparse(self, features: Features) -> sparse.csr_array:
        blocks = list(self._sparse_blocks(features))
        matrix = blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")
        matrix = matrix.astype(self.dtype, copy=False)
        matrix.indices, matrix.indptr = sparse.safely_cast_index_arrays(matrix, np.int32)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()  # the indices may be the dataset's own
            matrix.sum_duplicates()
        return matrix

    def _sparse_blocks(self, features: Features) -> Iterator[sparse.csr_array]:
        for scaler in self.scalers:
            numbers = _columns(features.numbers, scaler.span)
            if scaler.is_sparse:
                yield scaler.scale_sparse(sparse.csr_array(numbers))
            else:
                yield sparse.csr_array(scaler.scale_dense(_dense(numbers)).astype(self.dtype))
        if len(self.indicated):
            yield sparse.csr_array(np.isnan(_dense(features.numbers[:, self.indicated])))
        if self.one_hots:
            cells = self._hot_cells(features)
            shape = (features.n_rows, sum(one_hot.width for one_hot in self.one_hots))
            yield sparse.csr_array((np.ones(len(cells[0]), self.dtype), cells), shape)
        for date in self.dates:
            yield sparse.csr_array(date.encode(features.dates[date.name]).astype(self.dtype))
        for text in self.texts:
            yield from text.encode(features.texts[text.name])

    def _hot_cells(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        slots, starts = self._slots
        hot = slots[features.codes + starts]
        known = hot >= 0
        return known.nonzero()[0], hot[known]

    def _of_numbers_and_trends(
        self, numbers: list[np.ndarray], trends: list[float], rest: float
    ) -> np.ndarray:
        values = np.concatenate([*numbers, np.full(self.n_features - len(self.number_names), float(rest))])
        values[[self._spans[date.name].start for date in self.dates]] = trends
        return values

    @cached_property
    def _parts(self) -> tuple[OneHot | DateEncoder | TextEncoder, ...]:
        return (*self.one_hots, *self.dates, *self.texts)

    @cached_property
    def _spans(self) -> dict[str, slice]:
        """Where the features of each category, date and text column stand."""
        first = len(self.number_names) + len(self.indicated)
        edges = pairwise(accumulate((part.width for part in self._parts), initial=first))
        return {part.name: slice(*edge) for part, edge in zip(self._parts, edges, strict=True)}

    @cached_property
    def _slots(self) -> tuple[np.ndarray, np.ndarray]:
        """One look-up table from codes to features for all category columns, and where each has code 0."""
        tables, starts, first_feature, first_slot = [], [], 0, 0
        for one_hot in self.one_hots:
            tables.append(np.where(one_hot.slots < 0, -1, one_hot.slots + first_feature))
            starts.append(first_slot + 1)
            first_feature += one_hot.width
            first_slot += len(one_hot.slots)
        return np.concatenate(tables), np.array(starts)


def fit_preprocessor(features: Features, scale: Scale, weights: np.ndarray) -> Preprocessor:
    """Learn from these rows alone. A row of weight 3 counts as three rows, and one of weight 0 as none."""
    if not weights.all():
        features, weights = features.take(np.flatnonzero(weights)), weights[weights > 0]
    scalers, gap_shares = [], np.zeros(len(features.number_names))
    for start, numbers in _scaled_together(features, scale):
        moments = column_moments(numbers, weights)
        _check_size(features, moments, start)
        scalers.append(fit_scaler(numbers, moments, scale, weights, start))
        gap_shares[scalers[-1].span] = moments.gap_shares
    one_hots = tuple(
        fit_one_hot(column, codes, weights)
        for column, codes in zip(features.categories, features.codes.T, strict=True)
    )
    n_levels = sum(one_hot.width for one_hot in one_hots)
    mostly_zeros = n_levels > max(WIDEST_DENSE_ONE_HOT, 10 * (len(gap_shares) + len(one_hots)))
    return Preprocessor(
        scale=_resolved(scale, scalers),
        number_names=tuple(features.number_names),
        scalers=tuple(scalers),
        indicated=np.flatnonzero(gap_shares),
        gap_shares=gap_shares[gap_shares > 0],
        one_hots=one_hots,
        dates=tuple(fit_date_encoder(name, seconds, weights) for name, seconds in features.dates.items()),
        texts=tuple(fit_text_encoder(name, texts, weights) for name, texts in features.texts.items()),
        is_sparse=mostly_zeros or bool(features.texts) or any(scaler.is_sparse for scaler in scalers),
        dtype="float64" if any(scaler.dtype == "float64" for scaler in scalers) else "float32",
    )


def _scaled_together(features: Features, scale: Scale) -> Iterator[tuple[int, Matrix]]:
    """All numbers as one; but `auto` judges each matrix by itself, and the plain columns by themselves."""
    matrix_edges = list(accumulate(features.matrix_widths if scale == "auto" else (), initial=0))
    for start, stop in pairwise(sorted({*matrix_edges, len(features.number_names)})):
        numbers = _columns(features.numbers, slice(start, stop))
        if scale == "auto" and not isinstance(numbers, np.ndarray):
            is_full = numbers.nnz >= DENSE_SHARE * features.n_rows * (stop - start)
            numbers = numbers.toarray() if is_full or stop not in matrix_edges else numbers
        yield start, numbers


def _resolved(scale: Scale, scalers: list[Scaler]) -> Scale:
    """`auto` stays if no other scale would do the same."""
    methods = [scaler.method for scaler in scalers]
    if set(methods) == {"standard"}:
        return "standard"
    return "global" if methods == ["global"] else "unit_norm" if methods == ["unit_norm"] else scale


def _check_size(features: Features, moments: Moments, start: int) -> None:
    if (huge := ~(moments.deviations + np.abs(moments.means) < 1e150)).any():
        raise InvalidInput(
            "number_too_large",
            f"Column {features.number_names[start + huge.argmax()]!r} holds numbers beyond 1e150; "
            "correct them, or leave the column out with `preprocess.ignore`.",
        )


def _columns(numbers: Matrix, span: slice) -> Matrix:
    return numbers if span.stop - span.start == numbers.shape[1] else numbers[:, span]


def _dense(numbers: Matrix) -> np.ndarray:
    return numbers if isinstance(numbers, np.ndarray) else numbers.toarray()
