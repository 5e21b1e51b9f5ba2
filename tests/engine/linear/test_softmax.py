from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression

from benchmarks.objectives import softmax_objective
from manyway.engine.linear.softmax.fit import SoftmaxObjective, fit_softmax
from manyway.engine.problem import Control, Problem
from tests.engine.problems import SHAPES, blobs


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_gradient_matches_finite_differences(layout):
    problem = blobs(30, 4, 3)
    rows = layout(problem.features.astype(np.float64))
    objective = SoftmaxObjective(rows, problem.labels, problem.weights, 3, np.ones(4), threads=1)
    weights = np.random.default_rng(1).normal(size=(3, 4))
    expected = approx_fprime(weights.ravel(), lambda flat: objective(flat.reshape(3, 4))[0], 1e-6)
    np.testing.assert_allclose(objective(weights)[1].ravel(), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("C", "intercept"), [(1, True), (100, True), (0.01, False)])
def test_reaches_scikit_learn_optimum(shape, C, intercept):
    problem = SHAPES[shape]()
    data = problem.features.astype(np.float64), problem.labels
    fit = fit_softmax(problem, C, intercept, Control(threads=2))
    peer = LogisticRegression(C=C, fit_intercept=intercept, solver="newton-cg", tol=1e-9, max_iter=500)
    peer.fit(*data, problem.weights)
    reached = softmax_objective(*data, C * problem.weights, fit.machines.weights, fit.machines.intercepts)
    assert fit.converged
    assert fit.objective == pytest.approx(reached, rel=1e-5)
    assert reached <= softmax_objective(*data, C * problem.weights, peer.coef_.T, peer.intercept_) * (
        1 + 1e-4
    )


def test_a_warm_start_at_the_optimum_needs_few_iterations():
    problem = blobs(3000, 20, 5)
    solved = fit_softmax(problem, 1, True, Control(tol=1e-10))
    assert not fit_softmax(problem, 1, True, Control(max_iter=1)).converged
    assert fit_softmax(problem, 1, True, Control(max_iter=1), solved.machines).converged


def test_a_class_without_rows_is_never_predicted():
    problem = replace(blobs(90, 4, 3), n_classes=4)
    fit = fit_softmax(problem, 1, True, Control())
    assert fit.converged
    assert fit.machines.margins(problem.features).argmax(axis=1).max() == 2


def test_a_large_offset_changes_only_the_intercept():
    problem = blobs(500, 4, 3)
    shifted = replace(problem, features=problem.features + np.array([0, 1e9, 0, 0]))
    plain, moved = (fit_softmax(each, 1, True, Control()) for each in (problem, shifted))
    np.testing.assert_allclose(moved.machines.weights, plain.machines.weights, atol=1e-4)


def test_a_start_changes_nothing_but_the_way_with_many_features():
    problem = blobs(600, 300, 3)
    cold = fit_softmax(problem, 1.0, True, Control())
    start = fit_softmax(problem, 0.1, True, Control()).machines
    assert fit_softmax(problem, 1.0, True, Control(), start).objective == pytest.approx(
        cold.objective, rel=1e-4
    )


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", ["text", "span"])
def test_the_dual_solver_and_the_span_reach_scikit_learns_optimum(shape, intercept):
    random = np.random.default_rng(0)
    labels = np.minimum(random.integers(6, size=400), 3)
    if shape == "text":
        rows = sparse.random_array((400, 3000), density=0.005, format="csr", dtype=np.float32, rng=random)
    else:
        rows = (random.normal(size=(400, 2500)) + 0.05 * labels[:, None] + 1).astype(np.float32)
    fit = fit_softmax(Problem(rows, labels, 4, np.ones(400)), 1.0, intercept, Control(tol=2e-5))
    peer = LogisticRegression(solver="newton-cg", tol=1e-8, fit_intercept=intercept).fit(
        rows.astype(float), labels
    )
    optimum = softmax_objective(rows, labels, 1.0, peer.coef_.T, peer.intercept_)
    reached = softmax_objective(rows, labels, 1.0, fit.machines.weights, fit.machines.intercepts)
    assert fit.converged
    assert (fit.objective, reached) == pytest.approx((optimum, optimum), rel=1e-4)
