"""Which rows must stay together in a split, lest a row be judged by a model that has seen its twin."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from manyway.matrix import Matrix
from manyway.tables.schema.features import Features

MOST_DISCRETE_VALUES = 20  # a number column with more is a measurement, which can take any value


def group_rows(
    features: Features, row_hashes: np.ndarray, named_groups: np.ndarray | None
) -> tuple[np.ndarray, list[str]]:
    """A group number for each row, from 0 up, with at least two groups; and warnings."""
    n_rows = features.n_rows
    groups = np.arange(n_rows) if named_groups is None else np.unique(named_groups, return_inverse=True)[1]
    distinct, twins = np.unique(row_hashes, return_inverse=True)
    if len(distinct) == n_rows or _repeats_are_natural(features):
        return groups, []
    if named_groups is None:
        return twins, []
    merged = _merge(groups, twins)
    # One blank row in each group is enough to chain them all into one.
    if np.bincount(merged).max() > max(n_rows / 2, np.bincount(groups).max()):
        return groups, ["Duplicate rows link most groups, so validation keeps only the groups together."]
    return merged, []


def _repeats_are_natural(features: Features) -> bool:
    """Whether the columns allow no more distinct rows than there are, so that new rows will repeat too."""
    combinations = 1.0
    for n_values in _values_by_column(features):
        combinations *= n_values
        if combinations > features.n_rows:
            return False
    return True


def _values_by_column(features: Features) -> Iterator[float]:
    for codes in features.codes.T:
        yield len(np.unique(codes))
    if features.texts:
        yield math.inf
    yield from map(_few_or_endless, features.dates.values())
    yield from _values_by_number_column(features.numbers)


def _values_by_number_column(numbers: Matrix) -> Iterator[float]:
    """Adjacent columns of 0 and 1 with at most one 1 in a row spell a single category, and count as one."""
    n_rows = numbers.shape[0]
    taken, n_levels = np.zeros(n_rows, bool), 0
    for rows, values in _nonzeros_by_column(numbers):
        if (values != 1).any():
            yield _few_or_endless(np.append(values, 0) if len(rows) < n_rows else values)
        elif 0 < len(rows) < n_rows:
            if taken[rows].any():
                yield n_levels + (not taken.all())
                taken[:], n_levels = False, 0
            taken[rows] = True
            n_levels += 1
    yield n_levels + (not taken.all())


def _nonzeros_by_column(numbers: Matrix) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    if isinstance(numbers, np.ndarray):
        for column in numbers.T:
            yield np.flatnonzero(column), column[column != 0]
        return
    by_column = sparse.csc_array(numbers)
    by_column.eliminate_zeros()
    for position in np.flatnonzero(np.diff(by_column.indptr)):
        span = slice(*by_column.indptr[position : position + 2])
        yield by_column.indices[span], by_column.data[span]


def _few_or_endless(column: np.ndarray) -> float:
    n_values = len(np.unique(column))
    return n_values if n_values <= MOST_DISCRETE_VALUES else math.inf


def _merge(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The finest grouping that splits no group of either."""
    n_rows = len(first)
    links = sparse.coo_array((np.ones(n_rows), (first, second + n_rows)), shape=(2 * n_rows, 2 * n_rows))
    components = connected_components(links, directed=False)[1]
    return np.unique(components[first], return_inverse=True)[1]
