"""Rounds of boosting. The leading thread grows a tree, best leaf first, and posts heavy work as tasks."""

from typing import NamedTuple

import numpy as np

from manyway.engine.native import crew
from manyway.engine.native.compiled import borrowing, compiled
from manyway.engine.trees.gradients import advance, sum_leaves
from manyway.engine.trees.rules import LOW, N_BINS, SOURCE, SPAN, TARGET
from manyway.engine.trees.splits import best_split, search_group
from manyway.engine.trees.state import (
    ADVANCE,
    COLUMNS_PER_GROUP,
    KIND,
    LARGER,
    N_LEAVES,
    N_RULES,
    SEARCH,
    SEED,
    SMALLER,
    SUM_LEAVES,
    Sample,
    State,
    Tree,
)

_LEAST_GAIN = 1e-6
_LARGEST_STEP = np.float32(1.5)  # in log-odds; Newton's step overshoots for a class that is rare in a leaf
_CELLS_WORTH_SHARING = 3000  # a few microseconds, about what it costs to hand a task to another core
_CELLS_PER_SEARCH = 200  # finding a column's best cut takes as long as summing so many rows


class Plan(NamedTuple):
    """What chance decides about some rounds. The first axis is the round; see `Sample` for the others."""

    seeds: np.ndarray
    projections: np.ndarray
    columns: np.ndarray
    shifts: np.ndarray
    offsets: np.ndarray
    n_bins: np.ndarray
    is_category: np.ndarray


class Grown(NamedTuple):
    """The trees of some rounds, one after another."""

    rules: np.ndarray
    rule_columns: np.ndarray
    values: np.ndarray  # (leaves at most, width)
    leaf_weights: np.ndarray
    sizes: np.ndarray  # (n_rounds, 2): each tree's count of rules and of leaves
    losses: np.ndarray  # (n_rounds, n_judges): of the held-out rows, before the round's tree


@compiled
def take_part(state: State, plan: Plan, grown: Grown, is_leader: bool) -> None:
    """One entry for both roles, so that the tasks are compiled once. A helper ignores the plan."""
    if is_leader:
        _lead(state, plan, grown)
    else:
        _assist(state)


@borrowing
def _lead(state: State, plan: Plan, grown: Grown) -> None:
    """Each round first adds the tree of the round before, so that the same pass can draw its sample."""
    rows, tree, job = state.rows, state.tree, state.job
    n_parts, n_rules, n_leaves = len(rows.part_starts) - 1, 0, 0
    for number in range(len(plan.seeds)):
        _adopt(plan, number, state.sample)
        job[KIND], job[SEED] = ADVANCE, plan.seeds[number]
        _share_out(state, n_parts, rows.scores.size)
        state.sampling_rate[0] = state.sample_size / (_sum(state.sample.gradient_totals) + 1e-30)
        for judge in range(rows.losses.shape[1]):
            grown.losses[number, judge] = _sum(rows.losses[:, judge])
        _grow(state)
        job[KIND] = SUM_LEAVES
        _share_out(state, n_parts, rows.scores.size)
        _set_leaf_values(state)
        grown.sizes[number, 0], grown.sizes[number, 1] = job[N_RULES], job[N_LEAVES]
        for rule in range(job[N_RULES]):
            grown.rule_columns[n_rules + rule] = tree.rule_columns[rule]
            for field in range(4):
                grown.rules[n_rules + rule, field] = tree.rules[rule, field]
        for leaf in range(job[N_LEAVES]):
            grown.leaf_weights[n_leaves + leaf] = tree.leaf_weights[leaf]
            for machine in range(grown.values.shape[1]):
                grown.values[n_leaves + leaf, machine] = tree.values[leaf, machine]
        n_rules, n_leaves = n_rules + job[N_RULES], n_leaves + job[N_LEAVES]


@borrowing
def _assist(state: State) -> None:
    task = crew.wait_for_task(state.board)
    while task >= 0:
        _run(state, task)
        crew.finish(state.board)
        task = crew.wait_for_task(state.board)


@borrowing
def _run(state: State, task: int) -> None:
    job = state.job
    if job[KIND] == SEARCH:
        search_group(state.sample, state.tree, job[SMALLER], job[LARGER], task)
    elif job[KIND] == SUM_LEAVES:
        sum_leaves(state.rows, state.tree, job[N_RULES], job[N_LEAVES], task)
    else:
        rate = state.sampling_rate[0]
        advance(state.rows, state.loss, state.sample, state.tree.values, rate, job[SEED], task)


@borrowing
def _share_out(state: State, n_tasks: int, n_cells: int) -> None:
    if n_cells < _CELLS_WORTH_SHARING:
        for task in range(n_tasks):
            _run(state, task)
        return
    crew.post(state.board, n_tasks)
    task = crew.claim(state.board, True)
    while task >= 0:
        _run(state, task)
        crew.finish(state.board)
        task = crew.claim(state.board, True)
    crew.wait_until_finished(state.board, n_tasks)


@borrowing
def _sum(values: np.ndarray) -> float:
    result = 0.0
    for value in values:
        result += value
    return result


@borrowing
def _adopt(plan: Plan, number: int, sample: Sample) -> None:
    for chosen in range(len(sample.columns)):
        sample.columns[chosen], sample.n_bins[chosen] = (
            plan.columns[number, chosen],
            plan.n_bins[number, chosen],
        )
        sample.shifts[chosen], sample.offsets[chosen] = (
            plan.shifts[number, chosen],
            plan.offsets[number, chosen],
        )
        sample.is_category[chosen] = plan.is_category[number, chosen]
    for machine in range(sample.projection.shape[0]):
        for lane in range(sample.projection.shape[1]):
            sample.projection[machine, lane] = plan.projections[number, machine, lane]


