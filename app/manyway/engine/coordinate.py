"""Binary machines on sparse or very wide rows, by coordinate descent on the dual.

Hsieh et al. 2008 for the hinges; Yu, Huang and Lin 2011 for the logistic loss. Sixteen machines are
interleaved, their weights for one feature side by side, so that one pass over a row serves them all.
The duality gap says when to stop.
"""

import numpy as np
from scipy import sparse

from manyway.engine.compiled import compiled, draw_below, inlined
from manyway.engine.losses import HINGE, LOGISTIC, logistic, squared_hinge
from manyway.engine.rows import Csr, csr_parts, multiply_sparse_row
from manyway.engine.simd import LANES, load, multiply_add, splat, store

MACHINES_PER_BLOCK = 2 * LANES


def solve_dual(
    loss: int,
    rows: sparse.csr_array,
    labels: np.ndarray,
    costs: np.ndarray,
    codes: np.ndarray,
    tol: float,
    max_passes: int,
) -> tuple[np.ndarray, float, bool]:
    """Weights (a column for each row of `codes`), their summed objective, and whether they converged."""
    signs = np.zeros((codes.shape[1], MACHINES_PER_BLOCK))
    signs[:, : len(codes)] = codes.T
    members = np.flatnonzero(np.abs(signs).sum(axis=1)[labels] * costs)
    weights = np.zeros((rows.shape[1], MACHINES_PER_BLOCK), rows.dtype)
    csr = csr_parts(rows)
    objective, converged = _descend(
        loss, csr, members, signs[labels[members]], costs[members], weights, tol, max_passes
    )
    return weights[:, : len(codes)], objective, converged


@inlined
def _add_row(csr: Csr, row: int, factors: np.ndarray, weights: np.ndarray) -> None:
    starts, columns, values = csr
    low, high = load(factors, 0), load(factors, LANES)
    for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        value, offset = splat(weights, values[entry]), columns[entry] * MACHINES_PER_BLOCK
        store(weights, offset, multiply_add(low, value, load(weights, offset)))
        store(weights, offset + LANES, multiply_add(high, value, load(weights, offset + LANES)))


@inlined
def _hinge_step(
    loss: int, margin: float, alpha: float, cost: float, norm: float
) -> tuple[float, float, float]:
    """The row's loss, its share of the duality gap, and its best dual variable."""
    if loss == HINGE:
        row_loss, softness, most = cost * (1.0 - margin if margin < 1.0 else 0.0), 0.0, cost
    else:
        row_loss, softness, most = squared_hinge(margin, cost)[0], 0.5 / cost, np.inf
    gap = row_loss - alpha * (1.0 - margin - 0.5 * softness * alpha)
    best = alpha + (1.0 - margin - softness * alpha) / (norm + softness + 1e-30)
    return row_loss, gap, 0.0 if best < 0.0 else most if best > most else best


@inlined
def _logistic_step(
    margin: float, alpha: float, anchor: float, cost: float, norm: float
) -> tuple[float, float, float, float]:
    """As `_hinge_step`, with the dual variable written as the loss's pull at the margin `anchor`."""
    row_loss = logistic(margin, cost)[0]
    anchor_loss, pull, curvature = logistic(anchor, cost)
    gap = row_loss - anchor_loss + alpha * (margin - anchor)
    for _ in range(3):
        moved = anchor - (anchor - margin - norm * (pull - alpha)) / (1.0 + norm * curvature)
        # Newton's method cannot overshoot from the inflection point outwards.
        anchor = 0.0 if moved * anchor < 0.0 else moved
        _, pull, curvature = logistic(anchor, cost)
    return row_loss, gap, pull, anchor


@compiled
def _descend(
    loss: int,
    csr: Csr,
    members: np.ndarray,
    signs: np.ndarray,
    costs: np.ndarray,
    weights: np.ndarray,
    tol: float,
    max_passes: int,
) -> tuple[float, bool]:
    n_rows = len(members)
    alphas = np.zeros((n_rows, MACHINES_PER_BLOCK))
    anchors = np.full((n_rows if loss == LOGISTIC else 0, MACHINES_PER_BLOCK), 40.0)
    outputs, factors = (
        np.zeros(MACHINES_PER_BLOCK, weights.dtype),
        np.zeros(MACHINES_PER_BLOCK, weights.dtype),
    )
    order, n_active = np.arange(n_rows), n_rows
    random, checking, next_check, objective = np.uint64(1), False, 0.1, np.inf
    passes = 0
    while True:
        # A checking pass visits every row and changes nothing, so that its gap is exact.
        n_visited, n_active = n_rows if checking else n_active, 0
        total_loss = total_gap = 0.0
        for place in range(n_visited):
            random, ahead = draw_below(random, n_visited - place)
            drawn = place + ahead
            index, order[drawn] = order[drawn], order[place]
            norm, cost = multiply_sparse_row(csr, members[index], weights, outputs, 0), costs[index]
            n_moved = n_near = 0
            for lane in range(MACHINES_PER_BLOCK):
                sign, alpha = signs[index, lane], alphas[index, lane]
                margin = sign * outputs[lane]
                if loss == LOGISTIC:
                    row_loss, gap, best, anchor = _logistic_step(
                        margin, alpha, anchors[index, lane], cost, norm
                    )
                    anchors[index, lane] = anchors[index, lane] if checking else anchor
                else:
                    row_loss, gap, best = _hinge_step(loss, margin, alpha, cost, norm)
                total_loss += abs(sign) * row_loss
                total_gap += abs(sign) * gap
                change = 0.0 if checking else abs(sign) * (best - alpha)
                alphas[index, lane], factors[lane] = alpha + change, sign * change
                n_moved += change != 0.0
                n_near += (sign != 0.0) & ((alpha > 0.0) | (margin < 1.1))
            if n_moved:
                _add_row(csr, members[index], factors, weights)
            # Rows that are well clear of every margin sit out until the next check.
            order[place] = order[n_active] if n_near or n_moved else index
            if n_near or n_moved:
                order[n_active] = index
                n_active += 1
        passes += not checking
        if checking or passes <= 2:
            objective = total_loss
            for weight in weights.ravel():
                objective += 0.5 * weight * weight
        if checking and (total_gap <= 4 * tol * objective or passes >= max_passes):
            return objective, total_gap <= 4 * tol * objective
        if checking:
            next_check = max(
                0.03 * total_gap / objective, 6 * tol if total_gap > 12 * tol * objective else 3 * tol
            )
        checking = not checking and (
            total_gap <= next_check * objective or passes >= max_passes or passes % 100 == 0
        )
