"""Preconditioners for weights with a row per class, from each row's curvature for each class.

Adding one vector to every class changes no loss, so the optimum's rows sum to zero and so do all directions.
"""

import numpy as np
from scipy import sparse

from manyway.engine.linear.hessian import (
    factor_hessian,
    sample_size,
    sample_weights,
    sampling_keys,
    update_gram,
)
from manyway.engine.linear.lbfgs import Preconditioner
from manyway.engine.linear.quasi_newton import add_scaled
from manyway.engine.native.blas import cholesky_solve
from manyway.engine.native.compiled import compiled
from manyway.engine.native.rows import MAX_HESSIAN_SIZE, positive_squared_norms
from manyway.engine.native.threads import map_threads
from manyway.matrix import Matrix

# Numbers kept for Hessian blocks and curvatures; past it all classes share one block.
_MAX_CELLS = 1 << 26  # 256 MB in float32
# Empirical: the limit on rows in a block's sample, and the least rows that justify a block for each class.
_MAX_SAMPLED_PER_FEATURE, _MIN_ROWS_PER_FEATURE = 20, 4


def choose_preconditioner(rows: Matrix, n_classes: int, ridge: np.ndarray, threads: int) -> Preconditioner:
    n_rows, width = rows.shape
    # An unpenalised intercept still needs something on its diagonal.
    ridge = np.maximum(ridge, 1e-3)
    if sparse.issparse(rows) or width > MAX_HESSIAN_SIZE:
        return Diagonal(rows, ridge)
    # With few rows, a block for each class costs more than the passes that it saves.
    by_class = (
        n_classes > 2
        and n_rows > _MIN_ROWS_PER_FEATURE * width
        and n_classes * (width * width + n_rows) <= _MAX_CELLS
    )
    n_blocks = n_classes if by_class else 1
    return HessianBlocks(rows, n_blocks, ridge, threads)


class Diagonal:
    def __init__(self, rows: Matrix, ridge: np.ndarray) -> None:
        self.curvatures = np.zeros((1, rows.shape[0]), rows.dtype)
        self._squares, self._ridge, self._diagonal = rows * rows, ridge, ridge

    def refresh(self) -> None:
        self._diagonal = self._ridge + self.curvatures[0] @ self._squares

    def solve(self, direction: np.ndarray) -> None:
        direction /= self._diagonal
        direction -= direction.mean(axis=0)


class HessianBlocks:
    def __init__(self, rows: np.ndarray, n_blocks: int, ridge: np.ndarray, threads: int) -> None:
        n_rows, width = rows.shape
        self.curvatures = np.zeros((n_blocks, n_rows), rows.dtype)
        self._rows, self._ridge, self._threads = rows, ridge, threads if rows.size > 1 << 14 else 1
        self._norms = positive_squared_norms(rows)
        self._keys = sampling_keys(n_rows)
        self._factors = np.empty((n_blocks, width, width), rows.dtype)
        self._shared = True
        self._is_first_refresh = True

    def refresh(self) -> None:
        def factor(block: int) -> None:
            _factor_block(
                self._rows,
                curvatures[block],
                self._norms,
                self._keys,
                self._ridge,
                self._factors[block],
            )

        # At the start the classes differ little, so one block serves them all.
        self._shared, self._is_first_refresh = self._is_first_refresh, False
        curvatures = self.curvatures.mean(axis=0, keepdims=True) if self._shared else self.curvatures
        map_threads(factor, range(len(curvatures)), self._threads)

    def solve(self, direction: np.ndarray) -> None:
        _solve_blocks(self._factors[:1] if self._shared else self._factors, direction)


@compiled
def _factor_block(
    rows: np.ndarray,
    curvatures: np.ndarray,
    norms: np.ndarray,
    keys: np.ndarray,
    ridge: np.ndarray,
    factor: np.ndarray,
) -> None:
    wanted, gram = np.empty(len(rows)), np.zeros(factor.shape, factor.dtype)
    sample_weights(
        curvatures, norms, keys, sample_size(len(rows), rows.shape[1], _MAX_SAMPLED_PER_FEATURE), 0.0, wanted
    )
    drawn = np.flatnonzero(wanted)
    update_gram(gram, rows, drawn, np.zeros(len(drawn)), wanted[drawn])
    factor_hessian(gram, ridge, factor)


@compiled
def _solve_blocks(factors: np.ndarray, direction: np.ndarray) -> None:
    n_classes, width = direction.shape
    rounded, mean = direction.astype(factors.dtype), np.zeros(width)
    for label in range(n_classes):
        cholesky_solve(factors[label % len(factors)], rounded[label])
        add_scaled(mean, 1 / n_classes, rounded[label])
    for label in range(n_classes):
        for column in range(width):
            direction[label, column] = rounded[label, column] - mean[column]
