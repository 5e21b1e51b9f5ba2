"""Exact path-dependent TreeSHAP (Lundberg et al. 2020), in the linear form of Yu et al. 2022.

On the path to a leaf, let z be the share of the training weight that follows a column's splits, and o be 1 if
the row follows them all, else 0. The column's factor is f(t) = z + (o − z)·t, and its Shapley value from that
leaf is the leaf's value × ∫₀¹ (o − z) / f(t) × Π factors dt. That polynomial's degree is below the number
of columns on the path, so Gauss's rule is exact with half as many points, one in each vector lane.

The products are built from the root down and summed from the leaves up. Where a path asks about a column
again, the branch undoes the earlier branch's part. Node 0 is the root; split n makes node 2n − 1 of the rows
that stay, and node 2n of those that move.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from manyway.engine.native.compiled import borrowing, compiled
from manyway.engine.native.simd import (
    LANES,
    add,
    aligned_zeros,
    divide,
    load,
    multiply,
    multiply_add,
    splat,
    store,
    subtract,
    total,
)
from manyway.engine.native.threads import map_threads, split_evenly
from manyway.engine.trees.machines import TreeMachines, starts_of
from manyway.engine.trees.rules import LOW, MOST_LEAVES, SOURCE, SPAN, TARGET
from manyway.matrix import Matrix

_MOST_NODES = 2 * MOST_LEAVES
_ROWS_PER_BLOCK = 256  # their contributions are held densely
_LEAST_ROWS_PER_THREAD = 8  # each block works out every tree's tables anew
_COLUMNS_PER_VECTOR = 2 * LANES  # on a path, that one vector of points integrates exactly
# A row's state at a branch: it left the column's path at an earlier split, leaves it here, or follows it.
_LEFT_EARLIER, _LEAVES_HERE, _FOLLOWS, _N_STATES = range(4)


class _Tree(NamedTuple):
    """Room for one tree at a time. The first axis is the node, unless said otherwise."""

    nodes: np.ndarray  # by leaf: its node
    parents: np.ndarray  # by split: the node that it divides
    columns: np.ndarray  # by split
    earlier: np.ndarray  # by split: the nearest node above whose branch has the same column, or 0
    depths: np.ndarray  # the number of different columns on the path
    covers: np.ndarray  # the training weight
    shares: np.ndarray  # of the parent's cover
    followed: np.ndarray  # z, for the column of the branch into the node
    ratios: np.ndarray  # (nodes × states, LANES): what the branch multiplies the product by
    credits: np.ndarray  # like `ratios`: what the column gets of the sum below the branch
    moves: np.ndarray  # by split: 1 if it would move the row
    states: np.ndarray
    products: np.ndarray  # (nodes, LANES)


def tree_shap(
    machines: TreeMachines, rows: Matrix, signs: np.ndarray, threads: int = 1
) -> tuple[np.ndarray, sparse.csr_array]:
    """Bases (n_rows,) and contributions (n_rows, n_features) that add up to Σ signs × margins.

    `signs` is (n_rows, n_machines). A base is that sum's mean over the training rows.
    """
    n_rows, bins = rows.shape[0], machines.forest.bins(rows, threads)
    rules = machines.rules, machines.rule_columns, machines.rule_starts
    leaves = machines.leaf_values, machines.leaf_weights, machines.leaf_starts
    trees = tuple(map(_read_only, (*rules, *leaves)))

    def explain(part: slice) -> sparse.csr_array:
        own, found = signs[part], np.zeros((part.stop - part.start, len(bins)))
        used = np.nonzero(own)
        terms = starts_of(np.count_nonzero(own, axis=1)), used[1].copy(), own[used].astype(np.float64)
        _explain(trees, _gauss_rules(), _room(), bins[:, part].T.copy(), terms, found)
        cells = sparse.csr_array(found)
        return sparse.csr_array(
            (cells.data, machines.columns[cells.indices], cells.indptr), (len(found), rows.shape[1])
        )

    n_parts = max(-(-n_rows // _ROWS_PER_BLOCK), min(threads, n_rows // _LEAST_ROWS_PER_THREAD))
    contributions = sparse.vstack(map_threads(explain, split_evenly(n_rows, n_parts), threads), format="csr")
    # Margins are summed in float32. Taking the base as the rest keeps that rounding out of the total.
    leads = (signs * machines.margins(rows, threads)).sum(axis=1)
    return leads - contributions.sum(axis=1), contributions


def _read_only(array: np.ndarray) -> np.ndarray:
    """So that one compiled version serves fitted and loaded models."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@cache
