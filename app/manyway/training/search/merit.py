"""What a search maximises, shared out among the rows so that means and standard errors follow."""

from typing import Literal

import numpy as np
from scipy.special import log_softmax

from manyway.spec import Metric
from manyway.training.search.weights import fit_weights
from manyway.training.validation.calibration import calibrate
from manyway.training.validation.held_out import HeldOut

# The last is log loss with only a temperature fitted, which takes a tenth of the time of calibrating.
Merit = Metric | Literal["scaled_log_loss"]
_LEAST_PROBABILITY = 1e-15
_LEAST_LOG = -12.0  # so that one wild row does not steer


def row_outcomes(metric: Merit, scores: np.ndarray, rows: HeldOut, seed: int) -> np.ndarray:
    """All that the metric needs of a row: the class answered, or the log probability of the true one."""
    if metric == "scaled_log_loss":
        [weight] = fit_weights([scores], rows)
        return log_softmax(weight * scores, axis=1)[np.arange(len(scores)), rows.labels].clip(_LEAST_LOG)
    if metric != "log_loss":
        return scores.argmax(axis=1)
    calibration = calibrate(scores, rows, seed)
    if calibration is None:
        return np.zeros(len(scores))
    return np.log(
        np.maximum(calibration.probabilities[np.arange(len(scores)), rows.labels], _LEAST_PROBABILITY)
    )


def row_merits(metric: Merit, outcomes: np.ndarray, rows: HeldOut) -> np.ndarray:
    """Numbers whose mean is the weighted metric, and whose spread is each row's influence on it."""
    labels, weights = rows.labels, rows.weights / (rows.weights.mean() or 1.0)
    if metric in ("accuracy", "log_loss", "scaled_log_loss"):
        values = outcomes == labels if metric == "accuracy" else outcomes
        mean = np.mean(weights * values)
        return mean + weights * (values - mean)
    is_right, size = outcomes == labels, max(labels.max(), outcomes.max()) + 1
    right, true, answered = (
        np.bincount(classes, counts, size)
        for classes, counts in ((labels, weights * is_right), (labels, weights), (outcomes, weights))
    )
    # Recall is right / true, and F1 is 2·right / (true + answered).
    totals = true if metric == "balanced_accuracy" else (true + answered) / 2
    n_counted, totals = max(1, np.count_nonzero(totals)), np.maximum(totals, 1e-300)
    figures = right / totals
    shares = figures / totals
    spent = shares[labels] if metric == "balanced_accuracy" else (shares[labels] + shares[outcomes]) / 2
    influence = weights * is_right / totals[labels] - weights * spent
    return (figures.sum() + len(labels) * influence) / n_counted


def standard_error(merits: np.ndarray) -> float:
    return float(merits.std() / np.sqrt(max(1, len(merits) - 1)))
