"""The features of several encoders, side by side in one matrix."""

from collections import ChainMap
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from manyway.matrix import Matrix
from manyway.spec import Scale
from manyway.stored import FLOATS, require
from manyway.tables.encode.compression import Compression
from manyway.tables.encode.encoder import Encoder, Reason
from manyway.tables.schema.features import Features
from manyway.tables.schema.schema import Schema

if TYPE_CHECKING:
    from manyway.onnx_graph import Graph, Tensor


@dataclass(frozen=True, eq=False)
class Preprocessor:
    scale: Scale  # posted again, it gives the same encoders
    encoders: tuple[Encoder, ...]  # of numbers, categories, dates and texts, in that order
    is_sparse: bool
    dtype: str

    def transform(self, features: Features) -> Matrix:
        """(n_rows, n_features). It may be the table's own numbers, so it must not be changed."""
        if self.is_sparse:
            return self._transform_sparse(features)
        if len(self.encoders) == 1 and (unchanged := self.encoders[0].unchanged(features)) is not None:
            return unchanged
        matrix = np.zeros((features.n_rows, self.n_features), self.dtype)
        for encoder, span in self._spans:
            encoder.fill(features, matrix[:, span])
        return matrix

    def prepare(self, features: Features, threads: int) -> None:
        """Optional: the slow part of `transform`, on several threads."""
        for encoder in self.encoders:
            encoder.prepare(features, threads)

    @property
    def extra_work(self) -> int:
        return sum(encoder.extra_work for encoder in self.encoders)

    @cached_property
    def n_features(self) -> int:
        return sum(encoder.width for encoder in self.encoders)

    def feature_names(self) -> list[str]:
        return [name for encoder in self.encoders for name in encoder.feature_names()]

    def treatments(self, schema: Schema) -> dict[str, str]:
        """For a number column with levels beside it, that of its numbers."""
        return dict(ChainMap(*(encoder.treatments(schema) for encoder in self.encoders)))

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.concatenate([encoder.scaling[0] for encoder in self.encoders])

    @cached_property
    def scales(self) -> np.ndarray:
        return np.concatenate([encoder.scaling[1] for encoder in self.encoders])

    def compressions(self) -> list[Compression]:
        """They come before the offsets and scales."""
        return [each for encoder, span in self._spans for each in encoder.compressions(span.start)]

    @cached_property
    def baseline(self) -> np.ndarray:
        """The mean training row; zeros for words and sparse matrices."""
        return np.concatenate([encoder.baseline for encoder in self.encoders])

    @cached_property
    def categorical(self) -> np.ndarray:
        """(n_features,), bool."""
        return np.concatenate([np.full(encoder.width, encoder.is_categorical) for encoder in self.encoders])

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for encoder in self.encoders for name in encoder.columns)

    @cached_property
    def column_of_feature(self) -> np.ndarray:
        firsts = accumulate((len(encoder.columns) for encoder in self.encoders), initial=0)
        return np.concatenate(
            [encoder.column_of_feature + first for encoder, first in zip(self.encoders, firsts, strict=False)]
        )

    def reasons(self, features: Features, positions: np.ndarray, contributions: np.ndarray) -> list[Reason]:
        """The contributions of some features of one row, summed by column and, in a text, by word."""
        reasons = []
        for encoder, span in self._spans:
            own = (positions >= span.start) & (positions < span.stop)
            reasons += encoder.reasons(features, positions[own] - span.start, contributions[own])
        return reasons

    def check(self, schema: Schema) -> None:
        require(self.dtype in FLOATS, "the type of the features")
        for encoder in self.encoders:
            encoder.check(schema)
            require(self.is_sparse or not encoder.needs_sparse, "the encoders")
        n_columns = sum(column.width for column in schema.inputs if not column.left_out)
        require(len(self.columns) == n_columns + len(schema.coded) - len(schema.categories), "the encoders")

    def to_onnx(self, graph: "Graph", schema: Schema) -> "Tensor":
        blocks = [encoder.to_onnx(graph, schema) for encoder in self.encoders]
        # Rounded as the service rounds them: only after centring, which large offsets need.
        return graph.join(blocks).cast(self.dtype).cast()

    def _transform_sparse(self, features: Features) -> sparse.csr_array:
        blocks = [block for encoder in self.encoders for block in encoder.sparse_blocks(features, self.dtype)]
        matrix = blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")
        matrix = matrix.astype(self.dtype, copy=False)
        matrix.indices, matrix.indptr = sparse.safely_cast_index_arrays(matrix, np.int32)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()  # the indices may be the dataset's own
            matrix.sum_duplicates()
        return matrix

    @cached_property
    def _spans(self) -> list[tuple[Encoder, slice]]:
        edges = pairwise(accumulate((encoder.width for encoder in self.encoders), initial=0))
        return [(encoder, slice(*edge)) for encoder, edge in zip(self.encoders, edges, strict=True)]
