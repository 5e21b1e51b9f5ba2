"""A trained model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel, Field

from manyway.engine.machines import LinearMachines
from manyway.model.classifier import Classifier
from manyway.model.codec import flatten
from manyway.model.prediction import Prediction, to_probabilities
from manyway.model.report import Report
from manyway.spec import Label, TrainSpec
from manyway.tables.features import Features
from manyway.tables.schema import Schema


class Parameters(BaseModel):
    """A linear margin is weights · (x − offsets) / scales + intercept."""

    classes: list[Label]
    features: list[str]
    codebook: list[list[int]] = Field(description="A row per machine, a column per class.")
    weights: list[list[float]] | None = Field(description="A row per machine; null for kernel machines.")
    support_vectors: int | None = Field(description="Of kernel machines: the training rows that they hold.")
    intercepts: list[float]
    offsets: list[float]
    scales: list[float]


@dataclass(frozen=True)
class Predictor:
    """The part of a model that answers; it exists before the report that judges it."""

    classes: list[int] | list[str]
    schema: Schema
    classifier: Classifier
    temperature: float
    training_hashes: np.ndarray  # of the training rows' features: sorted, distinct

    def predict(self, features: Features, threads: int = 1) -> Prediction:
        scores = self.classifier.scores(features, threads)
        warnings = self.classifier.preprocessor.notes(features)
        return Prediction(self.classes, scores, to_probabilities(scores, self.temperature), warnings)

    def was_trained_on(self, features: Features) -> np.ndarray:
        """For each row, whether a training row had the same features."""
        hashes = features.row_hashes()
        nearest = self.training_hashes.take(np.searchsorted(self.training_hashes, hashes), mode="clip")
        return nearest == hashes


@dataclass(frozen=True)
class Model(Predictor):
    spec: TrainSpec
    report: Report

    @cached_property
    def nbytes(self) -> int:
        """About the memory that the model holds."""
        document, arrays = flatten(self)
        return len(document) + sum(array.nbytes for array in arrays)

    def parameters(self) -> Parameters:
        preprocessor, machines = self.classifier.preprocessor, self.classifier.machines
        return Parameters(
            classes=list(self.classes),
            features=preprocessor.feature_names(),
            codebook=self.classifier.decoder.codebook.tolist(),
            weights=machines.weights.T.tolist() if isinstance(machines, LinearMachines) else None,
            support_vectors=None if isinstance(machines, LinearMachines) else machines.support.shape[0],
            intercepts=machines.intercepts.tolist(),
            offsets=preprocessor.offsets.tolist(),
            scales=preprocessor.scales.tolist(),
        )
