"""Sending rows through trees: a block of rows a rule at a time, or a single row down its own path."""

from typing import TYPE_CHECKING

import numpy as np

from manyway.engine.native.compiled import borrowing, compiled
from manyway.engine.native.simd import LANES, add, load, store
from manyway.engine.native.threads import map_threads, split_evenly
from manyway.engine.trees.bins import search_table, to_bins
from manyway.engine.trees.rules import LOW, MOST_LEAVES, SOURCE, SPAN, TARGET
from manyway.matrix import Matrix

if TYPE_CHECKING:
    from manyway.engine.trees.machines import TreeMachines

ROWS_PER_BLOCK = 1024  # a block's leaves, and its sums for eight machines, stay near the core
_FEWEST_ROWS_FOR_BLOCKS = 12
_ROW_TREES_PER_THREAD = 1 << 17


def padded_width(n_machines: int) -> int:
    return -(-n_machines // LANES) * LANES


class Forest:
    """The look-up tables of fitted trees."""

    def __init__(self, trees: "TreeMachines") -> None:
        self._columns, self._intercepts = trees.columns, trees.intercepts
        self._table = search_table(list(trees.edges_by_column().values()))
        # The last vector of a leaf runs on into the next leaf, and those lanes are thrown away.
        self._values = np.append(trees.leaf_values, np.zeros(LANES, np.float32))
        self._rules = trees.rules, trees.rule_columns, trees.rule_starts, trees.leaf_starts
        self._roots, self._nodes = _link(*self._rules)

    def bins(self, features: Matrix, threads: int = 1) -> np.ndarray:
        """(n_columns, n_rows), uint8."""
        return to_bins(features, self._columns, self._table, threads)

    def margins(self, features: Matrix, threads: int) -> np.ndarray:
        bins, n_machines = self.bins(features, threads), len(self._intercepts)
        n_rows = bins.shape[1]
        sums = np.zeros((n_rows, padded_width(n_machines)), np.float32)
        if n_rows < _FEWEST_ROWS_FOR_BLOCKS:
            _walk_rows(self._roots, self._nodes, self._values, n_machines, bins, sums)
        else:
            map_threads(
                lambda part: _add_trees(
                    *self._rules, self._values, n_machines, bins, part.start, part.stop, sums
                ),
                split_evenly(n_rows, min(threads, n_rows * len(self._roots) // _ROW_TREES_PER_THREAD)),
                threads,
            )
        return sums[:, :n_machines] + self._intercepts


@borrowing
def find_leaves(
    rules: np.ndarray, columns: np.ndarray, bins: np.ndarray, first: int, leaves: np.ndarray
) -> None:
    """The leaves, in one tree, of the rows from `first` on. A vector instruction takes 32 rows or more."""
    for row in range(len(leaves)):
        leaves[row] = 0
    for number in range(len(rules)):
        source, target = rules[number, SOURCE], rules[number, TARGET]
        low, span = rules[number, LOW], rules[number, SPAN]
        own = bins[columns[number], first : first + len(leaves)]
        step = np.uint8(source ^ target)
        for row in range(len(leaves)):
            moves = (leaves[row] == source) & (np.uint8(own[row] - low) <= span)
            leaves[row] ^= np.uint8(step * moves)


@borrowing
def add_leaf_values(values: np.ndarray, stride: int, leaves: np.ndarray, sums: np.ndarray) -> None:
    """sums[row] += the values from leaves[row] × stride on."""
    width = sums.shape[1]
    if width == LANES:
        for row in range(len(leaves)):
            store(sums, row * LANES, add(load(sums, row * LANES), load(values, leaves[row] * stride)))
        return
    for row in range(len(leaves)):
        start = leaves[row] * stride
        for lane in range(0, width, LANES):
            store(sums, row * width + lane, add(load(sums, row * width + lane), load(values, start + lane)))


@compiled
def _add_trees(
    rules: np.ndarray,
    columns: np.ndarray,
    rule_starts: np.ndarray,
    leaf_starts: np.ndarray,
    values: np.ndarray,
    n_machines: int,
    bins: np.ndarray,
    first: int,
    stop: int,
    sums: np.ndarray,
) -> None:
    memory = np.empty(ROWS_PER_BLOCK, np.uint8)
    for start in range(first, stop, ROWS_PER_BLOCK):
        block = sums[start : min(start + ROWS_PER_BLOCK, stop)]
        leaves = memory[: len(block)]
        for tree in range(len(rule_starts) - 1):
            begin, end = rule_starts[tree], rule_starts[tree + 1]
            find_leaves(rules[begin:end], columns[begin:end], bins, start, leaves)
            add_leaf_values(values[leaf_starts[tree] * n_machines :], n_machines, leaves, block)


@compiled
def _link(
    rules: np.ndarray, columns: np.ndarray, rule_starts: np.ndarray, leaf_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The trees' first nodes, and a node for each rule: where a row stays, where it moves, column, range.

    A row goes on to the next rule about its leaf. If there is none, the link is −1 − the leaf's number.
    """
    roots, nodes = np.empty(len(rule_starts) - 1, np.int32), np.empty((len(rules), 4), np.int32)
    next_about = np.empty(MOST_LEAVES, np.int32)
    for tree in range(len(roots)):
        for leaf in range(leaf_starts[tree + 1] - leaf_starts[tree]):
            next_about[leaf] = -1 - leaf_starts[tree] - leaf
        for rule in range(rule_starts[tree + 1] - 1, rule_starts[tree] - 1, -1):
            nodes[rule, 0], nodes[rule, 1] = next_about[rules[rule, SOURCE]], next_about[rules[rule, TARGET]]
            nodes[rule, 2], nodes[rule, 3] = columns[rule], rules[rule, LOW] + 256 * rules[rule, SPAN]
            next_about[rules[rule, SOURCE]] = rule
        roots[tree] = next_about[0]
    return roots, nodes


@compiled
def _walk_rows(
    roots: np.ndarray,
    nodes: np.ndarray,
    values: np.ndarray,
    n_machines: int,
    bins: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Adds the trees in the order that `_add_trees` does, so that a row's margins are the same either way."""
    places, walking = np.empty(len(roots), np.int32), np.empty(len(roots), np.uint32)
    for row in range(len(sums)):
        n_walking = 0
        for tree in range(len(roots)):
            places[tree], walking[n_walking] = roots[tree], tree
            n_walking += roots[tree] >= 0
        # All trees take a step at a time, so that their loads overlap and no branch is mispredicted.
        while n_walking:
            n_before, n_walking = n_walking, 0
            for number in range(n_before):
                tree = walking[number]
                node = nodes[np.uint32(places[tree])]
                moves = (bins[np.uint32(node[2]), row] - node[3]) & 255 <= node[3] >> 8
                places[tree], walking[n_walking] = node[np.uint32(moves)], tree
                n_walking += places[tree] >= 0
        for tree in range(len(roots)):
            start = (-1 - places[tree]) * n_machines
            for lane in range(0, sums.shape[1], LANES):
                place = row * sums.shape[1] + lane
                store(sums, place, add(load(sums, place), load(values, start + lane)))
