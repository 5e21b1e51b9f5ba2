"""One boosting run: its arrays laid out, and its rounds planned a batch at a time."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, logsumexp

from manyway.engine.native.crew import new_board
from manyway.engine.native.simd import LANES, aligned_zeros
from manyway.engine.trees.binned import Binned
from manyway.engine.trees.forest import padded_width
from manyway.engine.trees.rounds import Grown, Plan, take_part
from manyway.engine.trees.rules import N_BINS
from manyway.engine.trees.splits import SCRATCH
from manyway.engine.trees.state import (
    COLUMNS_PER_GROUP,
    JOB_SIZE,
    N_COMPONENTS,
    Loss,
    Rows,
    Sample,
    State,
    Tree,
)

_PADDING_SCORE = -1e4  # gives the lanes beyond the last class a probability of 0
_CELLS_PER_PART, _MOST_PARTS = 1 << 14, 32  # some tens of microseconds for a task
_CELLS_PER_BATCH, _MOST_ROUNDS_PER_BATCH = 1 << 23, 8  # between two reports of progress
_RULES_PER_LEAF = 8  # that a tree has room for, on average
_MOST_SAMPLED_ROWS = 60_000  # hundreds for each leaf of the largest tree
_MOST_COARSE_BINS = 128  # a tree searches half of the edges of a column that has all of them


class Boosting(NamedTuple):
    learning_rate: float
    leaves: int
    l2: float
    column_share: float
    rounds: int | None = None


class Run:
    def __init__(
        self, data: Binned, loss: Loss, intercepts: np.ndarray, settings: Boosting, seed: int
    ) -> None:
        self._data, self.settings, self._random = data, settings, np.random.default_rng(seed)
        self._n_chosen = max(1, round(settings.column_share * len(data.columns)))
        n_value_bins = np.maximum(data.n_bins - 1, 1)
        self._shifts = ((n_value_bins > _MOST_COARSE_BINS) & ~data.is_category).astype(np.int64)
        most_bins = int((2 + ((n_value_bins - 2 + (1 << self._shifts)) >> self._shifts)).max())
        rows = _rows(data, intercepts, settings.leaves)
        self.state = State(
            rows=rows,
            loss=loss,
            sample=_sample(rows, data.n_fitted, self._n_chosen),
            tree=_tree(data.n_fitted, settings.leaves, self._n_chosen, most_bins, rows.scores.shape[1]),
            learning_rate=float(settings.learning_rate),
            l2=float(settings.l2),
            sample_size=min(data.n_fitted, _MOST_SAMPLED_ROWS),
            job=np.zeros(JOB_SIZE, np.int64),
            sampling_rate=np.array([1e30]),  # the first tree sees every row
            board=new_board(),
        )
        self._no_plan = self._plan(1)
        self.batch_size = int(np.clip(_CELLS_PER_BATCH // rows.scores.size, 1, _MOST_ROUNDS_PER_BATCH))

    def fitted_loss(self) -> float:
        """The mean loss of the fitted rows, after the last tree."""
        rows, loss, fitted = self.state.rows, self.state.loss, slice(self._data.n_fitted)
        margins = (rows.scores[fitted] + self.state.tree.values[rows.leaves[fitted]])[:, : loss.n_machines]
        labels = rows.labels[fitted]
        if loss.is_softmax:
            losses = logsumexp(margins, axis=1) - margins[np.arange(len(labels)), labels]
        else:
            signs = (2 * loss.targets - loss.included)[labels, : loss.n_machines]
            losses = -(log_expit(signs * margins) * np.abs(signs)).sum(axis=1)
        return float(np.average(losses.astype(np.float64), weights=rows.weights[fitted]))

    def assist(self) -> None:
        take_part(self.state, self._no_plan, self._room_for(0), False)

    def grow(self, n_rounds: int) -> Grown:
        grown = self._room_for(n_rounds)
        take_part(self.state, self._plan(n_rounds), grown, True)
        n_rules, n_leaves = grown.sizes.sum(axis=0)
        return grown._replace(
            rules=grown.rules[:n_rules].copy(),
            rule_columns=grown.rule_columns[:n_rules].copy(),
            values=grown.values[:n_leaves],
            leaf_weights=grown.leaf_weights[:n_leaves],
        )

    def _room_for(self, n_rounds: int) -> Grown:
        tree, n_judges = self.state.tree, self.state.rows.losses.shape[1]
        return Grown(
            rules=np.empty((n_rounds * len(tree.rules), 4), np.uint8),
            rule_columns=np.empty(n_rounds * len(tree.rules), np.int32),
            values=np.empty((n_rounds * len(tree.values), self.state.loss.n_machines), np.float32),
            leaf_weights=np.empty(n_rounds * len(tree.values), np.float32),
            sizes=np.empty((n_rounds, 2), np.int64),
            losses=np.empty((n_rounds, n_judges)),
        )

    def _plan(self, n_rounds: int) -> Plan:
        """Coarse bins start at a random offset, so that every fine edge is a threshold for some trees."""
        data, random, n_machines = self._data, self._random, self.state.loss.n_machines
        waits = random.standard_exponential((n_rounds, len(data.columns))) / data.chances
        columns = np.sort(waits.argpartition(self._n_chosen - 1, axis=1)[:, : self._n_chosen])
        shifts = self._shifts[columns]
        offsets = random.integers(N_BINS, size=columns.shape) & ((1 << shifts) - 1)
        n_bins = 2 + ((np.maximum(data.n_bins[columns] - 2, 0) + offsets) >> shifts)
        projections = np.zeros((n_rounds, padded_width(n_machines), LANES), np.float32)
        if n_machines <= N_COMPONENTS:
            # Each tree's splits serve a random half of the machines, which makes the trees differ more.
            ranks = random.random((n_rounds, n_machines)).argsort(axis=1)
            projections[:, 0, :n_machines] = ranks < (n_machines + 1) // 2
        else:
            # Orthonormal, and lengthened so that a sketch is on average as long as its gradient.
            directions = np.linalg.qr(random.standard_normal((n_rounds, n_machines, N_COMPONENTS)))[0]
            projections[:, :n_machines, :N_COMPONENTS] = directions * np.sqrt(n_machines / N_COMPONENTS)
        seeds = random.integers(2**62, size=n_rounds)
        return Plan(seeds, projections, columns, shifts, offsets, n_bins, data.is_category[columns])


def _rows(data: Binned, intercepts: np.ndarray, n_leaves: int) -> Rows:
    n_rows, width = len(data.labels), padded_width(len(intercepts))
    # An even number, so that two cores get equal shares.
    n_parts = min(2 * (1 + data.n_fitted * width // (2 * _CELLS_PER_PART)), _MOST_PARTS)
    n_held_out_parts = -(-n_parts * (n_rows - data.n_fitted) // data.n_fitted)
    part_starts = np.concatenate(
        [
            np.linspace(0, data.n_fitted, n_parts + 1),
            np.linspace(data.n_fitted, n_rows, n_held_out_parts + 1)[1:],
        ]
    )
    scores = aligned_zeros(n_rows, width, np.float32)
    scores[:] = np.pad(intercepts, (0, width - len(intercepts)), constant_values=_PADDING_SCORE)
    return Rows(
        bins=data.bins,
        labels=data.labels.astype(np.int32),
        weights=data.weights.astype(np.float32),
        judges=data.judges.astype(np.int32),
        part_starts=part_starts.astype(np.int64),
        n_fitted_parts=n_parts,
        scores=scores,
        residuals=aligned_zeros(n_rows, width, np.float32),
        leaves=np.zeros(n_rows, np.uint8),
        leaf_sums=_floats(n_parts, n_leaves, 2 * width + LANES),
        losses=np.zeros((len(part_starts) - 1, max(1, data.judges.max() + 1))),
    )


def _sample(rows: Rows, n_fitted: int, n_chosen: int) -> Sample:
    return Sample(
        rows=np.zeros(n_fitted, np.uint32),
        sizes=np.zeros(rows.n_fitted_parts, np.int64),
        gradient_totals=np.zeros(rows.n_fitted_parts),
        sketches=aligned_zeros(n_fitted, LANES, np.float32),
        bins=np.zeros((-(-n_chosen // COLUMNS_PER_GROUP), n_fitted, COLUMNS_PER_GROUP), np.uint8),
        projection=aligned_zeros(rows.scores.shape[1], LANES, np.float32),
        columns=np.zeros(n_chosen, np.int32),
        shifts=np.zeros(n_chosen, np.int64),
        offsets=np.zeros(n_chosen, np.int64),
        n_bins=np.zeros(n_chosen, np.int64),
        is_category=np.zeros(n_chosen, bool),
    )


def _tree(n_fitted: int, n_leaves: int, n_chosen: int, most_bins: int, width: int) -> Tree:
    n_groups = -(-n_chosen // COLUMNS_PER_GROUP)
    most_rules = _RULES_PER_LEAF * n_leaves + 2 * N_BINS
    return Tree(
        order=np.zeros(n_fitted, np.uint32),
        spare=np.zeros(n_fitted, np.uint32),
        bounds=np.zeros((n_leaves, 2), np.int64),
        slots=np.zeros(n_leaves, np.int64),
        histograms=_floats(n_leaves, n_chosen, padded_width(most_bins) * LANES),
        gains=_floats(n_groups, n_leaves, 16),
        best_gains=np.zeros(n_leaves),
        best_columns=np.zeros(n_leaves, np.int64),
        scratch=aligned_zeros(n_groups + 1, SCRATCH, np.float32),
        ranking=np.zeros((n_groups + 1, N_BINS), np.uint8),
        moves=np.zeros(N_BINS, np.uint8),
        rules=np.zeros((most_rules, 4), np.uint8),
        rule_columns=np.zeros(most_rules, np.int32),
        values=aligned_zeros(n_leaves, width, np.float32),
        leaf_weights=np.zeros(n_leaves, np.float32),
    )


def _floats(n_blocks: int, n_lines: int, width: int) -> np.ndarray:
    return aligned_zeros(n_blocks * n_lines, width, np.float32).reshape(n_blocks, n_lines, width)
