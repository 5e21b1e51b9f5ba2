"""The features of number and matrix columns: scaled values, and an indicator for each column with gaps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from manyway.errors import InvalidInput
from manyway.matrix import Matrix, dense, row_blocks
from manyway.spec import Scale
from manyway.stored import require, require_array, within
from manyway.tables.encode.compression import Compression
from manyway.tables.encode.encoder import Encoder
from manyway.tables.encode.moments import Moments, column_moments
from manyway.tables.encode.scaling import Scaler, fit_scaler
from manyway.tables.schema.columns import MatrixColumn
from manyway.tables.schema.features import Features
from manyway.tables.schema.numbers import ODD_VALUE_TOLERANCE, NumberColumn
from manyway.tables.schema.schema import Schema

if TYPE_CHECKING:
    from manyway.onnx_graph import Graph, Tensor

# Word counts fill well under 1% of their matrix. One as full as this holds measurements.
DENSE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class NumberEncoder(Encoder):
    """For all number and matrix columns at once."""

    names: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def cells(self, features: Features) -> list[Any]:
        return [None if number != number else number for number in dense(features.numbers[:1])[0].tolist()]

    def check(self, schema: Schema) -> None:
        n_numbers = sum(column.width for column in schema.numbers)
        require(len(self.names) == n_numbers > 0, "the count of number columns")

    def _onnx_inputs(self, graph: "Graph", schema: Schema) -> "Tensor":
        numbers = graph.join(
            [
                graph.input(column.name, np.float64, column.width)
                if isinstance(column, MatrixColumn)
                else _onnx_number(graph, column).unsqueeze()
                for column in schema.numbers
            ]
        )
        for declared in schema.notation.declared_numbers:
            numbers = numbers.apply("Equal", declared).where(np.nan, numbers)
        return numbers


@dataclass(frozen=True, eq=False)
class ScaledNumbers(NumberEncoder):
    scalers: tuple[Scaler, ...]  # of consecutive runs of the numbers
    indicated: np.ndarray  # positions of the numbers whose gaps get a feature
    gap_shares: np.ndarray  # of those numbers

    @property
    def width(self) -> int:
        return len(self.names) + len(self.indicated)

    @property
    def needs_sparse(self) -> bool:
        return any(scaler.is_sparse for scaler in self.scalers)

    def feature_names(self) -> list[str]:
        return [*self.names, *(f"{self.names[position]} is missing" for position in self.indicated)]

    def treatments(self, schema: Schema) -> dict[str, str]:
        treatments, edges = {}, pairwise(accumulate((column.width for column in schema.numbers), initial=0))
        compressed = np.zeros(len(self.names), bool)
        compressed[[each.feature for each in self.compressions(0)]] = True
        for column, (start, stop) in zip(schema.numbers, edges, strict=True):
            scaler = next(scaler for scaler in self.scalers if start < scaler.span.stop)
            subject = "a matrix, each column" if isinstance(column, MatrixColumn) else "a number,"
            has_gaps = ((self.indicated >= start) & (self.indicated < stop)).any()
            gaps = " A gap becomes the mean and is marked." if has_gaps else ""
            skew = ""
            if n_skewed := np.count_nonzero(compressed[start:stop]):
                which = (
                    f"Its skewed columns ({n_skewed:,}) are" if stop - start > 1 else "It is skewed, so it is"
                )
                skew = f" {which} first held within the training range and compressed by arcsinh."
            treatments[column.name] = f"Read as {subject} {scaler.treatment}.{skew}{gaps}"
        return treatments

    def fill(self, features: Features, out: np.ndarray) -> None:
        n_numbers = len(self.names)
        for rows in row_blocks(features.n_rows, n_numbers):
            block = dense(features.numbers[rows])
            for scaler in self.scalers:
                out[rows, scaler.span] = scaler.scale_dense(block[:, scaler.span])
            if len(self.indicated):
                out[rows, n_numbers:] = np.isnan(block[:, self.indicated])

    def sparse_blocks(self, features: Features, dtype: str) -> Iterator[sparse.csr_array]:
        for scaler in self.scalers:
            numbers = _columns(features.numbers, scaler.span)
            if scaler.is_sparse:
                yield scaler.scale_sparse(sparse.csr_array(numbers))
            else:
                yield sparse.csr_array(scaler.scale_dense(dense(numbers)).astype(dtype))
        if len(self.indicated):
            yield sparse.csr_array(np.isnan(dense(features.numbers[:, self.indicated])))

    def unchanged(self, features: Features) -> np.ndarray | None:
        is_unchanged = not len(self.indicated) and self.scalers[0].leaves_alone(features.numbers)
        return features.numbers if is_unchanged else None

    @cached_property
    def column_of_feature(self) -> np.ndarray:
        return np.concatenate([np.arange(len(self.names)), self.indicated])

    @property
    def baseline(self) -> np.ndarray:
        return np.concatenate([*(scaler.means for scaler in self.scalers), self.gap_shares])

    @property
    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        offsets, scales = super().scaling
        for scaler in self.scalers:
            offsets[scaler.span], scales[scaler.span] = scaler.offsets, scaler.scales
        return offsets, scales

    def compressions(self, start: int) -> list[Compression]:
        return [
            compression
            for scaler in self.scalers
            if scaler.compressor
            for compression in scaler.compressor.describe(start + scaler.start)
        ]

    def check(self, schema: Schema) -> None:
        super().check(schema)
        start = 0
        for scaler in self.scalers:
            scaler.check()
            require(scaler.start == start, "a scaler")
            start = scaler.span.stop
        require(start == len(self.names), "the scalers")
        require_array(self.indicated, (None,), "the gap features", "i")
        require_array(self.gap_shares, self.indicated.shape, "the gap features")
        require(within(self.indicated, 0, len(self.names) - 1), "the gap features")

    def to_onnx(self, graph: "Graph", schema: Schema) -> "Tensor":
        numbers, blocks = self._onnx_inputs(graph, schema), []
        for scaler in self.scalers:
            positions = np.arange(scaler.span.start, scaler.span.stop)
            blocks.append(
                scaler.to_onnx(numbers if len(self.scalers) == 1 else numbers.take(positions, axis=1))
            )
        if len(self.indicated):
            blocks.append(numbers.take(self.indicated, axis=1).apply("IsNaN").cast())
        return graph.join(blocks)


def _onnx_number(graph: "Graph", column: NumberColumn) -> "Tensor":
    numbers = graph.input(column.name, np.float64)
    for value in column.odd_values:
        numbers = onnx_is_value(numbers, value).where(np.nan, numbers)
    return numbers


def onnx_is_value(numbers: "Tensor", value: float) -> "Tensor":
    return (numbers - value).apply("Abs").apply("LessOrEqual", ODD_VALUE_TOLERANCE * abs(value))


def fit_scaled_numbers(features: Features, scale: Scale, weights: np.ndarray) -> ScaledNumbers:
    scalers, gap_shares = [], np.zeros(len(features.number_names))
    for start, numbers in _scaled_together(features, scale):
        moments = column_moments(numbers, weights)
        _check_size(features, moments, start)
        scalers.append(fit_scaler(numbers, moments, scale, weights, start))
        gap_shares[scalers[-1].span] = moments.gap_shares
    return ScaledNumbers(
        tuple(features.number_names), tuple(scalers), np.flatnonzero(gap_shares), gap_shares[gap_shares > 0]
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


def _check_size(features: Features, moments: Moments, start: int) -> None:
    if (huge := ~(moments.deviations + np.abs(moments.means) < 1e150)).any():
        raise InvalidInput(
            "number_too_large",
            f"Column {features.number_names[start + huge.argmax()]!r} holds numbers beyond 1e150; "
            "correct them, or leave the column out with `preprocess.ignore`.",
        )


def _columns(numbers: Matrix, span: slice) -> Matrix:
    return numbers if span.stop - span.start == numbers.shape[1] else numbers[:, span]
