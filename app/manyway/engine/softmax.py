"""Softmax regression: minimise ½‖W‖² + C·Σ weightᵢ·cross-entropy(W·xᵢ + b, yᵢ), with b unpenalised.

Weights are (n_classes, width) and scores (n_classes, n_rows). The solver is L-BFGS on centred rows,
preconditioned by one sampled Hessian block per class.
"""

import numpy as np
from scipy import sparse

from manyway.engine.class_blocks import choose_preconditioner
from manyway.engine.lbfgs import minimise
from manyway.engine.losses import cross_entropy
from manyway.engine.machines import LinearMachines, Matrix
from manyway.engine.precision import choose_precision
from manyway.engine.problem import Control, Fit, Problem
from manyway.engine.rows import dense_if_cheaper, padded_rows, sparse_rows
from manyway.engine.threads import map_threads, single_threaded_blas, split_evenly

_ITERATIONS = 5000
# A block of rows and its scores stay in the cache between their two products.
_CELLS_PER_BLOCK = 1 << 18
# The optimal intercept of a class without rows is −∞.
_ABSENT_INTERCEPT = -30.0


class SoftmaxObjective:
    def __init__(
        self,
        rows: Matrix,
        labels: np.ndarray,
        costs: np.ndarray,
        n_classes: int,
        ridge: np.ndarray,
        threads: int,
    ) -> None:
        self.rows, self.labels, self.costs, self.ridge = rows, labels, costs, ridge
        self.n_classes = n_classes
        n_rows, width = rows.shape
        n_blocks = 1 + (rows.size + n_rows * n_classes) // max(_CELLS_PER_BLOCK, 256 * (width + n_classes))
        self.threads = min(threads, n_blocks)
        per_thread = 1 if sparse.issparse(rows) else -(-n_blocks // self.threads)
        blocks = [(block, rows[block]) for block in split_evenly(n_rows, per_thread * self.threads)]
        self._shares = [blocks[first :: self.threads] for first in range(self.threads)]

    def __call__(self, weights: np.ndarray, curvatures: np.ndarray | None = None) -> tuple[float, np.ndarray]:
        """The objective and its gradient. `curvatures` gets each row's, per class or as their mean."""
        rounded = weights.astype(self.rows.dtype)

        def add_up(blocks: list[tuple[slice, Matrix]]) -> tuple[float, np.ndarray]:
            loss, gradient = 0.0, np.zeros(weights.shape)
            for block, rows in blocks:
                residuals = np.ascontiguousarray(rounded @ rows.T)
                loss += cross_entropy(residuals, self.labels[block], self.costs[block])
                gradient += residuals @ rows
                if curvatures is not None:
                    # p(1 − p) is the same for the residual of a right and of a wrong class.
                    size = np.abs(residuals)
                    size *= 1 - size / self.costs[block].astype(size.dtype)
                    curvatures[:, block] = size if len(curvatures) > 1 else size.mean(axis=0)
            return loss, gradient

        gradient = self.ridge * weights
        value = 0.5 * float(np.vdot(gradient, weights))
        for loss, part in map_threads(add_up, self._shares, self.threads):
            value += loss
            gradient += part
        return value, gradient


def fit_softmax(
    problem: Problem, C: float, fit_intercept: bool, control: Control, start: LinearMachines | None = None
) -> Fit:
    features, labels, costs = dense_if_cheaper(problem.features), problem.labels, C * problem.weights
    if not costs.all():
        features, labels, costs = features[costs > 0], labels[costs > 0], costs[costs > 0]
    present = np.bincount(labels, minlength=problem.n_classes) > 0
    present |= not fit_intercept
    labels = (np.cumsum(present) - 1)[labels]
    n_classes, n_features = int(present.sum()), features.shape[1]

    dtype, tol = choose_precision(features, costs, n_classes, control.tol)
    centre = np.zeros(n_features, features.dtype)
    if sparse.issparse(features):
        rows = sparse_rows(features, fit_intercept, dtype)
    else:
        if fit_intercept:
            centre[:] = features[:: 1 + len(features) // 1024].mean(axis=0, dtype=np.float64)
        rows = padded_rows(features, fit_intercept, dtype, control.threads, centre)
    ridge = np.ones(rows.shape[1])
    weights = np.zeros((n_classes, rows.shape[1]))
    if start is not None:
        weights[:, :n_features] = start.weights.T[present]
    if fit_intercept:
        ridge[n_features] = 0
        prior = np.log(np.bincount(labels, costs))
        weights[:, n_features] = prior if start is None else start.margins(centre)[present]
    weights -= weights.mean(axis=0)

    objective = SoftmaxObjective(rows, labels, costs, n_classes, ridge, control.threads)
    preconditioner = choose_preconditioner(rows, n_classes, ridge, control.threads)
    with single_threaded_blas():
        weights, value, converged = minimise(
            objective, preconditioner, weights, tol, control.max_iter or _ITERATIONS, control.progress
        )
    machines = LinearMachines(
        np.zeros((n_features, problem.n_classes)), np.where(present, 0.0, _ABSENT_INTERCEPT)
    )
    machines.weights[:, present] = weights[:, :n_features].T
    if fit_intercept:
        machines.intercepts[present] = weights[:, n_features] - weights[:, :n_features] @ centre
    return Fit(machines, value, converged)
