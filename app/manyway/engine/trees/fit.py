"""Gradient boosting with one tree a round for all machines (GBDT-MO; Zhang and Jung 2021).

The loss is softmax cross-entropy, or each machine's logistic loss under a codebook. Splits are chosen from a
sketch of the gradients (SketchBoost; Iosipoi and Vakhrushev 2022), and each leaf takes a Newton step.
"""

from dataclasses import replace

import numpy as np

from manyway.engine.native.crew import with_helpers
from manyway.engine.problem import Control, Fit, Problem
from manyway.engine.trees.binned import Binned, bin_problem
from manyway.engine.trees.forest import padded_width
from manyway.engine.trees.machines import TreeMachines, starts_of
from manyway.engine.trees.rounds import Grown
from manyway.engine.trees.run import Boosting, Run
from manyway.engine.trees.state import Loss

# The limits of early stopping, in rounds × learning rate. It waits for PATIENCE, and for a share of the
# rounds so far, since a long run improves slowly. An improvement counts from LEAST_GAIN in mean
# loss plus LEAST_SHARE of it.
PATIENCE, PATIENCE_GROWTH, LONGEST_RUN = 2.0, 0.1, 300.0
LEAST_GAIN, LEAST_SHARE = 6e-4, 1e-3
MOST_ROUNDS = 20_000
# If the caller holds out no rows, one in seven of each class is; but no more than measure a loss well.
_HELD_OUT_EVERY, _ENOUGH_HELD_OUT = 7, 30_000
_RUN_WITHOUT_JUDGE = 5.0  # where the classes are too small to give up a row
_HALVES = np.array([-0.5, 0.5], np.float32)
_LEAST_ROWS_TO_SHARE = 1500  # with fewer, moving data between cores costs more than a second core gains


def fit_trees(problem: Problem, codebook: np.ndarray | None, settings: Boosting, control: Control) -> Fit:
    """Without a codebook, the loss is softmax and there is a machine for each class.

    Without `settings.rounds`, it stops by the loss of the problem's held-out rows, or of some that it picks.
    """
    if settings.rounds is None and problem.judges is None:
        problem = replace(problem, judges=_own_judges(problem, control.seed))
    data = bin_problem(problem, control.threads)
    is_judged = settings.rounds is None and bool(data.weights[data.n_fitted :].any())
    most_rounds = settings.rounds or _rounds(LONGEST_RUN if is_judged else _RUN_WITHOUT_JUDGE, settings)
    # Two classes need one output. Its halves are their scores.
    is_halved = codebook is None and problem.n_classes == 2
    loss, intercepts = _loss(data, np.array([[-1, 1]]) if is_halved else codebook, problem.n_classes)
    run = Run(data, loss, intercepts, settings, control.seed)
    grown, has_stopped = _boost(run, data, most_rounds, is_judged, control)
    if is_halved:
        grown, intercepts = (
            grown._replace(values=grown.values * _HALVES),
            intercepts * _HALVES,
        )
    trees = _machines(data, grown, intercepts)
    if not is_judged:
        return Fit(trees, run.fitted_loss(), True)
    losses = grown.losses.sum(axis=1, keepdims=True)
    best, *without_each = np.argmin(np.hstack([losses, losses - grown.losses]), axis=0).tolist()
    by_length = {length: trees.first(length) for length in {best, *without_each}}
    objective = float(losses[best, 0] / data.weights[data.n_fitted :].sum())
    return Fit(by_length[best], objective, has_stopped, [by_length[length] for length in without_each])


def _rounds(run_length: float, settings: Boosting) -> int:
    return int(np.clip(run_length / settings.learning_rate, 10, MOST_ROUNDS))


def _own_judges(problem: Problem, seed: int) -> np.ndarray:
    labels = problem.labels
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    rank_in_class = np.arange(len(labels)) - starts_of(np.bincount(labels))[labels[order]]
    every = max(_HELD_OUT_EVERY, len(labels) // _ENOUGH_HELD_OUT)
    judges = np.full(len(labels), -1)
    judges[order[rank_in_class % every == every // 2]] = 0
    return judges


def _loss(data: Binned, codebook: np.ndarray | None, n_classes: int) -> tuple[Loss, np.ndarray]:
    """And the intercepts, from the classes' weights. A tenth of a row keeps an absent class's finite."""
    totals = np.bincount(data.labels[: data.n_fitted], data.weights[: data.n_fitted], n_classes) + 0.1
    if codebook is None:
        targets = np.eye(n_classes, padded_width(n_classes), dtype=np.float32)
        return Loss(True, targets, targets, n_classes), np.log(totals / totals.sum())
    signs = np.zeros((n_classes, padded_width(len(codebook))), np.int8)
    signs[:, : len(codebook)] = codebook.T
    loss = Loss(False, (signs > 0).astype(np.float32), (signs != 0).astype(np.float32), len(codebook))
    return loss, np.log(((codebook > 0) @ totals) / ((codebook < 0) @ totals))


def _boost(run: Run, data: Binned, most_rounds: int, is_judged: bool, control: Control) -> tuple[Grown, bool]:
    """The trees, and whether the held-out loss had stopped falling."""
    batches: list[Grown] = []
    lowest: list[float] = []  # by round, the lowest held-out loss so far
    # Each machine has a loss of its own, so a row's loss is that of as many machines as it takes part in.
    loss, patience = run.state.loss, _rounds(PATIENCE, run.settings)
    least_gain = LEAST_GAIN * data.weights[data.n_fitted :].sum() * loss.included.sum() / len(loss.included)

    def has_stopped() -> bool:
        wait = patience + int(PATIENCE_GROWTH * len(lowest))
        return (
            is_judged
            and len(lowest) > wait
            and lowest[-1 - wait] - lowest[-1] < least_gain + LEAST_SHARE * lowest[-1]
        )

    def lead() -> None:
        while len(lowest) < most_rounds and not has_stopped():
            batches.append(run.grow(min(run.batch_size, most_rounds - len(lowest))))
            for total in batches[-1].losses.sum(axis=1).tolist():
                lowest.append(min(total, lowest[-1]) if lowest else total)
            # Nobody knows when early stopping will come, so its progress only approaches 1.
            control.progress(len(lowest) / (len(lowest) + 10 * patience if is_judged else most_rounds))

    threads = min(control.threads, 1 + data.n_fitted // _LEAST_ROWS_TO_SHARE)
    with_helpers(run.state.board, lead, run.assist, threads)
    return Grown(*map(np.concatenate, zip(*batches, strict=True))), has_stopped()


def _machines(data: Binned, grown: Grown, intercepts: np.ndarray) -> TreeMachines:
    asked, rule_columns = np.unique(grown.rule_columns, return_inverse=True)
    edges = [data.edges[place] for place in asked.tolist()]
    return TreeMachines(
        columns=data.columns[asked],
        edges=np.concatenate([np.empty(0), *edges]),
        edge_starts=starts_of(list(map(len, edges))),
        rules=grown.rules,
        rule_columns=rule_columns.astype(np.int32),
        rule_starts=starts_of(grown.sizes[:, 0]),
        leaf_values=grown.values,
        leaf_weights=grown.leaf_weights / np.float32(data.n_fitted),
        leaf_starts=starts_of(grown.sizes[:, 1]),
        intercepts=intercepts,
    )
