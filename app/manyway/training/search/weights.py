"""The weights of a blend: not negative, and minimising the log loss of softmax(Σ weight × scores)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from manyway.training.validation.held_out import HeldOut

ENOUGH_SCORES, ENOUGH_ROWS = 120_000, 1000  # for a handful of weights
# In units of a member's typical range of scores in a row: the most that one row can count against it, and
# the spread of a prior on its weight, which keeps the weight finite if no row is wrong.
WIDEST_GAP, PRIOR_SPREAD = 4.0, 30.0
_MOST_STEPS, _SETTLED = 20, 1e-3  # Newton's method stops once a step promises this share of one row's loss
_LEAST_WEIGHT = 1e-3  # so that scores still rank the classes where they tell nothing

# From a blend's mean loss, what each member must take off it to stay.
Prices = Callable[[float], np.ndarray]


class _Point(NamedTuple):
    weights: np.ndarray
    loss: float
    gradient: np.ndarray
    hessian: np.ndarray


def fit_weights(scores: Sequence[np.ndarray], rows: HeldOut, prices: Prices | None = None) -> np.ndarray:
    """A weight for each member's (n_rows, n_classes) scores. With `prices`, those not worth theirs get 0."""
    used, enough = np.flatnonzero(rows.weights), max(ENOUGH_ROWS, ENOUGH_SCORES // scores[0].shape[1])
    if not len(used):
        return np.eye(len(scores))[0]
    if len(used) > enough:
        used = np.random.default_rng(0).choice(used, enough, replace=False)
    # (n_members, n_classes, n_rows): each class's score less the true one's. Rows last makes the sums fast.
    gaps = np.array([(own[used] - own[used, rows.labels[used], None]).T for own in scores])
    units = np.median(np.ptp(gaps, axis=1), axis=1)
    units[units == 0] = 1
    gaps = np.clip(gaps / units[:, None, None], -WIDEST_GAP, WIDEST_GAP).astype(np.float32)
    shares = (rows.weights[used] / rows.weights[used].sum()).astype(np.float32)
    members = np.arange(len(scores))
    point = _minimise(gaps, shares, np.full(len(scores), 2 / len(scores)))
    while prices and np.count_nonzero(point.weights) > 1:
        kept = np.flatnonzero(point.weights)
        members, weights, inverse = (
            members[kept],
            point.weights[kept],
            np.linalg.inv(point.hessian[np.ix_(kept, kept)]),
        )
        # By the quadratic model, what the loss rises if a member goes and the others make up for it.
        worth = weights**2 / (2 * inverse.diagonal()) / prices(point.loss)[members]
        if worth.min() >= 1:
            point = point._replace(weights=weights)
            break
        gone = worth.argmin()
        start = np.delete(weights - inverse[gone] * weights[gone] / inverse[gone, gone], gone).clip(0)
        members = np.delete(members, gone)
        point = _minimise(gaps[members], shares, start)
    found = np.zeros(len(scores))
    found[members] = point.weights
    if not found.any():
        found[members[point.gradient.argmin()]] = _LEAST_WEIGHT
    return found / units


def _minimise(gaps: np.ndarray, shares: np.ndarray, start: np.ndarray) -> _Point:
    """Newton's method. Each step goes to the quadratic model's minimum over non-negative weights."""
    point = _evaluate(gaps, shares, start)
    for _ in range(_MOST_STEPS):
        factor = np.linalg.cholesky(point.hessian)
        goal, _ = nnls(
            factor.T, factor.T @ point.weights - np.linalg.solve(factor, point.gradient), maxiter=1000
        )
        step = goal - point.weights
        if -point.gradient @ step < _SETTLED / len(shares):
            return point._replace(weights=goal)
        for length in (1, 0.4, 0.1, 0.02):
            if (tried := _evaluate(gaps, shares, point.weights + length * step)).loss < point.loss:
                break
        else:
            break
        point = tried
    return point


def _evaluate(gaps: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> _Point:
    flat = gaps.reshape(len(gaps), -1)
    log_odds = (weights.astype(np.float32) @ flat).reshape(gaps.shape[1:])
    top = log_odds.max(axis=0)
    odds = np.exp(np.maximum(log_odds - top, -40))  # subnormal results would be slow
    totals = odds.sum(axis=0)
    odds /= totals
    means = np.einsum("mcr,cr->mr", gaps, odds)
    squares = ((flat * (odds * shares).ravel()) @ flat.T).astype(np.float64)
    prior = 1 / (PRIOR_SPREAD**2 * len(shares))
    # The second term covers float32's rounding, where members are nearly alike.
    hessian = squares - (means * shares) @ means.T + np.diag(prior + 1e-5 * squares.diagonal())
    loss = float((top + np.log(totals)).astype(np.float64) @ shares) + prior * (weights @ weights) / 2
    return _Point(weights, loss, means @ shares + prior * weights, hessian)
