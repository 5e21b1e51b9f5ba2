"""Stratified, seeded splits that keep each group of rows on one side.

`groups` numbers the rows' groups 0 … n_groups − 1, and there are at least two.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Split:
    fitted: np.ndarray  # row numbers, ascending
    held_out: np.ndarray


def fold_splits(labels: np.ndarray, groups: np.ndarray, n_folds: int, seed: int) -> list[Split]:
    """Every row is held out once. There are fewer folds if there are fewer groups."""
    ranks = _stratified_ranks(labels, groups, seed)
    folds = (ranks % n_folds)[groups]
    return [_split(folds == fold) for fold in range(min(n_folds, len(ranks)))]


def holdout_split(labels: np.ndarray, groups: np.ndarray, fraction: float, seed: int) -> Split:
    """Holds out that fraction of the groups, but at least one and never all."""
    ranks = _stratified_ranks(labels, groups, seed)
    n_groups = len(ranks)
    n_held_out = min(max(1, round(fraction * n_groups)), n_groups - 1)
    rank_is_held_out = np.zeros(n_groups, dtype=bool)
    rank_is_held_out[(2 * np.arange(n_held_out) + 1) * n_groups // (2 * n_held_out)] = True
    return _split(rank_is_held_out[ranks][groups])


def sample_of_split(
    split: Split, labels: np.ndarray, groups: np.ndarray, n_fitted: int, n_held_out: int, seed: int
) -> Split:
    """A smaller split among the fitted rows of `split`."""
    rows = split.fitted
    own_groups = np.unique(groups[rows], return_inverse=True)[1]
    inner = holdout_split(labels[rows], own_groups if own_groups.any() else np.arange(len(rows)), 1 / 3, seed)

    def thinned(part: np.ndarray, wanted: int) -> np.ndarray:
        if len(part) <= wanted:
            return part
        return part[holdout_split(labels[part], np.arange(len(part)), wanted / len(part), seed).held_out]

    return Split(thinned(rows[inner.fitted], n_fitted), thinned(rows[inner.held_out], n_held_out))


def _stratified_ranks(labels: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """Each group's place in an order by class, then size, then chance.

    Groups taken at even steps along that order get their share of every class and every size.
    """
    sizes = np.bincount(groups)
    chance = np.random.default_rng(seed).permutation(len(sizes))
    order = np.lexsort((chance, sizes, _commonest_labels(labels, groups, len(sizes))))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks


def _commonest_labels(labels: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    n_classes = int(labels.max()) + 1
    pairs, counts = np.unique(groups.astype(np.int64) * n_classes + labels, return_counts=True)
    best = np.zeros(n_groups, dtype=np.int64)
    np.maximum.at(best, pairs // n_classes, counts * n_classes + pairs % n_classes)
    return best % n_classes


def _split(is_held_out: np.ndarray) -> Split:
    return Split(np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out))
