"""Fitting the curve that makes probabilities as sure as they are right.

The curve's slopes minimise the log loss of held-out rows, weighted as in fitting. Equal slopes are
temperature scaling, and a prior pulls them that way, so few rows fit little more than a temperature.
There are two guards. As in Platt's method, a share 1 / (rows + 2) of each row counts as wrong, so that rows
that are all right do not lead to certainty. And gaps are capped and wild rows left out, so that no one row
can sway the fit.
"""

from dataclasses import dataclass

import numpy as np

from manyway.model.calibrator import Calibrator, Curve, Cutoffs, conformal_rank
from manyway.training.validation.held_out import N_PARTS, HeldOut

COVERAGES = (0.9, 0.95, 0.99)  # of the label sets that a report measures
# A handful of slopes need only so many rows.
ENOUGH_SCORES, ENOUGH_ROWS = 60_000, 1_000
# The curve has knots at these quantiles of the label's lead; most mistakes have small leads.
KNOTS = (0.1, 0.4, 0.8)
# A gap is the top score less another class's. In units of the median row's widest gap, gaps are capped at the
# first of these, and a row with one beyond the second is left out.
WIDEST_GAP, WILD_GAP = 3, 30
STIFFNESS = 2.0  # the precision of the prior on the log-ratio of neighbouring slopes
LOG_SLOPE_RANGE = (-7.0, 12.0)  # per widest gap: from nearly uniform to sharper than any data supports
MOST_STEPS, SETTLED = 25, 0.02  # Fisher scoring stops once no slope moves by 2%
LAST_RISE = 200.0  # in log-odds, after which the curve is flat


@dataclass(frozen=True)
class Calibration:
    calibrator: Calibrator
    probabilities: np.ndarray  # (n_rows, n_classes), each row's by a curve fitted without its part
    cutoffs: np.ndarray  # (len(COVERAGES), n_rows): of each row's label sets, from the other parts


