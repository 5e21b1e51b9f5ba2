"""A job's privacy filter: designed once, fitted for each split and for all rows, and audited."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from manyway.engine.privacy.design import choose_design
from manyway.engine.privacy.fit import Design, fit_filter
from manyway.engine.problem import Control, Problem
from manyway.model.scorers.view import View
from manyway.spec import Privacy
from manyway.training.clock import Clock
from manyway.training.executor import Executor
from manyway.training.fitting.folds import Folds
from manyway.training.validation.splits import holdout_split

_JUDGING_FRACTION = 0.25  # of the rows, held out to judge each step of the design
_ROUNDS_EXPECTED = 50  # only for the progress bar


class _FilterTask(NamedTuple):
    design: Design
    split: int | None


def design_filter(privacy: Privacy, folds: Folds, groups: np.ndarray, seed: int, clock: Clock) -> Design:
    """Within the first split's fitted rows, and within a fifth of the time limit."""
    target, private = _labelled(folds, 0)
    own_groups = np.unique(groups[folds.splits[0].fitted], return_inverse=True)[1]
    wanted = Design(
        network=privacy.filter == "network",
        dimensions=privacy.dimensions or _default_dimensions(target, private),
        rho=privacy.rho,
        optimizer=privacy.optimizer,
        init=privacy.init,
        seed=seed,
    )
    inner = holdout_split(
        target.labels, own_groups if own_groups.any() else np.arange(len(own_groups)), _JUDGING_FRACTION, seed
    )
    fitted, unseen = ((target.take(rows), private.take(rows)) for rows in (inner.fitted, inner.held_out))
    progress, n_rounds = clock.stage(0.25), 0

    def go_on() -> bool:
        nonlocal n_rounds
        n_rounds += 1
        progress(n_rounds / (n_rounds + _ROUNDS_EXPECTED))
        return clock.allows(4 * clock.elapsed)

    return choose_design(wanted, privacy.filter is None, fitted, unseen, go_on)


def with_filters(folds: Folds, design: Design, executor: Executor, clock: Clock) -> Folds:
    splits = [*range(len(folds.splits)), None]
    views = executor.map(
        _fit_filtered_view, folds, [_FilterTask(design, split) for split in splits], clock.stage(0.3)
    )
    return Folds(folds.data, folds.scale, folds.splits, dict(zip(splits, views, strict=True)))


def _fit_filtered_view(folds: Folds, task: _FilterTask, control: Control) -> View:
    fitted = fit_filter(*_labelled(folds, task.split), task.design, control)
    return View(folds.get(task.split).view.preprocessor, fitted)


def _labelled(folds: Folds, split: int | None) -> tuple[Problem, Problem]:
    """Everyone's private label counts alike, whatever their row weighs for the target."""
    target, private = folds.get(split).problem, folds.data.private
    assert private is not None
    labels = private.codes if split is None else private.codes[folds.splits[split].fitted]
    # Not quite 0, so that any sample of the rows has a mean loss.
    weights = np.maximum(target.weights, 1e-9 * (target.weights.max() or 1))
    return replace(target, weights=weights), Problem(
        target.features, labels, private.n_classes, np.ones(len(labels))
    )


def _default_dimensions(target: Problem, private: Problem) -> int:
    """As many as a linear classifier uses, since any more only leak; fewer if erasure needs the room."""
    n_features = target.features.shape[1]
    return min(target.n_classes - 1, n_features - min(private.n_classes - 1, n_features // 2), 256)
