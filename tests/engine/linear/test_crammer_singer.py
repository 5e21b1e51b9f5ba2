from dataclasses import replace

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from benchmarks.objectives import crammer_singer_objective
from manyway.engine.linear.crammer_singer import fit_crammer_singer
from manyway.engine.problem import Control
from tests.engine.problems import SHAPES, blobs


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shape", ["tiny", "tall", "wide", "sparse"])
@pytest.mark.parametrize(("C", "intercept"), [(1, True), (0.01, False)])
def test_reaches_liblinear_optimum(shape, C, intercept):
    problem = SHAPES[shape]()
    problem, data = replace(problem, weights=np.ones(len(problem.labels))), (problem.features, problem.labels)
    fit = fit_crammer_singer(problem, C, intercept, Control())
    peer = LinearSVC(multi_class="crammer_singer", C=C, fit_intercept=intercept, tol=1e-4).fit(*data)
    reached = crammer_singer_objective(*data, C, fit.machines.weights, fit.machines.intercepts)
    assert fit.converged
    assert fit.objective == pytest.approx(reached, rel=1e-5)
    assert reached <= crammer_singer_objective(*data, C, peer.coef_.T, peer.intercept_) * (1 + 1e-4)


def test_a_weight_of_three_is_three_copies():
    problem = replace(blobs(60, 3, 3), weights=np.array([3.0] * 10 + [1.0] * 50))
    rows = np.repeat(np.arange(60), problem.weights.astype(int))
    copies = replace(
        problem, features=problem.features[rows], labels=problem.labels[rows], weights=np.ones(80)
    )
    weighted, repeated = (fit_crammer_singer(each, 1, True, Control()) for each in (problem, copies))
    np.testing.assert_allclose(weighted.machines.weights, repeated.machines.weights, atol=1e-4)


def test_one_pass_is_not_convergence():
    assert not fit_crammer_singer(blobs(300, 5, 3), 1, True, Control(max_iter=1)).converged
