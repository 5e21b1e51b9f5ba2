"""The tasks that executors run: preprocessing and machines, fitted on a split's rows or on all."""

import time
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from manyway.engine.codes.decoders import PLATT_BASED, Decoder
from manyway.engine.kernel.machines import KernelMachines
from manyway.engine.machines import Machines
from manyway.engine.privacy.filter import Filter, filtered
from manyway.engine.problem import Control, Fit, Problem
from manyway.matrix import Matrix
from manyway.model.report import FitReport
from manyway.model.scorers.pipeline import Classifier, margin_blocks
from manyway.spec import Scale
from manyway.tables.encode.preprocessor import Preprocessor, fit_preprocessor
from manyway.tables.schema.features import Features
from manyway.training.data.training_set import TrainingSet
from manyway.training.fitting.recipes import Recipe, fit_path, fit_recipe
from manyway.training.fitting.warm_start import carry_over
from manyway.training.validation.held_out import Trial
from manyway.training.validation.splits import Split

CELLS_KEPT = 1 << 24


class Front(NamedTuple):
    """What stands before the machines."""

    preprocessor: Preprocessor
    filter: Filter | None = None

    def matrix(self, features: Features) -> Matrix:
        return filtered(self.preprocessor.transform(features), self.filter)


class Prepared(NamedTuple):
    front: Front
    problem: Problem
    held_out: Matrix | None


@dataclass(frozen=True)
class Workbench:
    """What the tasks of one job share. Prepared rows are kept for later tasks while they are few."""

    data: TrainingSet
    scale: Scale
    splits: list[Split]
    fronts: dict[int | None, Front] = field(default_factory=dict)  # by split, if fitted beforehand
    _kept: dict[int | None, Prepared] = field(default_factory=dict, init=False)

    def prepared(self, split: int | None = None) -> Prepared:
        """All that comes before the machines, for a split or for all rows."""
        prepared = self._kept.get(split)  # Read once, since a cluster's threads share the bench.
        if prepared is None:
            if sum(kept.problem.features.size for kept in list(self._kept.values())) > CELLS_KEPT:
                self._kept.clear()
            prepared = self._kept[split] = self._prepare(
                None if split is None else self.splits[split], self.fronts.get(split)
            )
        return prepared

    def whole_problem(self) -> Problem:
        return self.prepared().problem

    def _prepare(self, split: Split | None, front: Front | None) -> Prepared:
        data = self.data
        features, labels, row_weights = data.features, data.labels, data.row_weights
        if split:
            features, labels, row_weights = (
                features.take(split.fitted),
                labels[split.fitted],
                row_weights[split.fitted],
            )
        front = front or Front(fit_preprocessor(features, self.scale, row_weights))
        weights = data.class_weights.apply(labels, row_weights)
        problem = Problem(front.matrix(features), labels, len(data.classes), weights)
        if front.filter and front.filter.cells is not None:
            problem = problem.merged()
        held_out = front.matrix(data.features.take(split.held_out)) if split else None
        return Prepared(front, problem, held_out)


class FinalTask(NamedTuple):
    recipe: Recipe
    warm_start: Classifier | None


class TrialTask(NamedTuple):
    recipes: list[Recipe]  # one of `paths_along_C`
    split: int


def fit_final(bench: Workbench, task: FinalTask, control: Control) -> tuple[Classifier, FitReport]:
    (preprocessor, filter), problem, _ = bench.prepared()
    start = None if task.warm_start is None else carry_over(task.warm_start, preprocessor)
    began = time.perf_counter()
    fit = fit_recipe(task.recipe, problem, control, start)
    report = FitReport(
        seconds=time.perf_counter() - began,
        objective=fit.objective,
        converged=fit.converged,
        machines=len(task.recipe.decoder.codebook),
    )
    decoder = _with_reliabilities(task.recipe.decoder, fit.machines, problem, control.threads)
    return Classifier(preprocessor, fit.machines, decoder, filter), report


def run_trials(bench: Workbench, task: TrialTask, control: Control) -> list[Trial]:
    """They never start from a warm start's model, which may have seen the rows held out."""
    fits = fit_path(task.recipes, bench.prepared(task.split).problem, control)
    return [_judge(bench, task, fit, seconds, control.threads) for fit, seconds in fits]


def _judge(bench: Workbench, task: TrialTask, fit: Fit, fit_seconds: float, threads: int) -> Trial:
    _, problem, held_out = bench.prepared(task.split)
    decoder = _with_reliabilities(task.recipes[0].decoder, fit.machines, problem, threads)
    labels = bench.data.labels[bench.splits[task.split].held_out]
    n_support = fit.machines.support.shape[0] if isinstance(fit.machines, KernelMachines) else 0
    outputs, rows_right, began = [], np.zeros(len(decoder.codebook), np.int64), time.perf_counter()
    for block, margins in margin_blocks(fit.machines, held_out, threads):
        outputs.append(margins.astype(np.float32) if decoder.name in PLATT_BASED else decoder.scores(margins))
        rows_right += _is_right(margins, labels[block], decoder.codebook).sum(axis=0)
    return Trial(
        np.concatenate(outputs),
        rows_right,
        n_support,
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
