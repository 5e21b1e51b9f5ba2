"""Whether stored trees are whole. Compiled code follows their indices unseen."""

import numpy as np

from manyway.engine.trees.machines import TreeMachines
from manyway.engine.trees.rules import MOST_LEAVES, N_BINS, SOURCE, TARGET
from manyway.stored import require, require_array, within


def check_trees(trees: TreeMachines, n_features: int) -> None:
    require_array(trees.intercepts, (None,), "the intercepts")
    require(len(trees.intercepts) and np.isfinite(trees.intercepts).all(), "the intercepts")
    _require_exactly(trees.columns, (None,), np.int32, "the trees' columns")
    require(
        within(trees.columns, 0, n_features - 1) and (np.diff(trees.columns) > 0).all(), "the trees' columns"
    )
    _require_exactly(trees.edges, (None,), np.float64, "the edges")
    _require_starts(trees.edge_starts, len(trees.columns), len(trees.edges), (0, N_BINS - 2), "the edges")
    require(not np.isnan(trees.edges).any(), "the edges")
    require(all((own[1:] > own[:-1]).all() for own in trees.edges_by_column().values()), "the edges")
    _require_exactly(trees.rules, (None, 4), np.uint8, "the rules")
    _require_exactly(trees.rule_columns, (len(trees.rules),), np.int32, "the rules")
    require(within(trees.rule_columns, 0, len(trees.columns) - 1), "the rules")
    require_array(trees.rule_starts, (None,), "the rules", "i")
    _require_starts(
        trees.rule_starts, trees.n_trees, len(trees.rules), (0, MOST_LEAVES * N_BINS), "the rules"
    )
    _require_exactly(trees.leaf_values, (None, len(trees.intercepts)), np.float32, "the leaves")
    _require_exactly(trees.leaf_weights, (len(trees.leaf_values),), np.float32, "the leaves")
    require(np.isfinite(trees.leaf_values).all() and np.isfinite(trees.leaf_weights).all(), "the leaves")
    require((trees.leaf_weights >= 0).all(), "the leaves")
    _require_starts(trees.leaf_starts, trees.n_trees, len(trees.leaf_values), (1, MOST_LEAVES), "the leaves")
    _check_shape_of_trees(trees)


def _require_exactly(array: np.ndarray, shape: tuple[int | None, ...], dtype: type, part: str) -> None:
    require_array(array, shape, part, "fiu")
    require(array.dtype == dtype and array.flags.c_contiguous, part)


def _require_starts(starts: np.ndarray, n_runs: int, total: int, lengths: tuple[int, int], part: str) -> None:
    _require_exactly(starts, (n_runs + 1,), np.int64, part)
    require(n_runs >= 0 and starts[0] == 0 and starts[-1] == total, part)
    require(within(starts, 0, total) and within(np.diff(starts), *lengths), part)


def _check_shape_of_trees(trees: TreeMachines) -> None:
    """The n-th split of a tree makes leaf n from an earlier one, and all its rules ask about one column."""
    n_rules, n_leaves = np.diff(trees.rule_starts), np.diff(trees.leaf_starts)
    sources, targets = trees.rules[:, SOURCE].astype(np.int64), trees.rules[:, TARGET].astype(np.int64)
    before = np.roll(targets, 1)
    before[trees.rule_starts[:-1][n_rules > 0]] = 0
    goes_on = np.flatnonzero(targets == before)
    require((sources < targets).all() and within(targets - before, 0, 1), "the rules")
    for field in (sources, trees.rule_columns):
        require((field[goes_on] == field[goes_on - 1]).all(), "the rules")
    last_targets = np.where(n_rules > 0, np.append(0, targets)[trees.rule_starts[1:]], 0)
    require((last_targets == n_leaves - 1).all(), "the leaves")
