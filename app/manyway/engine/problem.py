"""What every solver takes and gives."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from manyway.engine.machines import Machines
from manyway.matrix import Matrix


@dataclass(frozen=True)
class Problem:
    """Labelled rows. A class may have no rows, as happens in a fold."""

    features: Matrix  # (n_rows, n_features), float32 or float64; finite, but for trees NaN is a gap
    labels: np.ndarray  # (n_rows,), integers in 0 … n_classes − 1
    n_classes: int
    weights: np.ndarray  # (n_rows,), float64, not negative: row weight × class weight
    categorical: np.ndarray | None = None  # (n_features,), bool: whose values name levels and have no order
    # (n_rows,), only for a learner that stops early: −1 for a row to fit, else the part of the held-out rows.
    judges: np.ndarray | None = None

    def take(self, rows: np.ndarray | slice) -> "Problem":
        return replace(
            self, features=self.features[rows], labels=self.labels[rows], weights=self.weights[rows]
        )

    def merged(self) -> "Problem":
        """An equivalent problem with duplicate dense rows merged and their weights summed."""
        distinct, places = np.unique(
            np.column_stack([self.features, self.labels]), axis=0, return_inverse=True
        )
        rows, labels = np.ascontiguousarray(distinct[:, :-1]), distinct[:, -1].astype(self.labels.dtype)
        return Problem(rows, labels, self.n_classes, np.bincount(places, self.weights))

    def sample(self, max_rows: int) -> "Problem":
        """At most `max_rows` random rows, in their order.

        The seed is fixed, so two problems that label the same rows differently get the same sample.
        """
        if len(self.labels) <= max_rows:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self.labels), max_rows, replace=False)))


@dataclass(frozen=True)
class Control:
    """How a fit runs. `tol` and `max_iter` of None leave the choice to the solver."""

    tol: float | None = None
    max_iter: int | None = None
    threads: int = 1
    progress: Callable[[float], None] = lambda share_done: None
    seed: int = 0

    def for_step(self, step: int, n_steps: int) -> "Control":
        """The same, with progress counted as that of one step among several."""
        return replace(self, progress=lambda done: self.progress((step + done) / n_steps))


@dataclass(frozen=True)
class Fit:
    machines: Machines
    objective: float
    converged: bool
    # After early stopping: for each part of the held-out rows, the machines that the other parts choose.
    by_judge: Sequence[Machines] = ()


def share_done(error: float, tol: float) -> float:
    """Progress for a solver whose error falls from 1 to `tol` at a steady rate."""
    return min(max(math.log(error) / math.log(tol), 0.0), 1.0) if error > 0 else 1.0