@borrowing
def _grow(state: State) -> None:
    rows, sample, tree, job = state.rows, state.sample, state.tree, state.job
    n_sampled = 0
    for part in range(rows.n_fitted_parts):
        own = tree.order[n_sampled : n_sampled + sample.sizes[part]]
        for step in range(len(own)):
            own[step] = rows.part_starts[part] + step
        n_sampled += len(own)
    tree.bounds[0, 0], tree.bounds[0, 1], tree.slots[0] = 0, n_sampled, 0
    job[N_RULES], job[N_LEAVES] = 0, 1
    _search(state, tree.slots[0], tree.slots[0] - 1)  # the root; constants would have it compiled twice
    for new in range(1, len(tree.slots)):
        leaf = 0
        for other in range(1, new):
            leaf = other if tree.best_gains[other] > tree.best_gains[leaf] else leaf
        if tree.best_gains[leaf] <= _LEAST_GAIN or job[N_RULES] + N_BINS > len(tree.rules):
            return
        chosen = tree.best_columns[leaf]
        best_split(sample, tree, leaf, chosen, len(tree.scratch) - 1, np.bool_(True))
        job[N_RULES], job[N_LEAVES] = _write_rules(sample, tree, chosen, leaf, new, job[N_RULES]), new + 1
        if new + 1 == len(tree.slots):
            return
        _partition(sample, tree, chosen, leaf, new)
        is_smaller = tree.bounds[new, 1] - tree.bounds[new, 0] <= tree.bounds[leaf, 1] - tree.bounds[leaf, 0]
        smaller, larger = (new, leaf) if is_smaller else (leaf, new)
        # Only the smaller side is summed. The larger takes over the parent's histograms, and subtracts it.
        tree.slots[larger], tree.slots[smaller] = tree.slots[leaf], new
        _search(state, smaller, larger)


@borrowing
def _search(state: State, smaller: int, larger: int) -> None:
    tree, job, n_chosen = state.tree, state.job, len(state.sample.columns)
    job[KIND], job[SMALLER], job[LARGER] = SEARCH, smaller, larger
    n_rows = tree.bounds[smaller, 1] - tree.bounds[smaller, 0]
    _share_out(state, len(tree.gains), (n_rows + _CELLS_PER_SEARCH) * n_chosen)
    for leaf in (smaller, larger):
        if leaf >= 0:
            tree.best_gains[leaf] = 0.0
            for chosen in range(n_chosen):
                gain = tree.gains[chosen // COLUMNS_PER_GROUP, leaf, chosen % COLUMNS_PER_GROUP]
                if gain > tree.best_gains[leaf]:
                    tree.best_gains[leaf], tree.best_columns[leaf] = gain, chosen


@borrowing
def _write_rules(sample: Sample, tree: Tree, chosen: int, source: int, target: int, n_rules: int) -> int:
    """A rule for each run of coarse bins that moves, in terms of fine bins. Gives the new count of rules."""
    moves, n_bins = tree.moves, sample.n_bins[chosen]
    shift, offset = sample.shifts[chosen], sample.offsets[chosen]
    # The last run takes in all higher bins, and goes on into the gaps' if that moves too.
    wraps = moves[0] and moves[n_bins - 1]
    for first in range(n_bins):
        is_taken = wraps if first == 0 else moves[first - 1] and not (wraps and first == 1)
        if is_taken or not moves[first]:
            continue
        stop = first + 1
        while stop < n_bins and moves[stop]:
            stop += 1
        low = max(1, 1 + ((first - 1) << shift) - offset) if first else 0
        end = max(1, 1 + ((stop - 1) << shift) - offset)
        if stop == n_bins:
            end = N_BINS + wraps
        rule = tree.rules[n_rules]
        rule[SOURCE], rule[TARGET], rule[LOW], rule[SPAN] = source, target, low, end - 1 - low
        tree.rule_columns[n_rules] = sample.columns[chosen]
        n_rules += 1
    return n_rules


@borrowing
def _partition(sample: Sample, tree: Tree, chosen: int, leaf: int, new: int) -> None:
    """Each place is written to both sides and kept on one, since a branch could not be predicted."""
    bins, lane = sample.bins[chosen // COLUMNS_PER_GROUP], np.uint64(chosen % COLUMNS_PER_GROUP)
    start, stop = tree.bounds[leaf, 0], tree.bounds[leaf, 1]
    places, spare, moves = tree.order[start:stop], tree.spare, tree.moves
    n_staying = n_moving = np.uint64(0)
    for place in places:
        is_moving = np.uint64(moves[bins[place, lane]])
        places[n_staying] = spare[n_moving] = place
        n_staying, n_moving = n_staying + np.uint64(1) - is_moving, n_moving + is_moving
    moved = places[n_staying:]
    for step in range(len(moved)):
        moved[step] = spare[step]
    tree.bounds[leaf, 1] = tree.bounds[new, 0] = stop - len(moved)
    tree.bounds[new, 1] = stop


@borrowing
def _set_leaf_values(state: State) -> None:
    """Each machine's own Newton step."""
    sums, tree, width = state.rows.leaf_sums, state.tree, state.tree.values.shape[1]
    rate, l2, limit = np.float32(state.learning_rate), np.float32(state.l2), _LARGEST_STEP
    for leaf in range(state.job[N_LEAVES]):
        own = sums[0, leaf]
        for part in range(1, len(sums)):
            for place in range(len(own)):
                own[place] += sums[part, leaf, place]
        gradients, hessians, values = own[:width], own[width : 2 * width], tree.values[leaf]
        for machine in range(width):
            values[machine] = rate * min(max(-gradients[machine] / (hessians[machine] + l2), -limit), limit)
        tree.leaf_weights[leaf] = own[2 * width]
