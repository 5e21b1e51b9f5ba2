"""Temperature scaling: one positive number T, so that softmax(scores / T) is as sure as it is right.

T minimises the log loss of held-out rows, weighted as in fitting: it could undo the tilt that weights ask
for only by flattening everything. There are two guards. As in Platt's method, a share 1 / (rows + 2) of each
row counts as wrong, so that rows that are all right do not drive T to zero. And a row's loss is
capped, so that one wild row cannot flatten every probability. The loss is then not convex, so it is
tabulated on a grid of temperatures; sums over that one table give every cross-fit as well.
"""

from dataclasses import dataclass

import numpy as np

from manyway.training.held_out import N_PARTS, HeldOut

LEAST_PROBABILITY = 1e-6
# One number needs only so many rows.
ENOUGH_SCORES, ENOUGH_ROWS = 100_000, 2_000
# log2 of (typical spread of a row's scores) / T: from nearly uniform to sharper than any data supports.
GRID_STEP = 0.5
GRID = np.arange(-7, 12 + GRID_STEP, GRID_STEP)


@dataclass(frozen=True)
class Calibration:
    temperature: float
    cross_fitted: np.ndarray  # (n_rows, 1): for each row, a temperature fitted without its group


def calibrate(scores: np.ndarray, held_out: HeldOut, seed: int) -> Calibration | None:
    """None if no row can tell: one whose class its fold never saw says nothing of the final model."""
    labels, parts = held_out.labels, held_out.parts
    rows = np.flatnonzero(held_out.weights)
    if not len(rows):
        return None
    enough = max(ENOUGH_ROWS, ENOUGH_SCORES // scores.shape[1])
    if len(rows) > enough:
        rows = np.random.default_rng(seed).choice(rows, enough, replace=False)
    gaps = scores[rows] - scores[rows].max(axis=1, keepdims=True)
    spread = float(np.median(-gaps.mean(axis=1))) or 1.0
    true_probabilities = _tabulate_true_probabilities(gaps / spread, labels[rows])

    # A column for each fit: all but part 0, all but part 1, …, and last all rows.
    included = parts[rows, None] != np.arange(N_PARTS + 1)
    n_included, weights = included.sum(axis=0), included * held_out.weights[rows, None]
    if_right = -np.log(true_probabilities + LEAST_PROBABILITY) @ weights
    if_wrong = -np.log(1 - true_probabilities + LEAST_PROBABILITY) @ weights
    losses = if_right + (if_wrong - if_right) / (n_included + 2)
    temperatures = np.array([spread / 2 ** _minimum_on_grid(column) for column in losses.T])
    temperatures[n_included == 0] = 1.0
    return Calibration(float(temperatures[-1]), temperatures[parts, None])


def _tabulate_true_probabilities(gaps: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(len(GRID), n_rows): the probability of each row's class at each temperature."""
    # Classes first makes the sums fast; the floor is far below what the sharpest temperature tells apart.
    by_class = np.ascontiguousarray(np.maximum(gaps.T, -1e9), dtype=np.float32)
    true_cells = labels * len(labels) + np.arange(len(labels))
    table = np.empty((len(GRID), len(labels)))
    for step, sharpness in enumerate((2**GRID).tolist()):
        odds = np.exp(np.maximum(by_class * sharpness, -80))  # subnormal results would be slow
        table[step] = odds.take(true_cells) / odds.sum(axis=0)
    return table


def _minimum_on_grid(losses: np.ndarray) -> float:
    """The lowest point of the parabola through the lowest loss and its neighbours."""
    lowest = int(losses.argmin())
    if lowest in (0, len(GRID) - 1):
        return GRID[lowest]
    left, right = losses[[lowest - 1, lowest + 1]] - losses[lowest]
    return GRID[lowest] + GRID_STEP * (left - right) / (2 * (left + right))
