"""What `auto` tries with kernels: one-vs-one with a Gaussian kernel, moving gamma and then C."""

import numpy as np

from manyway.engine.problem import Problem
from manyway.model.learners.family import MOST_CLASSES_IN_PAIRS, Explorer, is_wide, rounded
from manyway.spec import KernelSvm, Method, OneVsOne

# Wide sparse rows are nearly separable by planes, so a kernel is tried only while it costs little.
MOST_WIDE_ROWS = 2500
FIRST_CS = (10.0, 1.0)


def explore_kernels(explorer: Explorer, problem: Problem) -> None:
    from manyway.engine.kernel.svm import default_gamma

    if problem.n_classes > MOST_CLASSES_IN_PAIRS or (
        is_wide(problem) and len(problem.labels) > MOST_WIDE_ROWS
    ):
        return
    usual_gamma = rounded(default_gamma(problem))
    usual = explorer.attempt([_method(usual_gamma, C) for C in FIRST_CS])
    if not any(map(explorer.is_affordable, usual)):
        return
    best_gamma, leader = usual_gamma, explorer.best(usual)
    for factor in (2.0, 0.5):
        gamma, misses = usual_gamma, 0
        # One miss can be noise; a second, or a clear one, ends the walk.
        while misses < 2 and 1 / 64 < gamma / usual_gamma < 256:
            gamma = rounded(gamma * factor)
            if not (tried := explorer.attempt([_method(gamma, C) for C in FIRST_CS])):
                break
            if (own := explorer.best(tried)) == explorer.best([leader, own]):
                best_gamma, leader, misses = gamma, own, 0
            else:
                misses += 1 + explorer.trails(own, leader, 1.0)
    explorer.climb(lambda C: _method(best_gamma, C), FIRST_CS, 10.0, (0.1, 1e3))


def _method(gamma: float, C: float) -> Method:
    return OneVsOne(learner=KernelSvm(gamma=float(np.clip(gamma, 1e-30, 1e30)), C=C))
