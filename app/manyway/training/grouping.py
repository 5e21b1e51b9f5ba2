"""Which rows must stay together in a split, lest a row be judged by a model that has seen its twin."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from manyway.tables.features import Features


def group_rows(features: Features, row_hashes: np.ndarray, named_groups: np.ndarray | None) -> np.ndarray:
    """A group number for each row, from 0 up, with at least two groups."""
    n_rows = features.n_rows
    groups = np.arange(n_rows) if named_groups is None else np.unique(named_groups, return_inverse=True)[1]
    distinct, twins = np.unique(row_hashes, return_inverse=True)
    if len(distinct) == n_rows or repeats_are_natural(features):
        return groups
    merged = _merge(groups, twins)
    return merged if merged.any() else groups


def repeats_are_natural(features: Features) -> bool:
    return False


def _merge(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The finest grouping that splits no group of either."""
    n_rows = len(first)
    links = sparse.coo_array((np.ones(n_rows), (first, second + n_rows)), shape=(2 * n_rows, 2 * n_rows))
    components = connected_components(links, directed=False)[1]
    return np.unique(components[first], return_inverse=True)[1]
