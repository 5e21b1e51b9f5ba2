"""The scorer of a single method: a view of the table, machines, and a decoder of their margins."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from manyway.engine.codes.decoders import FOR_ONE_VS_REST, FOR_PAIRS, PLATT_BASED, Decoder
from manyway.engine.machines import Machines
from manyway.matrix import Matrix, row_blocks
from manyway.model.learners.family import Family
from manyway.model.learners.registry import family_of
from manyway.model.scorers.onnx_decoders import onnx_scores
from manyway.model.scorers.scorer import Attribution, Parameters, Scorer
from manyway.model.scorers.view import View
from manyway.spec import Label
from manyway.stored import require, require_array, within
from manyway.tables.schema.features import Features
from manyway.tables.schema.schema import Schema

if TYPE_CHECKING:
    from manyway.onnx_graph import Graph, Tensor

MARGINS_PER_BLOCK = 2**20  # 8 MB
_VALUES_PER_SPARSE_ROW = 1000  # about what a short text has
_WORK_PER_VALUE = 100  # reading and encoding a value takes as long as so many multiplications


@dataclass(frozen=True)
class Pipeline(Scorer):
    view: View
    machines: Machines
    decoder: Decoder

    @property
    def family(self) -> Family:
        return family_of(self.machines)

    def scores(self, features: Features, threads: int = 1) -> np.ndarray:
        self.view.preprocessor.prepare(features, threads)
        blocks = margin_blocks(self.machines, self.view.matrix(features), threads)
        scores = [self.decoder.scores(margins) for _, margins in blocks]
        return scores[0] if len(scores) == 1 else np.concatenate(scores)

    def attribute(self, features: Features, contests: np.ndarray, threads: int = 1) -> list[Attribution]:
        """The lead sums the margins of the machines that oppose the two classes, signed for the label."""
        preprocessor, rows = self.view.preprocessor, self.view.matrix(features)
        signs = _signs(self.decoder.codebook, *contests.T)
        leads = (signs * self.machines.margins(rows, threads)).sum(axis=1)
        bases, contributions = self.family.split_leads(self.machines, rows, preprocessor.baseline, signs)
        method = self.family.explanation_method(self.machines)
        return [Attribution(method, preprocessor, leads, bases, contributions)]

    @property
    def filtered_view(self) -> View | None:
        return self.view if self.view.filter else None

    @property
    def work_per_row(self) -> int:
        return (
            self.family.work_per_row(self.machines, self._n_values)
            + _WORK_PER_VALUE * self._n_values
            + self.view.preprocessor.extra_work
            + self.decoder.codebook.size
        )

    @property
    def cells_to_explain(self) -> int:
        return self._n_values + len(self.machines.intercepts) + self.family.cells_to_explain(self.machines)

    @property
    def _n_values(self) -> int:
        preprocessor = self.view.preprocessor
        return (
            min(preprocessor.n_features, _VALUES_PER_SPARSE_ROW)
            if preprocessor.is_sparse
            else preprocessor.n_features
        )

    def treatments(self, schema: Schema) -> dict[str, str]:
        return self.view.preprocessor.treatments(schema)

    def parameters(self, classes: list[Label]) -> Parameters:
        names, offsets, scales, compressed = self.view.describe()
        # Not validated, since there can be millions of weights.
        return Parameters.model_construct(
            classes=classes,
            features=names,
            codebook=self.decoder.codebook.tolist(),
            intercepts=self.machines.intercepts.tolist(),
            offsets=offsets.tolist(),
            scales=scales.tolist(),
            compressed=compressed,
            **{"weights": None, "support_vectors": None} | self.family.parameters(self.machines),
        )

    def warm_up(self) -> None:
        self.decoder.scores(self.machines.margins(np.zeros((1, self.view.width), np.float32)))

    def check(self, schema: Schema, n_classes: int) -> None:
        self.view.check(schema)
        self.family.check(self.machines, self.view.width)
        _check_decoder(self.decoder, len(self.machines.intercepts), n_classes)

    def to_onnx(self, graph: "Graph", schema: Schema) -> "Tensor":
        return onnx_scores(self.family.to_onnx(self.machines, self.view.to_onnx(graph, schema)), self.decoder)


def margin_row_blocks(n_rows: int, n_machines: int) -> list[slice]:
    """Rows go in blocks, since machines can far outnumber classes."""
    return list(row_blocks(n_rows, n_machines, MARGINS_PER_BLOCK, fewest_rows=32))


def margin_blocks(machines: Machines, matrix: Matrix, threads: int) -> Iterator[tuple[slice, np.ndarray]]:
    blocks = margin_row_blocks(matrix.shape[0], len(machines.intercepts))
    for block in blocks:
        yield block, machines.margins(matrix if len(blocks) == 1 else matrix[block], threads)


def _signs(codebook: np.ndarray, labels: np.ndarray, runners_up: np.ndarray) -> np.ndarray:
    """(n_rows, n_machines). If no machine opposes the two, those that take in only one of them count."""
    differences = codebook.T[labels].astype(np.float64) - codebook.T[runners_up]
    return np.trunc(differences / np.abs(differences).max(axis=1, keepdims=True))


def _check_decoder(decoder: Decoder, n_machines: int, n_classes: int) -> None:
    name, codebook = decoder.name, decoder.codebook
    require_array(codebook, (n_machines, n_classes), "the codebook", "i")
    require(within(codebook, -1, 1) and codebook.any(axis=0).all(), "the codebook")
    if name in FOR_PAIRS:
        require(n_machines == n_classes * (n_classes - 1) // 2, "the codebook")
        require(all(((codebook == sign).sum(axis=1) == 1).all() for sign in (1, -1)), "the codebook")
    if name in ("margin", *FOR_ONE_VS_REST):
        require(n_machines == n_classes or (n_machines, n_classes) == (1, 2), "the codebook")
    if name in PLATT_BASED:
        require_array(decoder.platt, (2, n_machines), "the decoder")
    if name == "hastie":
        require_array(decoder.class_sizes, (n_classes,), "the decoder", "fiu")
    if name == "loss_weighted":
        require_array(decoder.reliabilities, codebook.shape, "the decoder")
