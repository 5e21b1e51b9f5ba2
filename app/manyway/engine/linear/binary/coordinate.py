"""Binary machines on sparse or very wide rows, by coordinate descent on the dual.

Hsieh et al. 2008 for the hinges; Yu, Huang and Lin 2011 for the logistic loss. Sixteen machines are
interleaved, their weights for one feature side by side, so that one pass over a row serves them all.
The duality gap says when to stop.
"""

import numpy as np
from scipy import sparse

from manyway.engine.linear.losses import HINGE, LOGISTIC, logistic, squared_hinge
from manyway.engine.linear.visits import plan_visits
from manyway.engine.native.compiled import compiled, inlined
from manyway.engine.native.rows import PAIR, Csr, add_sparse_row, csr_parts, multiply_sparse_row
from manyway.engine.native.simd import aligned_zeros

MACHINES_PER_BLOCK = PAIR
# Empirical, as is the schedule of checks at the end of `_descend`. The duality gap overstates the distance to
# the optimum, so it may be this many times `tol`.
_GAP_SLACK = 4
# Shrinking: a row with α = 0 and every margin above this is skipped until the next check.
_SHRINK_MARGIN = 1.1
_NEWTON_STEPS = 3  # on one logistic dual variable
_START_MARGIN = 40.0  # stands for α = 0, as exp(−40) is below float64's precision


def solve_dual(
    loss: int,
    rows: sparse.csr_array,
    norms: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    codes: np.ndarray,
    tol: float,
    max_passes: int,
) -> tuple[np.ndarray, float, bool]:
    """Weights, (width, len(codes)), their summed objective, and whether they converged."""
    signs = np.zeros((codes.shape[1], MACHINES_PER_BLOCK))
    signs[:, : len(codes)] = codes.T
    members = np.flatnonzero(np.abs(signs).sum(axis=1)[labels] * costs)
    weights = aligned_zeros(rows.shape[1], MACHINES_PER_BLOCK, rows.dtype)
    csr = csr_parts(rows)
    objective, converged = _descend(
        loss, csr, norms, members, signs[labels[members]], costs[members], weights, tol, max_passes
    )
    return weights[:, : len(codes)], objective, converged


@inlined
def _hinge_step(
    loss: int, margin: float, alpha: float, cost: float, norm: float
) -> tuple[float, float, float]:
    """The row's loss, its share of the duality gap, and its best dual variable."""
    if loss == HINGE:
        row_loss, diagonal, upper = cost * (1.0 - margin if margin < 1.0 else 0.0), 0.0, cost
    else:
        row_loss, diagonal, upper = squared_hinge(margin, cost)[0], 0.5 / cost, np.inf
    gap = row_loss - alpha * (1.0 - margin - 0.5 * diagonal * alpha)
    best = alpha + (1.0 - margin - diagonal * alpha) / (norm + diagonal + 1e-30)
    return row_loss, gap, 0.0 if best < 0.0 else upper if best > upper else best


@inlined
def _logistic_step(
    margin: float, alpha: float, dual_margin: float, cost: float, norm: float
) -> tuple[float, float, float, float]:
    """As `_hinge_step`, with α stored as the `dual_margin` at which the loss's derivative is −α."""
    row_loss = logistic(margin, cost)[0]
    dual_loss, new_alpha, curvature = logistic(dual_margin, cost)
    gap = row_loss - dual_loss + alpha * (margin - dual_margin)
    for _ in range(_NEWTON_STEPS):
        moved = dual_margin - (dual_margin - margin - norm * (new_alpha - alpha)) / (1.0 + norm * curvature)
        # Newton's method cannot overshoot from the inflection point outwards.
        dual_margin = 0.0 if moved * dual_margin < 0.0 else moved
        _, new_alpha, curvature = logistic(dual_margin, cost)
    return row_loss, gap, new_alpha, dual_margin


@compiled
def _descend(
    loss: int,
    csr: Csr,
    norms: np.ndarray,
    members: np.ndarray,
    signs: np.ndarray,
    costs: np.ndarray,
    weights: np.ndarray,
    tol: float,
    max_passes: int,
) -> tuple[float, bool]:
    n_rows = len(members)
    alphas = np.zeros((n_rows, MACHINES_PER_BLOCK))
    dual_margins = np.full((n_rows if loss == LOGISTIC else 0, MACHINES_PER_BLOCK), _START_MARGIN)
    outputs, factors = (
        np.zeros(MACHINES_PER_BLOCK, weights.dtype),
        np.zeros(MACHINES_PER_BLOCK, weights.dtype),
    )
    active, n_active, gaps, is_near = np.arange(n_rows), n_rows, np.zeros(n_rows), np.ones(n_rows, np.bool_)
    all_rows, visits = np.arange(n_rows), np.zeros(2 * n_rows, np.int64)
    random, checking, next_check, objective = np.uint64(1), False, 0.1, np.inf
    passes = 0
    while True:
        # A checking pass visits every row and changes nothing, so that its gap is exact.
        random, n_visits = plan_visits(active[:n_active], gaps, random, visits)
        total_loss = 0.0
        for index in all_rows if checking else visits[:n_visits]:
            multiply_sparse_row(csr, members[index], weights, 0, outputs, 0)
            norm, cost = norms[members[index]], costs[index]
            n_moved, n_near, row_gap = 0, 0, 0.0
            for lane in range(MACHINES_PER_BLOCK):
                sign, alpha = signs[index, lane], alphas[index, lane]
                margin = sign * outputs[lane]
                if loss == LOGISTIC:
                    row_loss, gap, best, dual_margin = _logistic_step(
                        margin, alpha, dual_margins[index, lane], cost, norm
                    )
                    dual_margins[index, lane] = dual_margins[index, lane] if checking else dual_margin
                else:
                    row_loss, gap, best = _hinge_step(loss, margin, alpha, cost, norm)
                total_loss += abs(sign) * row_loss
                row_gap += abs(sign) * gap
                change = 0.0 if checking else abs(sign) * (best - alpha)
                alphas[index, lane], factors[lane] = alpha + change, sign * change
                n_moved += change != 0.0
                n_near += (sign != 0.0) & ((alpha > 0.0) | (margin < _SHRINK_MARGIN))
            if n_moved:
                add_sparse_row(csr, members[index], factors, 0, weights)
            gaps[index], is_near[index] = row_gap, n_near + n_moved > 0
        # Shrinking: rows well clear of every margin are skipped until the next check.
        n_active, total_gap = 0, 0.0
        for index in range(n_rows):
            active[n_active] = index
            n_active += is_near[index]
            total_gap += gaps[index]
        passes += not checking
        if checking or passes <= 2:
            objective = total_loss
            for weight in weights.ravel():
                objective += 0.5 * weight * weight
        if checking and (total_gap <= _GAP_SLACK * tol * objective or passes >= max_passes):
            return objective, total_gap <= _GAP_SLACK * tol * objective
        if checking:
            next_check = max(
                0.03 * total_gap / objective, 6 * tol if total_gap > 12 * tol * objective else 3 * tol
            )
        checking = not checking and (
            total_gap <= next_check * objective or passes >= max_passes or passes % 100 == 0
        )
