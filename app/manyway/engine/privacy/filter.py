"""A fitted filter: preprocessed rows in, features that can be shared out."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from manyway.engine.linear.machines import LinearMachines
from manyway.matrix import Matrix


@dataclass(frozen=True)
class Cells:
    """A quantiser: one fixed output for each class that a linear classifier predicts and confidence band."""

    head: LinearMachines
    cuts: np.ndarray  # (n_classes, cells per class − 1): ascending gaps between the top two scores
    values: np.ndarray  # (n_classes × cells per class, dimensions)

    def numbers(self, outputs: np.ndarray) -> np.ndarray:
        predictions, gaps = predictions_and_gaps(self.head, outputs)
        return predictions * (self.cuts.shape[1] + 1) + (gaps[:, None] > self.cuts[predictions]).sum(axis=1)


def predictions_and_gaps(head: LinearMachines, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scores = head.margins(outputs)
    ranked = np.sort(scores, axis=1)
    return scores.argmax(axis=1), ranked[:, -1] - ranked[:, -2]


@dataclass(frozen=True)
class Filter:
    """Affine layers with the logistic function between them. The last one whitens."""

    layers: tuple[LinearMachines, ...]
    cells: Cells | None = None

    @property
    def dimensions(self) -> int:
        return len(self.layers[-1].intercepts)

    def apply(self, rows: Matrix) -> np.ndarray:
        """(n_rows, dimensions), in float64."""
        outputs = self.layers[0].margins(rows)
        for layer in self.layers[1:]:
            outputs = layer.margins(expit(outputs))
        return outputs if self.cells is None else self.cells.values[self.cells.numbers(outputs)]


def filtered(rows: Matrix, filter: Filter | None) -> Matrix:
    return filter.apply(rows) if filter else rows


def chained(first: LinearMachines, second: LinearMachines) -> LinearMachines:
    """One layer that does what the two do in turn."""
    return LinearMachines(
        first.weights @ second.weights, first.intercepts @ second.weights + second.intercepts
    )
