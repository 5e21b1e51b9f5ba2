"""The tasks that executors run: preprocessing and machines, fitted on a split's rows or on all."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from manyway.engine.codes.decoders import PLATT_BASED, Decoder
from manyway.engine.machines import Machines
from manyway.engine.problem import Control, Fit, Problem
from manyway.model.learners.registry import family_of
from manyway.model.report import FitReport
from manyway.model.scorers.pipeline import Pipeline, margin_blocks
from manyway.model.scorers.scorer import Scorer
from manyway.training.fitting.folds import Folds
from manyway.training.fitting.recipes import Recipe, fit_path, fit_recipe
from manyway.training.fitting.warm_start import carry_over
from manyway.training.validation.held_out import Trial


class FinalTask(NamedTuple):
    recipe: Recipe
    warm_start: Scorer | None


class TrialTask(NamedTuple):
    recipes: list[Recipe]  # one of `paths_along_C`
    split: int


def fit_final(folds: Folds, task: FinalTask, control: Control) -> tuple[Pipeline, FitReport]:
    view, problem, _ = folds.get(None, task.recipe.family.view)
    start = None if task.warm_start is None else carry_over(task.warm_start, view.preprocessor)
    began = time.perf_counter()
    fit = fit_recipe(task.recipe, problem, control, start)
    report = FitReport(
        seconds=time.perf_counter() - began,
        objective=fit.objective,
        converged=fit.converged,
        machines=len(task.recipe.decoder.codebook),
    )
    decoder = _with_reliabilities(task.recipe.decoder, fit.machines, problem, control.threads)
    return Pipeline(view, fit.machines, decoder), report


def run_trials(folds: Folds, task: TrialTask, control: Control) -> list[Trial]:
    """They never start from a warm start's model, which may have seen the rows held out."""
    fits = fit_path(task.recipes, folds.get(task.split, task.recipes[0].family.view).problem, control)
    return [_judge(folds, task, fit, seconds, control.threads) for fit, seconds in fits]


def _judge(folds: Folds, task: TrialTask, fit: Fit, fit_seconds: float, threads: int) -> Trial:
    _, problem, held_out = folds.get(task.split, task.recipes[0].family.view)
    decoder = _with_reliabilities(task.recipes[0].decoder, fit.machines, problem, threads)
    labels = folds.data.labels[folds.splits[task.split].held_out]
    outputs, rows_right, began = [], np.zeros(len(decoder.codebook), np.int64), time.perf_counter()
    for block, margins in margin_blocks(fit.machines, held_out, threads):
        outputs.append(margins.astype(np.float32) if decoder.name in PLATT_BASED else decoder.scores(margins))
        rows_right += _is_right(margins, labels[block], decoder.codebook).sum(axis=0)
    return Trial(
        np.concatenate(outputs),
        rows_right,
        family_of(fit.machines).rows_held(fit.machines),
        fit_seconds,
        time.perf_counter() - began,
        fit.converged,
    )


def _is_right(margins: np.ndarray, labels: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """(n_rows, n_machines); false where the machine leaves the row's class out."""
    return 2 * (margins >= 0).view(np.int8) - 1 == codebook.T[labels]


def _with_reliabilities(decoder: Decoder, machines: Machines, problem: Problem, threads: int) -> Decoder:
    """`loss_weighted` trusts a machine on a class as far as it gets that class's training rows right."""
    if decoder.name != "loss_weighted":
        return decoder
    right = np.zeros(decoder.codebook.T.shape)
    for block, margins in margin_blocks(machines, problem.features, threads):
        labels = problem.labels[block]
        np.add.at(right, labels, _is_right(margins, labels, decoder.codebook) * problem.weights[block, None])
    # A class that no machine gets right, or that has no rows, trusts its machines equally.
    right += 1e-12 * np.abs(decoder.codebook.T)
    return replace(decoder, reliabilities=right.T / right.sum(axis=1))
