"""A prediction, shaped by the options of a request."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from manyway.model.prediction import Prediction
from manyway.spec import Label, PredictOptions


@dataclass(frozen=True)
class Filtered:
    """The output of a privacy filter."""

    rows: np.ndarray
    warnings: list[str]

    def reply(self) -> dict[str, Any]:
        return {"rows": np.ascontiguousarray(self.rows), "warnings": self.warnings}


@dataclass(frozen=True)
class Answers:
    prediction: Prediction
    options: PredictOptions
    members: np.ndarray | None  # (n_rows, n_classes): the label sets, if `coverage` asks for them
    explanations: list[dict[str, Any]] | None
    warnings: list[str]

    @property
    def codes(self) -> np.ndarray:
        return self.prediction.codes

    @property
    def confidence(self) -> np.ndarray:
        return self.prediction.confidence

    @property
    def probabilities(self) -> np.ndarray:
        return self.prediction.probabilities

    @property
    def scores(self) -> np.ndarray:
        return self.prediction.scores

    @cached_property
    def labels(self) -> list[Label | None]:
        """None where the confidence is below `min_confidence`."""
        labels = np.array(self.prediction.classes, dtype=object)[self.codes]
        if self.options.min_confidence:
            labels[self.confidence < self.options.min_confidence] = None
        return labels.tolist()

    @cached_property
    def sets(self) -> list[list[Label]] | None:
        """The likeliest class first."""
        if self.members is None:
            return None
        sizes = self.members.sum(axis=1)
        likeliest = self.prediction.named(self.prediction.ranking[:, : sizes.max()])
        return [names[:size] for names, size in zip(likeliest, sizes.tolist(), strict=True)]

    def reply(self) -> dict[str, Any]:
        """Ready for orjson, which takes only C-ordered arrays."""
        options = self.options
        reply: dict[str, Any] = {"classes": self.prediction.classes, "labels": self.labels}
        if options.top_k is not None:
            top = self.prediction.ranking[:, : options.top_k]
            reply["top_labels"] = self.prediction.named(top)
            if options.probabilities:
                reply["top_probabilities"] = np.ascontiguousarray(
                    np.take_along_axis(self.probabilities, top, axis=1)
                )
        elif options.probabilities:
            reply["probabilities"] = np.ascontiguousarray(self.probabilities)
        if options.scores:
            reply["scores"] = np.ascontiguousarray(self.scores)
        if options.coverage is not None:
            reply["sets"] = self.sets
        if options.explain is not None:
            reply["explanations"] = self.explanations
        reply["warnings"] = self.warnings
        return reply
