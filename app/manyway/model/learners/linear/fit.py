"""From the settings of a linear learner to its solver."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from manyway.engine.linear.binary.fit import fit_linear_machines
from manyway.engine.linear.crammer_singer import fit_crammer_singer
from manyway.engine.linear.softmax.fit import fit_softmax
from manyway.engine.problem import Control, Fit, Problem
from manyway.spec import CrammerSinger, Logistic, Softmax


def fit_path(
    path: Sequence[Any], codebook: np.ndarray, problem: Problem, control: Control, start: Any
) -> Iterator[tuple[Fit, float]]:
    """Each softmax fit starts from the one before."""
    control = replace(control, tol=path[0].tol, max_iter=path[0].max_iter)
    for number, settings in enumerate(path):
        own, began, C = control.for_step(number, len(path)), time.perf_counter(), settings.C
        if isinstance(settings, Softmax):
            fit = _fit_softmax(settings, problem, own, start)
            start = fit.machines
        elif isinstance(settings, CrammerSinger):
            fit = fit_crammer_singer(problem, C, settings.fit_intercept, own)
        else:
            loss = "logistic" if isinstance(settings, Logistic) else settings.loss
            fit = fit_linear_machines(problem, codebook, loss, C, settings.fit_intercept, own)
        yield fit, time.perf_counter() - began


def _fit_softmax(settings: Any, problem: Problem, control: Control, start: Any) -> Fit:
    """The engine minimises ½‖W‖² + C·Σ loss; each form a user can ask for is a multiple of that."""
    if settings.l2 is not None:
        multiple = 2 * settings.l2
        C = 1 / (multiple * problem.weights.sum())
    else:
        # Two classes split binary logistic regression's w into ±w/2, which halves the penalty.
        multiple = 2 if problem.n_classes == 2 else 1
        C = settings.C / multiple
    fit = fit_softmax(problem, C, settings.fit_intercept, control, start)
    return replace(fit, objective=multiple * fit.objective)
