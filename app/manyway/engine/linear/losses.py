"""Pointwise losses. A binary loss sees the signed margin z = y·f(x) and the row's cost, C × weight.

It returns the loss, its negated derivative in z (at the optimum, the dual variable α) and its curvature.
"""

import numpy as np

from manyway.engine.native.compiled import compiled, exp_negative, inlined, log1p_unit, log_positive
from manyway.engine.native.simd import widen_loops

SQUARED_HINGE, LOGISTIC, HINGE = range(3)
BINARY_LOSSES = {"squared_hinge": SQUARED_HINGE, "logistic": LOGISTIC, "hinge": HINGE}


@inlined
def squared_hinge(margin: float, cost: float) -> tuple[float, float, float]:
    """cost · max(0, 1 − z)²."""
    shortfall = 1.0 - margin if margin < 1.0 else 0.0
    return cost * shortfall * shortfall, 2.0 * cost * shortfall, 2.0 * cost if margin < 1.0 else 0.0


@inlined
def smoothed_hinge(margin: float, cost: float, sharpness: float) -> tuple[float, float, float]:
    """The hinge with its corner replaced by a parabola (Huber smoothing) over a width of 1 / sharpness."""
    share = sharpness * (1.0 - margin)
    curvature = cost * sharpness if (share > 0.0) & (share < 1.0) else 0.0
    share = 0.0 if share < 0.0 else 1.0 if share > 1.0 else share
    return cost * share * (1.0 - margin - 0.5 * share / sharpness), cost * share, curvature


@inlined
def logistic(margin: float, cost: float) -> tuple[float, float, float]:
    """cost · log(1 + exp(−z))."""
    odds = exp_negative(abs(margin))
    likelier = 1.0 / (1.0 + odds)
    wrong = likelier if margin < 0.0 else odds * likelier
    loss = log1p_unit(odds) - (margin if margin < 0.0 else 0.0)
    return cost * loss, cost * wrong, cost * odds * likelier * likelier


@compiled
def cross_entropy(scores: np.ndarray, labels: np.ndarray, costs: np.ndarray) -> float:
    """The summed softmax loss of (n_classes, n_rows) scores, which are overwritten with its gradient."""
    widen_loops()
    n_classes, n_rows = scores.shape
    highest = scores[0].copy()
    for label in range(1, n_classes):
        for row in range(n_rows):
            highest[row] = scores[label, row] if scores[label, row] > highest[row] else highest[row]
    loss = 0.0
    for row in range(n_rows):
        loss += costs[row] * (highest[row] - scores[labels[row], row])
    sums = np.zeros(n_rows)
    for label in range(n_classes):
        for row in range(n_rows):
            odds = exp_negative(highest[row] - scores[label, row])
            scores[label, row] = odds
            sums[row] += odds
    for row in range(n_rows):
        loss += costs[row] * log_positive(sums[row])
        sums[row] = costs[row] / sums[row]
    for label in range(n_classes):
        for row in range(n_rows):
            scores[label, row] *= sums[row]
    for row in range(n_rows):
        scores[labels[row], row] -= costs[row]
    return loss


@compiled
def write_curvatures(residuals: np.ndarray, costs: np.ndarray, first: int, out: np.ndarray) -> None:
    """Write cost · p(1 − p), the Hessian's diagonal in the scores, to `out` from column `first`.

    `residuals` is `cross_entropy`'s gradient. `out` has a row per class, or one row for their mean.
    """
    (n_classes, n_rows), is_mean = residuals.shape, len(out) == 1
    for label in range(n_classes):
        target = out[0 if is_mean else label, first : first + n_rows]
        kept, share = 1.0 if is_mean and label else 0.0, 1 / n_classes if is_mean else 1.0
        for row in range(n_rows):
            # p(1 − p) is the same for the residual of a right and of a wrong class.
            size = abs(residuals[label, row])
            target[row] = kept * target[row] + share * size * (1 - size / costs[row])
