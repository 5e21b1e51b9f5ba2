"""Fitted trees. `rules.py` says how to read one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from manyway.matrix import Matrix

MOST_SPARSE_COLUMNS = 4096  # that a fit keeps of a sparse matrix
_WORK_PER_TREE = 100  # one row through one tree takes about as long as so many multiplications in a product


@dataclass(frozen=True)
class TreeMachines:
    """A margin is the intercept plus the value of the row's leaf in each tree."""

    columns: np.ndarray  # (n_columns,), int32, rising: the features that rules may ask about
    edges: np.ndarray  # (n_edges,), float64: each column's, rising, one column after another
    edge_starts: np.ndarray  # (n_columns + 1,), int64
    rules: np.ndarray  # (n_rules, 4), uint8
    rule_columns: np.ndarray  # (n_rules,), int32: positions in `columns`
    rule_starts: np.ndarray  # (n_trees + 1,), int64
    leaf_values: np.ndarray  # (n_leaves, n_machines), float32
    leaf_weights: np.ndarray  # (n_leaves,), float32: the share of the training weight that reached each
    leaf_starts: np.ndarray  # (n_trees + 1,), int64
    intercepts: np.ndarray  # (n_machines,)

    @property
    def n_trees(self) -> int:
        return len(self.rule_starts) - 1

    @property
    def work_per_row(self) -> int:
        return self.n_trees * (_WORK_PER_TREE + len(self.intercepts))

    def margins(self, features: Matrix, threads: int = 1) -> np.ndarray:
        """NaN is a gap, and an absent entry of a sparse row is 0."""
        return self.forest.margins(features, threads)

    @cached_property
    def forest(self) -> Any:
        # Imported here, so that a server without tree models never loads the compiler.
        from manyway.engine.trees.forest import Forest

        return Forest(self)

    def first(self, n_trees: int) -> "TreeMachines":
        n_rules, n_leaves = self.rule_starts[n_trees], self.leaf_starts[n_trees]
        return replace(
            self,
            rules=self.rules[:n_rules],
            rule_columns=self.rule_columns[:n_rules],
            rule_starts=self.rule_starts[: n_trees + 1],
            leaf_values=self.leaf_values[:n_leaves],
            leaf_weights=self.leaf_weights[:n_leaves],
            leaf_starts=self.leaf_starts[: n_trees + 1],
        )

    def edges_by_column(self) -> dict[int, np.ndarray]:
        return dict(zip(self.columns.tolist(), np.split(self.edges, self.edge_starts[1:-1]), strict=False))


def starts_of(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def mean_of(members: Sequence[TreeMachines]) -> TreeMachines:
    """Machines whose margins are the members' mean. A column must have the same edges in all of them."""
    edges = {column: own for member in members for column, own in member.edges_by_column().items()}
    columns = np.array(sorted(edges), np.int32)
    asked = np.concatenate([member.columns[member.rule_columns] for member in members])
    return TreeMachines(
        columns=columns,
        edges=np.concatenate([np.empty(0), *(edges[column] for column in columns.tolist())]),
        edge_starts=starts_of([len(edges[column]) for column in columns.tolist()]),
        rules=np.concatenate([member.rules for member in members]),
        rule_columns=np.searchsorted(columns, asked).astype(np.int32),
        rule_starts=starts_of(np.concatenate([np.diff(member.rule_starts) for member in members])),
        leaf_values=np.concatenate([member.leaf_values for member in members]) / np.float32(len(members)),
        leaf_weights=np.concatenate([member.leaf_weights for member in members]),
        leaf_starts=starts_of(np.concatenate([np.diff(member.leaf_starts) for member in members])),
        intercepts=np.mean([member.intercepts for member in members], axis=0),
    )
