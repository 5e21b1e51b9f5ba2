"""A problem as boosting reads it: its values in bins, and its fitted rows first."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from manyway.engine.problem import Problem
from manyway.engine.trees.bins import MOST_EDGES, find_edges, search_table, to_bins
from manyway.engine.trees.machines import MOST_SPARSE_COLUMNS

_MOST_SPARSE_CELLS = 1 << 29  # a byte each, once binned
_FEWEST_SPARSE_COLUMNS = 256


class Binned(NamedTuple):
    columns: np.ndarray  # (n_columns,), int32: which of the features they are
    edges: list[np.ndarray]
    n_bins: np.ndarray  # (n_columns,): with the gaps'
    is_category: np.ndarray  # (n_columns,)
    chances: np.ndarray  # (n_columns,): how likely each is to be offered to a tree, in proportion
    bins: np.ndarray  # (n_columns, n_rows), uint8
    labels: np.ndarray
    weights: np.ndarray  # the fitted rows' have a mean of 1, so that penalties do not depend on their unit
    judges: np.ndarray
    n_fitted: int


def bin_problem(problem: Problem, threads: int) -> Binned:
    features, n_features = problem.features, problem.features.shape[1]
    judges = np.full(len(problem.labels), -1) if problem.judges is None else problem.judges
    columns, chances = np.arange(n_features, dtype=np.int32), np.ones(n_features)
    if not isinstance(features, np.ndarray) and n_features > _FEWEST_SPARSE_COLUMNS:
        columns, chances = _screen(features, problem.labels, problem.weights * (judges < 0))
    is_category = (
        np.zeros(len(columns), bool) if problem.categorical is None else problem.categorical[columns]
    )
    found = iter(find_edges(features, columns[~is_category], threads))
    edges = [np.arange(MOST_EDGES) + 0.5 if has_levels else next(found) for has_levels in is_category]
    bins = to_bins(features, columns, search_table(edges), threads)
    order, n_fitted = np.argsort(judges >= 0, kind="stable"), int(np.count_nonzero(judges < 0))
    weights = problem.weights[order]
    return Binned(
        columns=columns,
        edges=edges,
        n_bins=bins.max(axis=1).astype(np.int64) + 1,
        is_category=is_category,
        chances=chances,
        bins=bins if n_fitted == len(order) else bins.take(order, axis=1),
        labels=problem.labels[order],
        weights=weights / (weights[:n_fitted].mean() or 1.0),
        judges=judges[order],
        n_fitted=n_fitted,
    )


def _screen(
    features: sparse.csr_array, labels: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The columns to keep of a wide sparse matrix, and their chances.

    Well-filled ones are kept, and then those whose presence tells most about the class, by the χ² statistic.
    A column that few rows hold can split off few, so it is offered to fewer trees.
    """
    weights = weights / (weights.sum() or 1.0)
    present = sparse.csr_array(
        ((features.data != 0) * 1.0, features.indices, features.indptr), features.shape
    )
    by_class = sparse.csr_array((weights, (labels, np.arange(len(labels))))) @ present
    shares, class_shares = by_class.sum(axis=0), np.bincount(labels, weights)
    dependence = (1 / np.maximum(class_shares, 1e-300)) @ by_class.power(2) / np.maximum(
        shares, 1e-300
    ) - shares
    n_kept = int(np.clip(_MOST_SPARSE_CELLS // len(labels), _FEWEST_SPARSE_COLUMNS, MOST_SPARSE_COLUMNS))
    kept = np.sort(np.argsort(-np.where(shares > 0.25, np.inf, dependence), kind="stable")[:n_kept])
    return kept.astype(np.int32), np.sqrt(shares[kept]) + 1e-9
