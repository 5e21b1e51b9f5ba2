"""Few rows of many features. The optimal weights lie in the rows' span, so a basis of it will do."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from manyway.engine.native.threads import CELLS_PER_THREAD, map_threads, split_evenly

# Empirical: below this ratio of last to first Cholesky pivot, a float32 Gram matrix is too ill-conditioned.
_MIN_PIVOT_RATIO = 0.03
# Empirical: with more rows per column than this, the change of basis does not pay.
_MAX_ROWS_PER_COLUMN = 0.7


def has_small_span(n_rows: int, width: int) -> bool:
    return 0 < n_rows < _MAX_ROWS_PER_COLUMN * width


def in_span(wide: np.ndarray, threads: int) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """The rows in an orthonormal basis of their span, (n_rows, rank), and a map of weights back.

    The map takes (rank, n_machines) to (width, n_machines).
    """
    parts = split_evenly(wide.shape[1], min(threads, wide.size // CELLS_PER_THREAD))
    gram = sum(map_threads(lambda part: wide[:, part] @ wide[:, part].T, parts, threads))
    factor, order, rank, _ = linalg.get_lapack_funcs("pstrf", dtype=wide.dtype)(gram, lower=True)
    factor, order = np.tril(factor[:, : max(rank, 1)]), order - 1
    if wide.dtype == np.float32 and (rank < len(wide) or factor[-1, -1] < _MIN_PIVOT_RATIO * factor[0, 0]):
        return in_span(wide.astype(np.float64), threads)

    def to_features(weights: np.ndarray) -> np.ndarray:
        coefficients = np.zeros((len(wide), weights.shape[1]), wide.dtype)
        coefficients[order[:rank]] = linalg.solve_triangular(
            factor[:rank, :rank], weights[:rank], lower=True, trans="T"
        )
        return wide.T @ coefficients

    return factor[np.argsort(order)], to_features
