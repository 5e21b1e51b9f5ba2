"""Softmax regression on sparse rows, by ascent on the dual, a row at a time (Shalev-Shwartz and Zhang 2016).

Each row holds a belief p over the classes, and W = Σ costᵢ·(one-hot(yᵢ) − pᵢ)·xᵢᵀ. A step moves p towards the
model's probabilities. The free intercept is penalised only for leaving its value of the last pass.
"""

import numpy as np
from scipy import sparse

from manyway.engine.linear.visits import plan_visits
from manyway.engine.native.compiled import compiled, exp_negative, log_positive
from manyway.engine.native.rows import (
    PAIR,
    Csr,
    add_sparse_row,
    csr_parts,
    multiply_sparse_row,
    squared_norms,
)
from manyway.engine.native.simd import aligned_zeros
from manyway.engine.problem import Control, share_done

# Passes grow with cost × squared norm; beyond this, L-BFGS is quicker.
_STIFFEST = 30


def suits_dual(rows: sparse.csr_array, costs: np.ndarray) -> bool:
    return np.mean(costs * squared_norms(rows)) <= _STIFFEST


def solve_softmax_dual(
    rows: sparse.csr_array,
    labels: np.ndarray,
    costs: np.ndarray,
    intercepts: np.ndarray,
    fit_intercept: bool,
    control: Control,
) -> tuple[np.ndarray, float, bool]:
    """Weights (a column per class), objective and convergence. `intercepts` are improved in place."""
    assert control.tol and control.max_iter
    n_classes, norms, csr = len(intercepts), squared_norms(rows), csr_parts(rows)
    weights = aligned_zeros(rows.shape[1], -(-n_classes // PAIR) * PAIR, rows.dtype)
    beliefs = (labels[:, None] == np.arange(n_classes)).astype(np.float64)
    # The squared size of the constant feature that stands for the intercept, and how far that has moved it.
    reach, drift = 0.1 * norms.mean() * fit_intercept, np.zeros(n_classes)
    state = csr, labels.astype(np.int64), costs, norms + reach, beliefs, weights, intercepts, drift, reach
    for passes in range(1, control.max_iter + 1):
        loss, gap = _sweep(*state, passes, True)
        if gap <= 2 * control.tol * loss or passes == control.max_iter:
            loss, gap = _sweep(*state, passes, False)
            objective = loss + 0.5 * np.einsum("ij,ij->", weights, weights, dtype=np.float64)
            if converged := gap + drift @ drift / (reach or 1) <= control.tol * objective:
                break
        intercepts += drift
        control.progress(share_done(gap / loss, control.tol))
    return weights[:, :n_classes], float(objective), bool(converged)


@compiled
def _sweep(
    csr: Csr,
    labels: np.ndarray,
    costs: np.ndarray,
    norms: np.ndarray,
    beliefs: np.ndarray,
    weights: np.ndarray,
    intercepts: np.ndarray,
    drift: np.ndarray,
    reach: float,
    seed: int,
    moving: bool,
) -> tuple[float, float]:
    """One pass: the loss and the duality gap seen on the way, which are exact if nothing is `moving`."""
    (n_rows, n_classes), width = beliefs.shape, weights.shape[1]
    outputs, factors = np.zeros(width, weights.dtype), np.zeros(width, weights.dtype)
    scores, moves, visits = np.empty(n_classes), np.empty(n_classes), np.zeros(n_rows, np.int64)
    plan_visits(np.arange(n_rows), np.zeros(n_rows), np.uint64(seed), visits)
    loss = gap = 0.0
    for visit in visits:
        row = int(visit)
        for first in range(0, width, PAIR):
            multiply_sparse_row(csr, row, weights, first, outputs, first)
        highest, total = -np.inf, 0.0
        for label in range(n_classes):
            scores[label] = outputs[label] + intercepts[label]
            highest = max(highest, scores[label])
        for label in range(n_classes):
            moves[label] = exp_negative(highest - scores[label])
            total += moves[label]
        normaliser, divergence, length = highest + log_positive(total), 0.0, 1e-300
        for label in range(n_classes):
            belief = beliefs[row, label]
            divergence += belief * (log_positive(belief + 1e-300) - scores[label] + normaliser)
            moves[label] = moves[label] / total - belief
            length += moves[label] * moves[label]
        loss += costs[row] * (normaliser - scores[labels[row]])
        gap += costs[row] * divergence
        if moving:
            # The best step by a bound on the dual, in which the entropy's curvature is at least 2.
            step = min(1.0, (max(divergence, 0.0) / length + 1) / (costs[row] * norms[row] + 2))
            for label in range(n_classes):
                beliefs[row, label] += step * moves[label]
                change = -costs[row] * step * moves[label]
                factors[label] = change
                drift[label] += reach * change
                intercepts[label] += reach * change
            for first in range(0, width, PAIR):
                add_sparse_row(csr, row, factors, first, weights)
    return loss, gap
