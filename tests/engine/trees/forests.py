"""Trees to test with, and a plain reading of their rules."""

import numpy as np

from manyway.engine.problem import Control, Problem
from manyway.engine.trees.fit import fit_trees
from manyway.engine.trees.machines import TreeMachines, starts_of
from manyway.engine.trees.run import Boosting
from manyway.model.learners.trees.check import check_trees


def problem_of(features, labels, n_classes=None, weights=None, **others):
    labels = np.asarray(labels, np.int64)
    weights = np.ones(len(labels)) if weights is None else weights
    return Problem(features, labels, n_classes or int(labels.max()) + 1, weights, **others)


def fit(problem, codebook=None, control=None, **settings):
    """Every fit is also checked as a stored model would be."""
    usual = {"learning_rate": 0.2, "leaves": 8, "l2": 0.5, "column_share": 1.0, "rounds": 20}
    result = fit_trees(problem, codebook, Boosting(**usual | settings), control or Control())
    for machines in (result.machines, *result.by_judge):
        check_trees(machines, problem.features.shape[1])
    return result


def mixed_table(n_rows, n_classes=3, seed=0):
    """Four numbers and two categories, all with gaps."""
    random = np.random.default_rng(seed)
    numbers, levels = random.normal(size=(n_rows, 4)), random.integers(12, size=(n_rows, 2))
    scores = numbers @ random.normal(size=(4, n_classes)) + random.gumbel(size=(n_rows, n_classes))
    scores += 2 * random.normal(size=(12, n_classes))[levels[:, 0]] * np.sign(numbers[:, :1])
    scores += random.normal(size=(12, n_classes))[levels[:, 1]]
    features = np.where(random.random((n_rows, 6)) < 0.1, np.nan, np.hstack([numbers, levels]))
    return problem_of(features, scores.argmax(axis=1), n_classes, categorical=np.arange(6) >= 4)


def random_trees(leaf_counts, n_columns, n_machines, seed=0, n_edges=254, most_rules=3, chain=False):
    """Any ranges, wrapped and overlapping too, and leaves without weight. Only odd features are asked about.

    With `chain`, each split divides the newest leaf, and asks about the next column.
    """
    random, rules, columns, n_rules = np.random.default_rng(seed), [], [], []
    for n_leaves in leaf_counts:
        targets, repeats = np.arange(1, n_leaves), random.integers(1, most_rules + 1, n_leaves - 1)
        sources = targets - 1 if chain else random.integers(targets)
        asked = targets % n_columns if chain else random.integers(n_columns, size=n_leaves - 1)
        lows, spans = random.integers(256, size=(2, repeats.sum()))
        lows = np.where(random.random(len(lows)) < 0.3, lows % 2, lows)
        spans = np.where(random.random(len(lows)) < 0.2, random.choice([0, 254, 255], len(lows)), spans // 2)
        rules.append(np.column_stack([sources.repeat(repeats), targets.repeat(repeats), lows, spans]))
        columns.append(asked.repeat(repeats))
        n_rules.append(repeats.sum())
    n_leaves = sum(leaf_counts)
    return TreeMachines(
        columns=np.arange(n_columns, dtype=np.int32) * 2 + 1,
        edges=np.sort(random.normal(size=(n_columns, n_edges))).ravel(),
        edge_starts=starts_of([n_edges] * n_columns),
        rules=np.concatenate([np.empty((0, 4)), *rules]).astype(np.uint8),
        rule_columns=np.concatenate([[], *columns]).astype(np.int32),
        rule_starts=starts_of(n_rules),
        leaf_values=random.normal(size=(n_leaves, n_machines)).astype(np.float32),
        leaf_weights=(random.random(n_leaves) * (random.random(n_leaves) < 0.7)).astype(np.float32),
        leaf_starts=starts_of(leaf_counts),
        intercepts=random.normal(size=n_machines),
    )


def awkward_rows(trees, n_rows, n_features, seed=0):
    """Values on an edge, next to one on either side, far out, and missing."""
    random = np.random.default_rng(seed)
    rows = random.normal(size=(n_rows, n_features))
    for column, edges in trees.edges_by_column().items():
        near = [edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), [0, -1e300, 1e300]]
        rows[:, column] = random.choice(np.concatenate(near), n_rows)
    return np.where(random.random(rows.shape) < 0.15, np.nan, rows)


def splits_of(trees, number, rows):
    """For each split of a tree: its source leaf, its feature, and which of the rows it would move."""
    edges, splits = trees.edges_by_column(), {}
    for rule in range(*trees.rule_starts[number : number + 2]):
        source, target, low, span = trees.rules[rule].tolist()
        feature = int(trees.columns[trees.rule_columns[rule]])
        bins = np.where(np.isnan(rows[:, feature]), 0, 1 + np.searchsorted(edges[feature], rows[:, feature]))
        moves = (bins - low) % 256 <= span
        splits[target] = source, feature, moves | splits[target][2] if target in splits else moves
    return list(splits.values())


def leaves_of(trees, number, rows):
    leaves = np.zeros(len(rows), int)
    for target, (source, _, moves) in enumerate(splits_of(trees, number, rows), 1):
        leaves[(leaves == source) & moves] = target
    return leaves


def plain_margins(trees, rows):
    margins = np.tile(trees.intercepts, (len(rows), 1))
    for number in range(trees.n_trees):
        margins += trees.leaf_values[trees.leaf_starts[number] + leaves_of(trees, number, rows)]
    return margins
