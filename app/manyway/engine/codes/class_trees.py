"""Codebooks learnt from the data: binary trees of classes, a row per split (after Pujol et al. 2006).

A split is scored by the distance between the histograms of its two sides, summed over the features.
"""

import numpy as np

from manyway.engine.codes.encoders import distinct_rows
from manyway.engine.problem import Problem
from manyway.matrix import dense

# Empirical: bins per histogram, moves tried per split, and the sample that the histograms are made from.
_BINS, _PROPOSALS = 10, 25
_MAX_FEATURES, _MAX_ROWS = 256, 10_000


def class_trees(problem: Problem, n_trees: int, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    histograms, rows = _class_histograms(problem, random), []
    nodes = [random.permutation(problem.n_classes) for _ in range(n_trees)]
    while nodes:
        classes = nodes.pop()
        positive = _best_split(histograms[classes], random)
        rows.append(np.zeros(problem.n_classes, np.int8))
        rows[-1][classes] = np.where(positive, 1, -1)
        nodes += [side for side in (classes[positive], classes[~positive]) if len(side) > 1]
    return distinct_rows(np.array(rows))


def _class_histograms(problem: Problem, random: np.random.Generator) -> np.ndarray:
    """(n_classes, bins, features), over the most varied features of a sample of the rows."""
    rows = random.permutation(len(problem.labels))[:_MAX_ROWS]
    sample = problem.features[rows]
    if sample.shape[1] > _MAX_FEATURES:
        variances = (sample * sample).mean(axis=0) - sample.mean(axis=0) ** 2
        sample = sample[:, np.argsort(variances)[-_MAX_FEATURES:]]
    values = dense(sample)
    spans = np.ptp(values, axis=0)
    bins = np.minimum((values - values.min(axis=0)) / np.where(spans > 0, spans, 1) * _BINS, _BINS - 1)
    width = values.shape[1]
    cells = (problem.labels[rows, None] * _BINS + bins.astype(np.intp)) * width + np.arange(width)
    counts = np.bincount(cells.ravel(), minlength=problem.n_classes * _BINS * width)
    # The pseudo-count gives a class without rows a histogram too.
    return counts.reshape(problem.n_classes, _BINS, width) + 1e-6


def _best_split(histograms: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Which classes are positive, found by moving one class at a time while that helps."""
    n_classes, whole = len(histograms), histograms.sum(axis=0)

    def separation(side: np.ndarray) -> float:
        rest = whole - side
        return np.sqrt(np.square(side / side[:, 0].sum() - rest / rest[:, 0].sum()).sum(axis=0)).sum()

    positive = np.arange(n_classes) < n_classes // 2
    side = histograms[positive].sum(axis=0)
    best = separation(side)
    for proposal in range(_PROPOSALS if n_classes > 2 else 0):
        leaves_positive = proposal % 2 == 0
        movable = np.flatnonzero(positive == leaves_positive)
        if len(movable) > 1:
            moved = movable[random.integers(len(movable))]
            new_side = side - histograms[moved] if leaves_positive else side + histograms[moved]
            if (new_separation := separation(new_side)) > best:
                side, best, positive[moved] = new_side, new_separation, not leaves_positive
    return positive
