"""Few rows of many features. The optimal weights lie in the rows' span, so a basis of it will do."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from manyway.engine.native.threads import map_threads, split_evenly

# Rows that stand this far apart, for their size, lose nothing to a float32 Gram matrix.
_WELL_APART = 0.03


def has_small_span(n_rows: int, width: int) -> bool:
    return 0 < n_rows < 0.7 * width


def in_span(wide: np.ndarray, threads: int) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """The rows in an orthonormal basis of their span, and the way back for weights (a column each)."""
    parts = split_evenly(wide.shape[1], min(threads, wide.size >> 18))
    gram = sum(map_threads(lambda part: wide[:, part] @ wide[:, part].T, parts, threads))
    factor, order, rank, _ = linalg.get_lapack_funcs("pstrf", dtype=wide.dtype)(gram, lower=True)
    factor, order = np.tril(factor[:, : max(rank, 1)]), order - 1
    if wide.dtype == np.float32 and (rank < len(wide) or factor[-1, -1] < _WELL_APART * factor[0, 0]):
        return in_span(wide.astype(np.float64), threads)

    def lift(weights: np.ndarray) -> np.ndarray:
        shares = np.zeros((len(wide), weights.shape[1]), wide.dtype)
        shares[order[:rank]] = linalg.solve_triangular(
            factor[:rank, :rank], weights[:rank], lower=True, trans="T"
        )
        return wide.T @ shares

    return factor[np.argsort(order)], lift
