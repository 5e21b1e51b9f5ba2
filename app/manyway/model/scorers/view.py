"""What a learner sees of a table: preprocessed features, or a privacy filter's output for them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from manyway.engine.privacy.filter import Filter
from manyway.matrix import Matrix
from manyway.model.learners.registry import family_of
from manyway.stored import require, require_array
from manyway.tables.encode.compression import Compression
from manyway.tables.encode.preprocessor import Preprocessor
from manyway.tables.schema.features import Features
from manyway.tables.schema.schema import Schema

if TYPE_CHECKING:
    from manyway.engine.linear.machines import LinearMachines
    from manyway.onnx_graph import Graph, Tensor


@dataclass(frozen=True)
class View:
    preprocessor: Preprocessor
    filter: Filter | None = None

    def matrix(self, features: Features) -> Matrix:
        """(n_rows, width)."""
        rows = self.preprocessor.transform(features)
        return self.filter.apply(rows) if self.filter else rows

    @property
    def width(self) -> int:
        return self.filter.dimensions if self.filter else self.preprocessor.n_features

    def describe(self) -> tuple[list[str], np.ndarray, np.ndarray, list[Compression]]:
        """The features' names, offsets, scales and compressions."""
        if self.filter:
            names = [f"filtered:{n + 1}" for n in range(self.width)]
            return names, np.zeros(self.width), np.ones(self.width), []
        encoded = self.preprocessor
        return encoded.feature_names(), encoded.offsets, encoded.scales, encoded.compressions()

    def check(self, schema: Schema) -> None:
        self.preprocessor.check(schema)
        if self.filter is None:
            return
        require(self.filter.layers, "the filter")
        width = self.preprocessor.n_features
        for layer in self.filter.layers:
            family_of(layer).check(layer, width)
            width = len(layer.intercepts)
        if cells := self.filter.cells:
            family_of(cells.head).check(cells.head, width)
            n_answers, part = len(cells.head.intercepts), "the filter's cells"
            require(n_answers >= 2, part)
            require_array(cells.cuts, (n_answers, None), part)
            require_array(cells.values, (n_answers * (cells.cuts.shape[1] + 1), width), part)

    def to_onnx(self, graph: "Graph", schema: Schema) -> "Tensor":
        rows = self.preprocessor.to_onnx(graph, schema)
        return _filtered(rows, self.filter) if self.filter else rows


def _margins(rows: "Tensor", layer: "LinearMachines") -> "Tensor":
    return family_of(layer).to_onnx(layer, rows)


def _filtered(rows: "Tensor", filter: Filter) -> "Tensor":
    outputs = _margins(rows, filter.layers[0])
    for layer in filter.layers[1:]:
        outputs = _margins(outputs.expit(), layer)
    if (cells := filter.cells) is None:
        return outputs
    scores = _margins(outputs, cells.head)
    answers, (top, second) = scores.argmax(), scores.top_two()
    numbers = answers * np.array(cells.cuts.shape[1] + 1, np.int64)
    if cells.cuts.size:
        passed = (top - second).apply("Greater", rows.graph.constant(cells.cuts).take(answers))
        numbers += passed.cast(np.int64).sum(keepdims=False)
    return rows.graph.constant(cells.values).take(numbers)
