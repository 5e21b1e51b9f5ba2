"""Trees in ONNX, as one TreeEnsembleRegressor.

Its nodes compare a value with a threshold. So a split becomes a chain of tests `value ≤ edge`, one wherever
rising values change sides. A test that holds leads to that side, and one that fails leads to the next test.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from manyway.engine.trees.machines import TreeMachines, starts_of
from manyway.engine.trees.rules import LOW, N_BINS, SOURCE, SPAN, TARGET

if TYPE_CHECKING:
    from manyway.onnx_graph import Tensor

# In the file, at most: a leaf's value comes with the numbers of its tree, node and machine.
_BYTES_PER_VALUE, _BYTES_PER_NODE = 16, 44


class _Nodes(NamedTuple):
    """Each field is (n_nodes,). A tree's tests come first, and then its leaves in their order."""

    is_leaf: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    if_true: np.ndarray  # a node of the same tree
    if_false: np.ndarray
    holds_for_gaps: np.ndarray


def onnx_margins(trees: TreeMachines, rows: "Tensor") -> "Tensor":
    """From rows (n_rows, n_features) to margins (n_rows, n_machines), both double."""
    if not trees.n_trees:
        trees = _with_an_empty_tree(trees)
    n_leaves, n_machines = trees.leaf_values.shape
    most_nodes = 2 * len(trees.rules) + n_leaves
    rows.graph.reserve(_BYTES_PER_VALUE * trees.leaf_values.size + _BYTES_PER_NODE * most_nodes, "trees")
    # (n_columns, N_BINS): the highest value in each bin
    tops = np.full((len(trees.columns), N_BINS), np.inf)
    for line, edges in zip(tops, trees.edges_by_column().values(), strict=True):
        line[1 : 1 + len(edges)] = edges
    by_tree = [_nodes_of(trees, number, tops) for number in range(trees.n_trees)]
    nodes = _Nodes(*map(np.concatenate, zip(*by_tree, strict=True)))
    sizes = [len(own.is_leaf) for own in by_tree]
    tree_ids = np.repeat(np.arange(trees.n_trees), sizes)
    node_ids = np.arange(len(tree_ids)) - starts_of(sizes)[tree_ids]
    sums = rows.apply(
        "TreeEnsembleRegressor",
        domain="ai.onnx.ml",
        n_targets=n_machines,
        nodes_treeids=tree_ids,
        nodes_nodeids=node_ids,
        nodes_modes=np.where(nodes.is_leaf, b"LEAF", b"BRANCH_LEQ"),
        nodes_featureids=nodes.features,
        nodes_values_as_tensor=nodes.thresholds,
        nodes_truenodeids=nodes.if_true,
        nodes_falsenodeids=nodes.if_false,
        nodes_missing_value_tracks_true=nodes.holds_for_gaps,
        target_treeids=tree_ids[nodes.is_leaf].astype(np.int32).repeat(n_machines),
        target_nodeids=node_ids[nodes.is_leaf].astype(np.int32).repeat(n_machines),
        target_ids=np.tile(np.arange(n_machines, dtype=np.int32), n_leaves),
        target_weights=trees.leaf_values.ravel(),
    )
    return sums.cast() + trees.intercepts.astype(np.float64)


def _with_an_empty_tree(trees: TreeMachines) -> TreeMachines:
    """The operator needs at least one."""
    values = np.zeros((1, len(trees.intercepts)), np.float32)
    return replace(trees, rule_starts=starts_of([0]), leaf_starts=starts_of([1]), leaf_values=values)


def _nodes_of(trees: TreeMachines, number: int, tops: np.ndarray) -> _Nodes:
    own = slice(*trees.rule_starts[number : number + 2])
    rules = trees.rules[own]
    firsts = np.flatnonzero(np.diff(rules[:, TARGET], prepend=0))  # each split's first rule
    takes = np.arange(N_BINS, dtype=np.uint8) - rules[:, LOW, None] <= rules[:, SPAN, None]
    moves = np.logical_or.reduceat(takes, firsts)  # (n_splits, N_BINS)
    is_tested = np.zeros_like(moves)
    is_tested[:, 1:-1] = moves[:, 1:-1] != moves[:, 2:]
    # A split that only parts gaps from values tests against infinity.
    is_tested[:, -1] = ~is_tested.any(axis=1)
    splits, bins = np.divmod(np.flatnonzero(is_tested), N_BINS)
    test_starts, n_leaves = starts_of(np.bincount(splits)), len(firsts) + 1
    children = _children(rules[firsts, SOURCE].tolist(), test_starts.tolist())
    sides, columns = moves[splits, bins].astype(np.int64), trees.rule_columns[own][firsts][splits]
    following = np.arange(len(splits)) + 1
    tests = _Nodes(
        is_leaf=np.zeros(len(splits), bool),
        features=trees.columns[columns],
        thresholds=tops[columns, bins],
        if_true=children[splits, sides],
        if_false=np.where(following < test_starts[splits + 1], following, children[splits, 1 - sides]),
        holds_for_gaps=(moves[splits, 0] == sides).astype(np.int64),
    )
    rest = (np.append(field, np.zeros(n_leaves, field.dtype)) for field in tests[1:])
    return _Nodes(np.append(tests.is_leaf, np.ones(n_leaves, bool)), *rest)


def _children(sources: list[int], test_starts: list[int]) -> np.ndarray:
    """(n_splits, 2): the node for rows that stay, and for those that move: a later split, or a leaf."""
    next_about = [test_starts[-1] + leaf for leaf in range(len(sources) + 1)]
    children = []
    for split in reversed(range(len(sources))):
        children.append((next_about[sources[split]], next_about[split + 1]))
        next_about[sources[split]] = test_starts[split]
    return np.array(children[::-1], np.int64).reshape(-1, 2)
