"""A text column read both ways: its tf-idf, and then its embedding."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from manyway.stored import require
from manyway.tables.encode.embedding import Embedding
from manyway.tables.encode.encoder import Encoder, Reason
from manyway.tables.encode.text import TfIdf
from manyway.tables.schema.features import Features
from manyway.tables.schema.schema import Schema

if TYPE_CHECKING:
    from manyway.onnx_graph import Graph, Tensor


@dataclass(frozen=True, eq=False)
class WordsAndMeaning(Encoder):
    words: TfIdf
    meaning: Embedding

    @property
    def width(self) -> int:
        return self.words.width + self.meaning.width

    @property
    def columns(self) -> tuple[str, ...]:
        return self.words.columns

    @property
    def needs_sparse(self) -> bool:
        return True

    @property
    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        offsets, scales = map(np.concatenate, zip(self.words.scaling, self.meaning.scaling, strict=True))
        return offsets, scales

    @property
    def extra_work(self) -> int:
        return self.meaning.extra_work

    def treatments(self, schema: Schema) -> dict[str, str]:
        name = self.words.name
        return {name: f"{self.words.treatments(schema)[name]} Also {self.meaning.description}."}

    def feature_names(self) -> list[str]:
        return self.words.feature_names() + self.meaning.feature_names()

    def prepare(self, features: Features, threads: int) -> None:
        self.meaning.prepare(features, threads)

    def fill(self, features: Features, out: np.ndarray) -> None:
        self.words.fill(features, out[:, : self.words.width])
        self.meaning.fill(features, out[:, self.words.width :])

    def sparse_blocks(self, features: Features, dtype: str) -> list[sparse.csr_array]:
        return [*self.words.sparse_blocks(features, dtype), *self.meaning.sparse_blocks(features, dtype)]

    def cells(self, features: Features) -> list[Any]:
        return self.words.cells(features)

    def reasons(self, features: Features, positions: np.ndarray, contributions: np.ndarray) -> list[Reason]:
        """The embedding's share goes to the column, since no word holds it."""
        is_word = positions < self.words.width
        return [
            *self.words.reasons(features, positions[is_word], contributions[is_word]),
            *self.meaning.reasons(features, positions[~is_word] - self.words.width, contributions[~is_word]),
        ]

    def check(self, schema: Schema) -> None:
        require(self.words.name == self.meaning.name, "the encoders")
        self.words.check(schema)
        self.meaning.check(schema)

    def to_onnx(self, graph: "Graph", schema: Schema) -> "Tensor":
        return self.meaning.to_onnx(graph, schema)
