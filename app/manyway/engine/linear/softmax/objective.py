"""The softmax objective in the weights, ½ Σ ridge·W² + Σ costᵢ·cross-entropy(W·xᵢ, yᵢ), a pass at a time.

Weights are (n_classes, width) and scores (n_classes, n_rows).
"""

import numpy as np

from manyway.engine.linear.losses import cross_entropy, write_curvatures
from manyway.engine.native.blas import add_product, multiply_transposed
from manyway.engine.native.compiled import compiled
from manyway.engine.native.simd import widen_loops
from manyway.engine.native.threads import map_threads, split_evenly
from manyway.matrix import Matrix

_WORK_PER_THREAD = 1 << 21  # multiplications that are worth handing to another thread; empirical
_BLOCKS_PER_PARTIAL_SUM = 16  # then a float32 sum moves into float64, which bounds its rounding error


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
        self._rows, self._labels, self._costs, self._ridge = rows, labels.astype(np.int64), costs, ridge
        self._add_up = _add_up_dense if isinstance(rows, np.ndarray) else _add_up_sparse
        work = (rows.size + 32 * len(labels)) * n_classes
        self._parts = [
            (part, rows[part]) for part in split_evenly(len(labels), min(threads, work // _WORK_PER_THREAD))
        ]
        self._no_curvatures = np.empty((0, 0), rows.dtype)

    def __call__(self, weights: np.ndarray, curvatures: np.ndarray | None = None) -> tuple[float, np.ndarray]:
        """The objective and its gradient. `curvatures` gets each row's, per class or as their mean."""
        rounded = weights.astype(self._no_curvatures.dtype)
        out = self._no_curvatures if curvatures is None else curvatures

        def add_up(share: tuple[slice, Matrix]) -> tuple[float, np.ndarray]:
            part, rows = share
            return self._add_up(rounded, rows, self._labels[part], self._costs[part], part.start, out)

        gradient = self._ridge * weights
        value = 0.5 * float(np.vdot(gradient, weights))
        for loss, share in map_threads(add_up, self._parts, len(self._parts)):
            value += loss
            gradient += share
        return value, gradient

    def input_gradient(self, weights: np.ndarray) -> np.ndarray:
        """The gradient in the rows, shaped like them."""
        return self._residuals(weights).T @ weights

    def mixed_product(self, weights: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """The derivative of the gradient in W as the rows move along `moves`, (n_rows, width)."""
        residuals, score_moves = self._residuals(weights), weights @ moves.T
        weighted = residuals.copy()  # cost × probability
        weighted[self._labels, np.arange(len(moves))] += self._costs
        score_moves -= (weighted * score_moves).sum(axis=0) / np.where(self._costs > 0, self._costs, 1)
        return residuals @ moves + (weighted * score_moves) @ self._rows

    def linearised(self, weights: np.ndarray, moves: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective, to first order, once the rows have gone by `moves`; and its gradient in W."""
        value, gradient = self(weights)
        change = float(np.vdot(self.input_gradient(weights), moves))
        return value + change, gradient + self.mixed_product(weights, moves)

    def _residuals(self, weights: np.ndarray) -> np.ndarray:
        scores = np.ascontiguousarray(weights @ self._rows.T)
        cross_entropy(scores, self._labels, self._costs)
        return scores


def _add_up_sparse(
    weights: np.ndarray,
    rows: Matrix,
    labels: np.ndarray,
    costs: np.ndarray,
    first: int,
    curvatures: np.ndarray,
) -> tuple[float, np.ndarray]:
    residuals = np.ascontiguousarray(weights @ rows.T)
    loss = cross_entropy(residuals, labels, costs)
    if len(curvatures):
        write_curvatures(residuals, costs, first, curvatures)
    return loss, residuals @ rows


@compiled
def _add_up_dense(
    weights: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    first: int,
    curvatures: np.ndarray,
) -> tuple[float, np.ndarray]:
    """In blocks that stay in the cache between their two products, and that BLAS multiplies unpacked."""
    widen_loops()
    n_classes, width = weights.shape
    # Rows per block; empirical.
    step = 256 if width < 64 else 64
    memory, partial = np.empty(n_classes * step, rows.dtype), np.zeros(weights.shape, rows.dtype)
    loss, gradient = 0.0, np.zeros(weights.shape)
    for number, start in enumerate(range(0, len(rows), step)):
        stop = min(start + step, len(rows))
        residuals = memory[: n_classes * (stop - start)].reshape(n_classes, stop - start)
        multiply_transposed(weights, rows[start:stop], residuals)
        loss += cross_entropy(residuals, labels[start:stop], costs[start:stop])
        add_product(residuals, rows[start:stop], partial)
        if len(curvatures):
            write_curvatures(residuals, costs[start:stop], first + start, curvatures)
        if (number + 1) % _BLOCKS_PER_PARTIAL_SUM == 0 or stop == len(rows):
            for label in range(n_classes):
                for column in range(width):
                    gradient[label, column] += partial[label, column]
                    partial[label, column] = 0
    return loss, gradient
