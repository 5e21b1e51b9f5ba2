"""What `auto` tries with kernels: one-vs-one with a Gaussian kernel, moving gamma and then C."""

import numpy as np

from manyway.engine.problem import Problem
from manyway.model.learners.family import Explorer, is_wide, rounded
from manyway.spec import KernelSvm, Method, OneVsOne

# Wide sparse rows are nearly separable by planes, so a kernel is tried only while it costs little.
MOST_WIDE_ROWS = 2500
MOST_CLASSES_IN_PAIRS = 150  # beyond, one-vs-one has over ten thousand machines
FIRST_CS, GAMMA_STEP = (10.0, 1.0), 3.0


def explore_kernels(explorer: Explorer, problem: Problem) -> None:
    from manyway.engine.kernel.svm import default_gamma

    if problem.n_classes > MOST_CLASSES_IN_PAIRS or (
        is_wide(problem) and len(problem.labels) > MOST_WIDE_ROWS
    ):
        return
    usual_gamma = rounded(default_gamma(problem))
    usual = explorer.attempt([_method(usual_gamma, C) for C in FIRST_CS])
    if not usual or not explorer.is_in_reach(explorer.best(usual)):
        return
    best_gamma, leader = usual_gamma, explorer.best(usual)
    for factor in (GAMMA_STEP, 1 / GAMMA_STEP):
        gamma = usual_gamma
        while best_gamma == gamma and 1 / 64 < gamma / usual_gamma < 256:
            gamma = rounded(gamma * factor)
            tried = explorer.attempt([_method(gamma, C) for C in FIRST_CS])
            if tried and (best := explorer.best([leader, *tried])) != leader:
                best_gamma, leader = gamma, best
    explorer.climb(lambda C: _method(best_gamma, C), FIRST_CS, 10.0, (0.1, 1e3))


def narrowed(explorer: Explorer, method: OneVsOne) -> Method:
    """More rows lie closer together, and so can bear a narrower kernel than their sample did."""
    gamma, C = method.settings.gamma, method.settings.C
    values = [gamma, rounded(2 * gamma)]
    return _method(explorer.climb(lambda own: _method(own, C), values, 2.0, (gamma, 64 * gamma)) or gamma, C)


def _method(gamma: float, C: float) -> Method:
    return OneVsOne(learner=KernelSvm(gamma=float(np.clip(gamma, 1e-30, 1e30)), C=C))
