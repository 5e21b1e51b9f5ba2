"""From a strategy in the spec to its codebook, its decoder and the engine call that fits it."""

from dataclasses import replace

import numpy as np

from manyway.engine import encoders
from manyway.engine.codebook import fit_linear_machines
from manyway.engine.decoders import Decoder
from manyway.engine.machines import LinearMachines
from manyway.engine.problem import Control, Fit, Problem
from manyway.engine.softmax import fit_softmax
from manyway.spec import Auto, Learner, Logistic, OneVsOne, OneVsRest, Softmax, Solver, Strategy

ResolvedStrategy = Softmax | OneVsRest | OneVsOne


def resolve_strategy(strategy: Strategy) -> ResolvedStrategy:
    """The strategy with no choice left open."""
    if isinstance(strategy, Auto):
        return Softmax(C=1.0)
    if isinstance(strategy, Softmax) and strategy.C is None and strategy.l2 is None:
        return strategy.model_copy(update={"C": 1.0})
    return strategy


def fit_strategy(
    strategy: ResolvedStrategy, problem: Problem, control: Control, start: LinearMachines | None
) -> tuple[Fit, Decoder]:
    match strategy:
        case Softmax():
            decoder = Decoder("margin", np.eye(problem.n_classes, dtype=np.int8))
            return _fit_softmax(strategy, problem, control, start), decoder
        case OneVsRest():
            decoder = Decoder("margin", encoders.one_vs_rest(problem.n_classes))
        case OneVsOne():
            decoder = Decoder(strategy.decoder, encoders.one_vs_one(problem.n_classes))
    return _fit_codebook(strategy.learner, decoder.codebook, problem, control), decoder


def _fit_softmax(strategy: Softmax, problem: Problem, control: Control, start: LinearMachines | None) -> Fit:
    """The engine minimises ½‖W‖² + C·Σ loss; each form a user can ask for is a multiple of that."""
    if strategy.l2 is not None:
        multiple = 2 * strategy.l2
        C = 1 / (multiple * problem.weights.sum())
    else:
        assert strategy.C is not None
        # Two classes split binary logistic regression's w into ±w/2, which halves the penalty.
        multiple = 2 if problem.n_classes == 2 else 1
        C = strategy.C / multiple
    fit = fit_softmax(problem, C, strategy.fit_intercept, _with_stopping(control, strategy), start)
    return replace(fit, objective=multiple * fit.objective)


def _fit_codebook(learner: Learner, codebook: np.ndarray, problem: Problem, control: Control) -> Fit:
    return fit_linear_machines(
        problem,
        codebook,
        "logistic" if isinstance(learner, Logistic) else learner.loss,
        learner.C,
        learner.fit_intercept,
        _with_stopping(control, learner),
    )


def _with_stopping(control: Control, solver: Solver) -> Control:
    return replace(control, tol=solver.tol, max_iter=solver.max_iter)
