"""The tasks that executors run: preprocessing and machines, fitted on a split's rows or on all."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from manyway.engine.codes.decoders import PLATT_BASED, Decoder
from manyway.engine.machines import Machines
from manyway.engine.problem import Control, Fit, Problem
from manyway.model.report import FitReport
from manyway.model.scorers.pipeline import Pipeline, margin_blocks
from manyway.model.scorers.scorer import Scorer
from manyway.training.fitting.folds import Fold, Folds
from manyway.training.fitting.recipes import Recipe, fit_path, fit_recipe
from manyway.training.fitting.warm_start import carry_over
from manyway.training.validation.held_out import N_PARTS, Trial


class FinalTask(NamedTuple):
    recipe: Recipe
    warm_start: Scorer | None
    trials: list[Trial]


class TrialTask(NamedTuple):
    recipes: list[Recipe]  # one of `paths_along_C`
    split: int
    parts: np.ndarray  # of the split's held-out rows; see `HeldOut`


def fit_final(folds: Folds, task: FinalTask, control: Control) -> tuple[Pipeline, FitReport]:
    view, problem, _ = folds.get(None, task.recipe.family.view)
    start = None if task.warm_start is None else carry_over(task.warm_start, view.preprocessor)
    began = time.perf_counter()
    recipe, fits = task.recipe, [trial.fit for trial in task.trials if trial.fit]
    if fits:
        seeded, is_same_view = replace(control, seed=recipe.seed), view.filter is None
        fit = recipe.family.finish(
            recipe.method.settings, fits, recipe.decoder.codebook, problem, seeded, is_same_view
        )
    else:
        fit = fit_recipe(recipe, problem, control, start)
    report = FitReport(
        seconds=time.perf_counter() - began + sum(trial.fit_seconds for trial in task.trials if trial.fit),
        objective=fit.objective,
        converged=fit.converged,
        machines=len(task.recipe.decoder.codebook),
    )
    decoder = _with_reliabilities(task.recipe.decoder, fit.machines, problem, control.threads)
    return Pipeline(view, fit.machines, decoder), report


def run_trials(folds: Folds, task: TrialTask, control: Control) -> list[Trial]:
    """They never start from a warm start's model, which may have seen the rows held out."""
    first = task.recipes[0]
    if first.stops_early:
        fold = folds.with_judges(task.split, first.family.view, task.parts)
        # Each fold draws differently, so that the mean of their models gains from it.
        first = replace(first, seed=first.seed * len(folds.splits) + task.split)
    else:
        fold = folds.get(task.split, first.family.view)
    labels = folds.data.labels[folds.splits[task.split].held_out]
    fits = fit_path([first, *task.recipes[1:]], fold.problem, control)
    return [_judge(task, fold, labels, fit, seconds, control.threads) for fit, seconds in fits]


def _judge(
    task: TrialTask, fold: Fold, labels: np.ndarray, fit: Fit, fit_seconds: float, threads: int
) -> Trial:
    decoder = _with_reliabilities(task.recipes[0].decoder, fit.machines, fold.problem, threads)
    n_machines, n_classes = decoder.codebook.shape
    keeps_margins, rows_right = decoder.name in PLATT_BASED, np.zeros(n_machines, np.int64)
    outputs = np.empty(
        (len(labels), n_machines if keeps_margins else n_classes), np.float32 if keeps_margins else float
    )
    began = time.perf_counter()
    for machines, rows in _answering(fit, task.parts):
        assert fold.held_out is not None
        for block, margins in margin_blocks(
            machines, fold.held_out if len(rows) == len(labels) else fold.held_out[rows], threads
        ):
            outputs[rows[block]] = margins if keeps_margins else decoder.scores(margins)
            rows_right += _is_right(margins, labels[rows[block]], decoder.codebook).sum(axis=0)
    seconds = time.perf_counter() - began
    kept = replace(fit, by_judge=()) if task.recipes[0].stops_early else None
    return Trial(outputs, rows_right, fit.machines.work_per_row, fit_seconds, seconds, fit.converged, kept)


def _answering(fit: Fit, parts: np.ndarray) -> list[tuple[Machines, np.ndarray]]:
    """Which machines answer which held-out rows. None gets a stopping round that it helped choose."""
    by_part = fit.by_judge or [fit.machines] * N_PARTS
    distinct = {id(machines): machines for machines in by_part}.values()
    return [(own, np.flatnonzero(np.array([each is own for each in by_part])[parts])) for own in distinct]


def _is_right(margins: np.ndarray, labels: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """(n_rows, n_machines); false where the machine leaves the row's class out."""
    return 2 * (margins >= 0).view(np.int8) - 1 == codebook.T[labels]


def _with_reliabilities(decoder: Decoder, machines: Machines, problem: Problem, threads: int) -> Decoder:
    """`loss_weighted` trusts a machine on a class as far as it gets that class's training rows right."""
    if decoder.name != "loss_weighted":
        return decoder
    right = np.zeros(decoder.codebook.T.shape)
    weights = problem.weights if problem.judges is None else problem.weights * (problem.judges < 0)
    for block, margins in margin_blocks(machines, problem.features, threads):
        labels = problem.labels[block]
        np.add.at(right, labels, _is_right(margins, labels, decoder.codebook) * weights[block, None])
    # A class that no machine gets right, or that has no rows, trusts its machines equally.
    right += 1e-12 * np.abs(decoder.codebook.T)
    return replace(decoder, reliabilities=right.T / right.sum(axis=1))