def calibrate(scores: np.ndarray, held_out: HeldOut, seed: int) -> Calibration | None:
    """None if no row can tell: one whose class its fold never saw says nothing of the final model."""
    rows = np.flatnonzero(held_out.weights)
    if not len(rows):
        return None
    enough = max(ENOUGH_ROWS, ENOUGH_SCORES // scores.shape[1])
    if len(rows) > enough:
        rows = np.random.default_rng(seed).choice(rows, enough, replace=False)
    *without_part, curve = _fit_curves(scores[rows], held_out.take(rows))
    # By the stored curve, so that new rows which tie with a cutoff, as whole-number scores do, reach it.
    of_truth = _true_probabilities(curve, scores, held_out.labels)
    worst_first = np.argsort(of_truth)
    probabilities, cutoffs = np.empty(scores.shape), np.empty((len(COVERAGES), N_PARTS))
    for part, others_curve in enumerate(without_part):
        own = held_out.parts == part
        probabilities[own] = others_curve.probabilities(scores[own])
        cutoffs[:, part] = _cutoffs(others_curve, scores, held_out.labels, worst_first[~own[worst_first]])
    return Calibration(Calibrator(curve, Cutoffs.of(of_truth)), probabilities, cutoffs[:, held_out.parts])


def _true_probabilities(curve: Curve, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return curve.probabilities(scores)[np.arange(len(labels)), labels]


def _cutoffs(curve: Curve, scores: np.ndarray, labels: np.ndarray, worst_first: np.ndarray) -> np.ndarray:
    """For each of COVERAGES, what the curve gives the true class of the row at the conformal rank."""
    ranks = np.array([conformal_rank(len(worst_first), coverage) for coverage in COVERAGES])
    rows, cutoffs = worst_first[ranks[ranks > 0] - 1], np.zeros(len(ranks))
    cutoffs[ranks > 0] = _true_probabilities(curve, scores[rows], labels[rows])
    return cutoffs


def _fit_curves(scores: np.ndarray, rows: HeldOut) -> list[Curve]:
    """On all rows but part 0, all but part 1, …, and last on all."""
    gaps = scores.max(axis=1) - np.ascontiguousarray(scores.T)  # classes first makes the sums fast
    widest = gaps.max(axis=0)
    unit = float(np.median(widest)) or 1.0
    gaps = np.minimum(gaps / unit, WIDEST_GAP)
    leads = np.partition(gaps, 1, axis=0)[1]
    knots = np.unique(np.append(0, np.quantile(leads, KNOTS, method="lower")))
    knots = knots[knots < WIDEST_GAP]

    included = (rows.parts != np.arange(N_PARTS + 1)[:, None]) & (widest < WILD_GAP * unit)
    counts, weights = included.sum(axis=1, keepdims=True), included * rows.weights
    weights = weights * counts / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    if_right = weights @ _segments(gaps[rows.labels, np.arange(len(scores))], leads, knots).T
    if_wrong = weights @ _segments(leads, leads, knots).T
    observed = if_right + (if_wrong - if_right) / (counts + 2)
    slopes = _fit_slopes(_segments(gaps, leads, knots), weights.astype(np.float32), observed)
    return [_curve(knots * unit, fitted / unit) for fitted in slopes]


def _segments(gaps: np.ndarray, leads: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(n_slopes, *gaps.shape): each gap to the top score, cut at the knots and at the runner-up."""
    shape = (-1,) + (1,) * gaps.ndim
    starts, lengths = knots.reshape(shape), np.diff(knots, append=WIDEST_GAP).reshape(shape)
    led = np.minimum(gaps, leads)
    return np.concatenate([np.clip(led - starts, 0, lengths), [gaps - led]], dtype=np.float32)


def _fit_slopes(segments: np.ndarray, weights: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """(n_fits, n_slopes), by Fisher scoring on the slopes' logarithms, which keeps them positive."""
    n_slopes = len(segments)
    differences = np.diff(np.eye(n_slopes), axis=0)
    prior = STIFFNESS * differences.T @ differences
    products = (segments[:, None] * segments).reshape(n_slopes**2, -1)
    log_slopes = np.full(observed.shape, 1.5)
    for _ in range(MOST_STEPS):
        slopes = np.exp(log_slopes)
        expected, covariance = _moments(slopes, segments, products, weights)
        gradient = slopes * (observed - expected) + log_slopes @ prior
        curvature = slopes[:, :, None] * covariance * slopes[:, None, :] + prior + 1e-3 * np.eye(n_slopes)
        step = np.linalg.solve(curvature, gradient[:, :, None])[:, :, 0]
        step /= np.maximum(1, np.abs(step).max(axis=1, keepdims=True))
        log_slopes, before = np.clip(log_slopes - step, *LOG_SLOPE_RANGE), log_slopes
        if np.abs(log_slopes - before).max() < SETTLED:
            break
    return np.exp(log_slopes)


def _moments(
    slopes: np.ndarray, segments: np.ndarray, products: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each fit, the mean and covariance of a row's segments over its classes, summed over rows."""
    n_fits, n_slopes = slopes.shape
    log_odds = -slopes.astype(np.float32) @ segments.reshape(n_slopes, -1)
    np.maximum(log_odds, -40, out=log_odds)  # subnormal results would be slow
    odds = np.exp(log_odds, out=log_odds).reshape(n_fits, *segments.shape[1:])
    totals = odds.sum(axis=1, keepdims=True)
    means = np.einsum("fcr,bcr->fbr", odds, segments) / totals
    odds *= weights[:, None] / totals
    squares = (odds.reshape(n_fits, -1) @ products.T).reshape(n_fits, n_slopes, n_slopes)
    weighted = means * weights[:, None]
    return weighted.sum(axis=2), squares - weighted @ means.transpose(0, 2, 1)


def _curve(knots: np.ndarray, slopes: np.ndarray) -> Curve:
    leads = np.append(knots, knots[-1] + LAST_RISE / slopes[-2])
    return Curve(leads, np.append(0, np.cumsum(np.diff(leads) * slopes[:-1])), float(slopes[-1]))
