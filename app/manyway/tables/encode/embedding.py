"""The features of a text column by its meaning: a pretrained encoder's vector, centred and scaled."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from manyway.errors import not_exportable
from manyway.stored import require, require_array
from manyway.tables.encode.encoder import Encoder
from manyway.tables.schema.features import Features
from manyway.tables.schema.schema import Schema
from manyway.tables.schema.words import EncoderId, Texts
from manyway.tables.sentences.vectors import embed_columns, vectors_of

if TYPE_CHECKING:
    from manyway.onnx_graph import Graph, Tensor

_LEAST_VARIANCE = 1e-3  # of unit vectors; below it the texts are all but the same, and noise is not magnified
_WORK_PER_TEXT = 2**23  # as many multiplications take about as long as a small encoder on a short text


@dataclass(frozen=True, eq=False)
class Embedding(Encoder):
    """A blank text stands at the centre, so its features are 0."""

    name: str
    encoder: EncoderId
    centre: np.ndarray
    scale: float

    @property
    def width(self) -> int:
        return self.encoder.width

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        return self.centre.astype(np.float64), np.full(self.width, self.scale)

    @property
    def extra_work(self) -> int:
        return _WORK_PER_TEXT

    @property
    def description(self) -> str:
        return f"its meaning, as {self.width:,} numbers from the encoder {self.encoder}"

    def treatments(self, schema: Schema) -> dict[str, str]:
        return {self.name: f"Read as free text: {self.description}."}

    def feature_names(self) -> list[str]:
        # With the hash, a warm start carries no weights from one encoder to another.
        return [f"{self.name} meaning {self.encoder.digest[:8]}:{n + 1}" for n in range(self.width)]

    def prepare(self, features: Features, threads: int) -> None:
        embed_columns([features.texts[self.name]], self.encoder, lambda: threads)

    def fill(self, features: Features, out: np.ndarray) -> None:
        rows, vectors = vectors_of(features.texts[self.name], self.encoder)
        vectors -= self.centre
        vectors /= self.scale
        out[rows] = vectors

    def cells(self, features: Features) -> list[Any]:
        return [features.texts[self.name].at(0) or None]

    def check(self, schema: Schema) -> None:
        require(any(column.name == self.name for column in schema.texts), "the encoders")
        require(re.fullmatch("[0-9a-f]{64}", self.encoder.digest), "the text encoder's hash")
        require_array(self.centre, (self.width,), "the embedding")
        require(self.width > 0 and np.abs(self.centre).max() <= 2 and self.scale > 1e-6, "the embedding")

    def to_onnx(self, graph: "Graph", schema: Schema) -> "Tensor":
        raise not_exportable(
            f"Column {self.name!r} is a text column read by a sentence encoder, which ONNX export does not "
            "cover",
            "train with it in `preprocess.ignore`",
        )


def fit_embedding(name: str, texts: Texts, weights: np.ndarray, encoder: EncoderId) -> Embedding:
    rows, vectors = vectors_of(texts, encoder)
    shares = weights[rows] / (weights[rows].sum() or 1)
    centre = np.einsum("r,rf->f", shares, vectors).astype(np.float32)
    vectors -= centre
    variance = max(float(shares @ np.einsum("rf,rf->r", vectors, vectors)), _LEAST_VARIANCE)
    return Embedding(name, encoder, centre, (variance / _block_variance(float(weights.sum()))) ** 0.5)


def _block_variance(n_rows: float) -> float:
    """Meaning weighs as much as tf-idf's two unit blocks, and up to twice that with few rows."""
    return float(np.clip(4 * np.sqrt(2000 / n_rows), 2, 4))
