"""Integrated gradients (Sundararajan, Taly and Yan 2017) for kernel machines.

A contribution is a feature's departure from the baseline row, times the lead's mean slope on the straight
way from there.
"""

import numpy as np
from scipy import sparse

from manyway.engine.kernel.machines import KernelMachines
from manyway.matrix import Matrix, dense, squared_norms
from manyway.model.learners.family import departures

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(12)
# Shares of the way from the baseline to the row, and their weights in the mean.
_STOPS = list(zip(((_NODES + 1) / 2).tolist(), (_NODE_WEIGHTS / 2).tolist(), strict=True))


def integrated_gradients(
    machines: KernelMachines, rows: Matrix, baseline: np.ndarray, signs: np.ndarray
) -> sparse.csr_array:
    """(n_rows, n_features)."""
    moves = departures(rows, baseline)
    cells = sparse.coo_array(moves)
    with np.errstate(over="ignore", invalid="ignore"):  # a high power of a far-off row can overflow
        slopes = np.nan_to_num(_mean_slopes(machines, signs, baseline, moves, cells))
    return sparse.csr_array((slopes.clip(-1e100, 1e100) * cells.data, cells.coords), shape=cells.shape)


def _mean_slopes(
    machines: KernelMachines,
    signs: np.ndarray,
    baseline: np.ndarray,
    moves: Matrix,
    cells: sparse.coo_array,
) -> np.ndarray:
    """Along a straight way, a kernel value depends on a few inner products, which are computed once."""
    kernel, support = machines.kernel, machines.support
    start = baseline - machines.centre
    terms = sparse.coo_array(sparse.csr_array(signs) @ machines.coefficients.T)
    rows, vectors = terms.coords
    at_start = (support @ start.astype(support.dtype))[vectors].astype(np.float64)
    along = dense(moves.astype(support.dtype) @ support.T)[rows, vectors].astype(np.float64)

    def towards_support(factors: np.ndarray) -> np.ndarray:
        mixture = sparse.csr_array((factors.astype(support.dtype), terms.coords), shape=terms.shape)
        return dense(mixture @ support)[cells.coords].astype(np.float64)

    if kernel.name != "rbf":
        power = sum(
            weight * (kernel.gamma * (at_start + share * along) + kernel.coef0) ** (kernel.degree - 1)
            for share, weight in _STOPS
        )
        return towards_support(terms.data * kernel.degree * kernel.gamma * power)

    # The squared distance to a support vector is constant + linear · share + square · share².
    constant = start @ start - 2 * at_start + squared_norms(support)[vectors]
    linear, square = 2 * ((moves @ start)[rows] - along), squared_norms(moves)[rows]
    # Its gradient is a factor times the way to the vector. `late_factors` weighs each by the share gone.
    factors, late_factors = np.zeros((2, terms.nnz))
    for share, weight in _STOPS:
        distances = np.maximum(constant + share * (linear + share * square), 0)
        factor = 2 * kernel.gamma * weight * terms.data * np.exp(-kernel.gamma * distances)
        factors += factor
        late_factors += share * factor
    total, late_total = (np.bincount(rows, each, len(signs))[cells.row] for each in (factors, late_factors))
    return towards_support(factors) - total * start[cells.col] - late_total * cells.data
