"""Softmax regression on sparse rows, by ascent on the dual, a row at a time (Shalev-Shwartz and Zhang 2016).

A row's dual variables α are a distribution over the classes, and W = Σ costᵢ·(one-hot(yᵢ) − αᵢ)·xᵢᵀ. A step
moves α towards the model's probabilities. The unpenalised intercept is handled by a proximal term, which
penalises only its change since the last pass.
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
    positive_squared_norms,
)
from manyway.engine.native.simd import aligned_zeros
from manyway.engine.problem import Control, share_done

# Passes grow with cost × squared norm; beyond this, L-BFGS is quicker. Empirical.
_MAX_COST_TIMES_NORM = 30
# The squared norm of the intercept's constant feature, as a share of the rows' mean one. Empirical.
_INTERCEPT_NORM_SHARE = 0.1


def suits_dual(rows: sparse.csr_array, costs: np.ndarray) -> bool:
    return np.mean(costs * positive_squared_norms(rows)) <= _MAX_COST_TIMES_NORM


def solve_softmax_dual(
    rows: sparse.csr_array,
    labels: np.ndarray,
    costs: np.ndarray,
    intercepts: np.ndarray,
    fit_intercept: bool,
    control: Control,
) -> tuple[np.ndarray, float, bool]:
    """Weights (width, n_classes), objective and convergence. `intercepts` are improved in place."""
    assert control.tol and control.max_iter
    n_classes, norms, csr = len(intercepts), positive_squared_norms(rows), csr_parts(rows)
    weights = aligned_zeros(rows.shape[1], -(-n_classes // PAIR) * PAIR, rows.dtype)
    alphas = (labels[:, None] == np.arange(n_classes)).astype(np.float64)
    intercept_norm, intercept_change = (
        _INTERCEPT_NORM_SHARE * norms.mean() * fit_intercept,
        np.zeros(n_classes),
    )
    state = (
        csr,
        labels.astype(np.int64),
        costs,
        norms + intercept_norm,
        alphas,
        weights,
        intercepts,
        intercept_change,
        intercept_norm,
    )
    for passes in range(1, control.max_iter + 1):
        loss, gap = _sweep(*state, passes, True)
        if gap <= 2 * control.tol * loss or passes == control.max_iter:
            loss, gap = _sweep(*state, passes, False)
            objective = loss + 0.5 * np.einsum("ij,ij->", weights, weights, dtype=np.float64)
            if (
                converged := gap + intercept_change @ intercept_change / (intercept_norm or 1)
                <= control.tol * objective
            ):
                break
        intercepts += intercept_change
        control.progress(share_done(gap / loss, control.tol))
    return weights[:, :n_classes], float(objective), bool(converged)


@compiled
def _sweep(
    csr: Csr,
    labels: np.ndarray,
    costs: np.ndarray,
    norms: np.ndarray,
    alphas: np.ndarray,
    weights: np.ndarray,
    intercepts: np.ndarray,
    intercept_change: np.ndarray,
    intercept_norm: float,
    seed: int,
    update: bool,
) -> tuple[float, float]:
    """One pass: the loss and the duality gap seen on the way, which are exact unless `update` is set."""
    (n_rows, n_classes), width = alphas.shape, weights.shape[1]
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
            alpha = alphas[row, label]
            divergence += alpha * (log_positive(alpha + 1e-300) - scores[label] + normaliser)
            moves[label] = moves[label] / total - alpha
            length += moves[label] * moves[label]
        loss += costs[row] * (normaliser - scores[labels[row]])
        gap += costs[row] * divergence
        if update:
            # The best step by a bound on the dual, in which the entropy's curvature is at least 2.
            step = min(1.0, (max(divergence, 0.0) / length + 1) / (costs[row] * norms[row] + 2))
            for label in range(n_classes):
                alphas[row, label] += step * moves[label]
                change = -costs[row] * step * moves[label]
                factors[label] = change
                intercept_change[label] += intercept_norm * change
                intercepts[label] += intercept_norm * change
            for first in range(0, width, PAIR):
                add_sparse_row(csr, row, factors, first, weights)
    return loss, gap
