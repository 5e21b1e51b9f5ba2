"""One rule for all strategies: the label is the highest score, and probabilities rise with the scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from manyway.spec import Label, PredictOptions


def to_probabilities(scores: np.ndarray, temperature: float | np.ndarray) -> np.ndarray:
    """Softmax of scores / temperature, by row."""
    probabilities = scores - scores.max(axis=1, keepdims=True)
    probabilities /= temperature
    np.exp(probabilities, out=probabilities)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


@dataclass(frozen=True)
class Prediction:
    classes: list[int] | list[str]
    scores: np.ndarray  # (n_rows, n_classes)
    probabilities: np.ndarray  # (n_rows, n_classes)
    warnings: list[str]

    @property
    def codes(self) -> np.ndarray:
        """Each row's label as a position in `classes`; the first on a tie."""
        return self.scores.argmax(axis=1)

    def labels(self) -> list[Label]:
        return self._named(self.codes)

    def take(self, rows: np.ndarray) -> "Prediction":
        return Prediction(self.classes, self.scores[rows], self.probabilities[rows], self.warnings)

    def reply(self, options: PredictOptions) -> dict[str, Any]:
        """Ready for orjson, which takes only C-ordered arrays."""
        reply: dict[str, Any] = {"classes": self.classes, "labels": self.labels()}
        if options.top_k is not None:
            top = np.argsort(-self.scores, axis=1, kind="stable")[:, : options.top_k]
            reply["top_labels"] = self._named(top)
            if options.probabilities:
                reply["top_probabilities"] = np.ascontiguousarray(
                    np.take_along_axis(self.probabilities, top, axis=1)
                )
        elif options.probabilities:
            reply["probabilities"] = np.ascontiguousarray(self.probabilities)
        if options.scores:
            reply["scores"] = np.ascontiguousarray(self.scores)
        reply["warnings"] = self.warnings
        return reply

    def _named(self, codes: np.ndarray) -> list[Any]:
        return np.array(self.classes, dtype=object)[codes].tolist()
