"""The task that executors run: preprocessing and machines, fitted on some of the rows."""

import time
from dataclasses import dataclass

import numpy as np

from manyway.engine.problem import Control, Problem
from manyway.model.classifier import Classifier
from manyway.model.report import FitReport
from manyway.spec import Scale
from manyway.tables.preprocess import Preprocessor, fit_preprocessor
from manyway.training.examples import Examples
from manyway.training.strategies import ResolvedStrategy, fit_strategy
from manyway.training.warm_start import carry_over


@dataclass(frozen=True)
class FitTask:
    strategy: ResolvedStrategy
    scale: Scale
    rows: np.ndarray | None = None  # None is all rows, without a copy
    warm_start: Classifier | None = None


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    report: FitReport


def fit_classifier(examples: Examples, task: FitTask, control: Control) -> Fitted:
    preprocessor, problem = prepare_problem(examples, task.rows, task.scale)
    start = None if task.warm_start is None else carry_over(task.warm_start, preprocessor)
    began = time.perf_counter()
    fit, decoder = fit_strategy(task.strategy, problem, control, start)
    report = FitReport(
        seconds=time.perf_counter() - began,
        objective=fit.objective,
        converged=fit.converged,
        machines=len(decoder.codebook),
    )
    return Fitted(Classifier(preprocessor, fit.machines, decoder), report)


def prepare_problem(
    examples: Examples, rows: np.ndarray | None, scale: Scale
) -> tuple[Preprocessor, Problem]:
    """All that comes before the machines and does not depend on the strategy."""
    features, labels, row_weights = examples.features, examples.labels, examples.row_weights
    if rows is not None:
        features, labels, row_weights = features.take(rows), labels[rows], row_weights[rows]
    preprocessor = fit_preprocessor(features, scale, row_weights)
    weights = examples.class_weights.apply(labels, row_weights)
    return preprocessor, Problem(preprocessor.transform(features), labels, len(examples.classes), weights)
