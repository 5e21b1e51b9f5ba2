"""Class weights, which multiply the row weights."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from manyway.errors import InvalidInput
from manyway.tables.table import listed


@dataclass(frozen=True)
class ClassWeights:
    factors: np.ndarray | None  # (n_classes,); None balances whichever rows are fitted

    def apply(self, labels: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
        if self.factors is not None:
            return row_weights * self.factors[labels]
        totals = np.bincount(labels, row_weights)
        return row_weights / totals[labels] * (totals.sum() / max(1, np.count_nonzero(totals)))


def read_class_weights(
    class_weight: Literal["balanced"] | dict[str, float] | None, classes: list[int] | list[str]
) -> ClassWeights:
    if class_weight == "balanced":
        return ClassWeights(None)
    given = class_weight or {}
    names = [str(label) for label in classes]
    if unknown := sorted(given.keys() - set(names)):
        raise InvalidInput(
            "unknown_class",
            f"`class_weight` names {listed(unknown)}; choose among the classes {listed(names, 20)}.",
        )
    return ClassWeights(np.array([given.get(name, 1.0) for name in names]))
