"""One rule for all strategies: probabilities rise with the scores, and the label is the most probable."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from manyway.spec import Label


@dataclass(frozen=True)
class Prediction:
    classes: list[int] | list[str]
    scores: np.ndarray  # (n_rows, n_classes)
    probabilities: np.ndarray  # (n_rows, n_classes)
    warnings: list[str]

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's label as a position in `classes`; the first of the most probable."""
        return self.probabilities.argmax(axis=1)

    @cached_property
    def ranking(self) -> np.ndarray:
        """(n_rows, n_classes): the classes, the likeliest first. Scores order those of a probability of 0."""
        is_top = self.probabilities == self.confidence[:, None]
        return np.argsort(np.where(is_top, -np.inf, -self.scores), axis=1, kind="stable")

    @cached_property
    def confidence(self) -> np.ndarray:
        """The probability of each row's label."""
        return self.probabilities[np.arange(len(self.codes)), self.codes]

    def labels(self) -> list[Label]:
        return self.named(self.codes)

    def named(self, codes: np.ndarray) -> list[Any]:
        return np.array(self.classes, dtype=object)[codes].tolist()

    def take(self, rows: np.ndarray | slice) -> "Prediction":
        return Prediction(self.classes, self.scores[rows], self.probabilities[rows], self.warnings)
