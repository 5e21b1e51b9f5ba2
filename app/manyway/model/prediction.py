"""One rule for all strategies: the label is the highest score, and probabilities rise with the scores."""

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
        """Each row's label as a position in `classes`; the first on a tie."""
        return self.scores.argmax(axis=1)

    @cached_property
    def confidence(self) -> np.ndarray:
        """The probability of each row's label."""
        return self.probabilities[np.arange(len(self.codes)), self.codes]

    def labels(self) -> list[Label]:
        return self.named(self.codes)

    def named(self, codes: np.ndarray) -> list[Any]:
        return np.array(self.classes, dtype=object)[codes].tolist()

    def members(self, cutoff: float | np.ndarray) -> np.ndarray:
        """(n_rows, n_classes): which classes are in each row's label set. The label always is."""
        return self.probabilities >= np.minimum(cutoff, self.confidence)[:, None]

    def take(self, rows: np.ndarray) -> "Prediction":
        return Prediction(self.classes, self.scores[rows], self.probabilities[rows], self.warnings)