def _gauss_rules() -> np.ndarray:
    """(n_vectors, 2, LANES): points in (0, 1) and their weights. A rule of one vector, then of two…"""
    rules = []
    for n_vectors in range(1, MOST_LEAVES // _COLUMNS_PER_VECTOR + 1):
        points, weights = np.polynomial.legendre.leggauss(n_vectors * LANES)
        rules.append(np.stack([(points.reshape(-1, LANES) + 1) / 2, weights.reshape(-1, LANES) / 2], axis=1))
    return np.concatenate(rules)


def _room() -> _Tree:
    nodes, parents, columns, earlier, depths, moves, states = np.zeros((7, _MOST_NODES), np.uint32)
    covers, shares, followed = np.ones((3, _MOST_NODES))
    ratios, credits, products = (aligned_zeros(_MOST_NODES * _N_STATES, LANES, np.float64) for _ in range(3))
    states[0] = _FOLLOWS
    return _Tree(
        nodes, parents, columns, earlier, depths, covers, shares, followed,
        ratios, credits, moves, states, products,
    )  # fmt: skip


@compiled
def _explain(
    trees: tuple[np.ndarray, ...],
    gauss_rules: np.ndarray,
    tree: _Tree,
    bins: np.ndarray,
    terms: tuple[np.ndarray, np.ndarray, np.ndarray],
    found: np.ndarray,
) -> None:
    """`bins` and `found` are (n_rows, n_columns). `terms` is the signs as CSR: starts, machines, values."""
    all_rules, all_columns, rule_starts, all_values, weights, leaf_starts = trees
    term_starts, machines, signs = terms
    for number in range(len(rule_starts) - 1):
        begin, end = rule_starts[number], rule_starts[number + 1]
        first, stop = leaf_starts[number], leaf_starts[number + 1]
        rules, columns, values = all_rules[begin:end], all_columns[begin:end], all_values[first:stop]
        depth = _lay_out(rules, columns, weights[first:stop], tree)
        n_vectors = (depth + _COLUMNS_PER_VECTOR - 1) // _COLUMNS_PER_VECTOR
        for vector in range(n_vectors * (n_vectors - 1) // 2, n_vectors * (n_vectors + 1) // 2):
            _tabulate(tree, len(values), gauss_rules[vector])
            for row in range(len(bins)):
                own = slice(term_starts[row], term_starts[row + 1])
                if own.start < own.stop:
                    _descend(tree, len(values), rules, columns, bins[row])
                    _ascend(tree, values, machines[own], signs[own], found[row])


@borrowing
def _lay_out(rules: np.ndarray, columns: np.ndarray, weights: np.ndarray, tree: _Tree) -> int:
    """Gives the most different columns on any path."""
    tree.nodes[0], split, deepest = 0, 0, 0
    for rule in range(len(rules)):
        if rules[rule, TARGET] == split:
            continue
        split, source = split + 1, rules[rule, SOURCE]
        parent = above = np.int64(tree.nodes[source])
        while above and tree.columns[(above + 1) >> 1] != columns[rule]:
            above = np.int64(tree.parents[(above + 1) >> 1])
        tree.parents[split], tree.columns[split], tree.earlier[split] = parent, columns[rule], above
        tree.nodes[source], tree.nodes[split] = 2 * split - 1, 2 * split
        depth = np.int64(tree.depths[parent]) + (above == 0)
        tree.depths[2 * split - 1] = tree.depths[2 * split] = depth
        deepest = max(deepest, depth)
    for leaf in range(len(weights)):
        tree.covers[tree.nodes[leaf]] = weights[leaf]
    for split in range(len(weights) - 1, 0, -1):
        cover = tree.covers[2 * split - 1] + tree.covers[2 * split]
        tree.covers[tree.parents[split]] = cover
        for node in range(2 * split - 1, 2 * split + 1):
            # Where no weight came, either side is as likely.
            tree.shares[node] = tree.covers[node] / cover if cover > 0 else 0.5
    for node in range(1, 2 * len(weights) - 1):
        tree.followed[node] = tree.followed[tree.earlier[(node + 1) >> 1]] * tree.shares[node]
    return deepest


@borrowing
def _tabulate(tree: _Tree, n_leaves: int, gauss_rule: np.ndarray) -> None:
    """Ratios and credits depend on a row only through its state, so all rows share them."""
    ratios, credits = tree.ratios, tree.credits
    points, weights, one = load(gauss_rule, 0), load(gauss_rule, LANES), splat(ratios, 1.0)
    rest = subtract(one, points)
    credit_of_leaving = divide(weights, subtract(points, one))
    for node in range(1, 2 * n_leaves - 1):
        z, z_before = tree.followed[node], tree.followed[tree.earlier[(node + 1) >> 1]]
        if_left = multiply(splat(ratios, z), rest)
        # No factor of a row that follows is below its point, so nothing here divides by 0.
        factor, undo = add(if_left, points), divide(one, multiply_add(splat(ratios, z_before), rest, points))
        credit = divide(multiply(splat(ratios, 1 - z), weights), factor)
        credit_before = multiply(multiply(splat(ratios, 1 - z_before), weights), undo)
        at = node * _N_STATES * LANES
        # Its credit stays 0: (o − z) / f is −1 / (1 − t) both before and after the branch.
        store(ratios, at + _LEFT_EARLIER * LANES, splat(ratios, tree.shares[node]))
        store(ratios, at + _LEAVES_HERE * LANES, multiply(if_left, undo))
        store(credits, at + _LEAVES_HERE * LANES, subtract(credit_of_leaving, credit_before))
        store(ratios, at + _FOLLOWS * LANES, multiply(factor, undo))
        store(credits, at + _FOLLOWS * LANES, subtract(credit, credit_before))


@borrowing
def _descend(tree: _Tree, n_leaves: int, rules: np.ndarray, columns: np.ndarray, bins: np.ndarray) -> None:
    """The row's state and product of factors at each node."""
    moves, states, products = tree.moves, tree.states, tree.products
    for split in range(n_leaves):
        moves[split] = 0
    for rule in range(len(rules)):
        takes = np.uint8(bins[np.uint32(columns[rule])] - rules[rule, LOW]) <= rules[rule, SPAN]
        moves[rules[rule, TARGET]] |= takes
    store(products, 0, splat(products, 1.0))
    for split in range(1, n_leaves):
        has_followed = np.int64(states[tree.earlier[split]] == _FOLLOWS)
        product, moved = load(products, tree.parents[split] * LANES), np.int64(moves[split])
        for node, follows in ((2 * split - 1, 1 - moved), (2 * split, moved)):
            states[np.uint64(node)] = state = has_followed << follows
            ratio = load(tree.ratios, (node * _N_STATES + state) * LANES)
            store(products, node * LANES, multiply(product, ratio))


@borrowing
def _ascend(
    tree: _Tree, values: np.ndarray, machines: np.ndarray, signs: np.ndarray, found: np.ndarray
) -> None:
    """Each node's product becomes the sum of value × product over its leaves, and its column is credited."""
    sums, states = tree.products, tree.states
    for leaf in range(len(values)):
        value, term = 0.0, 0
        # No sign is 0. Testing it stops the loop being vectorised, which is slow for the usual two terms.
        while term < len(machines) and signs[term]:
            value += signs[term] * values[leaf, np.uint64(machines[term])]
            term += 1
        at = tree.nodes[leaf] * LANES
        store(sums, at, multiply(load(sums, at), splat(sums, value)))
    for split in range(len(values) - 1, 0, -1):
        stay, move = 2 * split - 1, 2 * split
        staying, moving = load(sums, stay * LANES), load(sums, move * LANES)
        store(sums, tree.parents[split] * LANES, add(staying, moving))
        of_staying = load(tree.credits, (stay * _N_STATES + states[np.uint64(stay)]) * LANES)
        of_moving = load(tree.credits, (move * _N_STATES + states[np.uint64(move)]) * LANES)
        found[tree.columns[split]] += total(multiply_add(staying, of_staying, multiply(moving, of_moving)))
