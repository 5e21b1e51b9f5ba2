"""Nearest neighbours, the adversary that finds any pattern in few dimensions."""

import numpy as np
from scipy.spatial import KDTree

from manyway.engine.problem import Problem

_COUNTS = (1, 5, 25, 100)  # values of k, from local to smooth; empirical
# Pseudo-counts, shared out by class frequency, so that a few votes never give a probability of 1.
_PRIOR_ROWS = 2.0


def neighbour_probabilities(known: Problem, rows: np.ndarray) -> list[np.ndarray]:
    """(n_rows, n_classes) for several neighbourhood sizes. Equal rows are one neighbour with many votes."""
    distinct, inverse = np.unique(known.features, axis=0, return_inverse=True)
    votes = np.zeros((len(distinct), known.n_classes), np.float32)
    np.add.at(votes, (inverse, known.labels), 1)
    prior = _PRIOR_ROWS * (votes.sum(axis=0) + 0.5) / (votes.sum() + 0.5 * known.n_classes)
    most = min(_COUNTS[-1], len(distinct))
    totals, found = np.tile(prior, (len(rows), 1)), []
    for count, neighbours in enumerate(
        KDTree(distinct).query(rows, range(1, most + 1), eps=0.5)[1].T, start=1
    ):
        totals += votes[neighbours]
        if count in _COUNTS or count == most:
            found.append(totals / totals.sum(axis=1, keepdims=True))
    return found
