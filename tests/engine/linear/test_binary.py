from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from benchmarks.data import clouds
from benchmarks.objectives import codebook_objective
from manyway.engine.codes.encoders import one_vs_one, one_vs_rest
from manyway.engine.linear.binary.fit import fit_linear_machines
from manyway.engine.problem import Control, Problem
from tests.engine.problems import SHAPES, blobs, words

LOSSES = ["squared_hinge", "logistic", "hinge"]


def objective_of(problem, C, weights, intercepts, codebook, loss):
    costs = C * problem.weights
    return codebook_objective(problem.features, problem.labels, costs, weights, intercepts, codebook, loss)


def liblinear_objective(problem, codebook, loss, C, intercept):
    options = {"C": C, "fit_intercept": intercept, "tol": 1e-7, "max_iter": 10_000}
    weights, intercepts = [], []
    for code in codebook:
        signs = code[problem.labels]
        rows = np.flatnonzero(signs)
        if loss == "logistic":
            peer = LogisticRegression(solver="liblinear", **options)
        else:
            peer = LinearSVC(loss=loss, dual=loss == "hinge", **options)
        peer.fit(problem.features[rows].astype(np.float64), signs[rows], problem.weights[rows])
        weights.append(peer.coef_[0])
        intercepts.append(np.ravel(peer.intercept_)[0])
    return objective_of(problem, C, np.transpose(weights), np.array(intercepts), codebook, loss)


@pytest.mark.filterwarnings("ignore:Liblinear failed")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("encoder", "C", "intercept"),
    [(one_vs_rest, 1, True), (one_vs_one, 30, True), (one_vs_rest, 0.01, False)],
)
def test_reaches_liblinear_optimum(shape, loss, encoder, C, intercept):
    problem = SHAPES[shape]()
    codebook = encoder(problem.n_classes)
    fit = fit_linear_machines(problem, codebook, loss, C, intercept, Control(threads=2))
    reached = objective_of(problem, C, fit.machines.weights, fit.machines.intercepts, codebook, loss)
    assert fit.converged
    assert fit.objective == pytest.approx(reached, rel=1e-5)
    assert reached <= liblinear_objective(problem, codebook, loss, C, intercept) * (1 + 1e-4)


@pytest.mark.parametrize("make", [blobs, words])
@pytest.mark.parametrize("loss", LOSSES)
def test_one_iteration_is_not_convergence(make, loss):
    fit = fit_linear_machines(make(600, 400, 3), one_vs_rest(3), loss, 10, True, Control(max_iter=1))
    assert not fit.converged


@pytest.mark.parametrize("make", [blobs, words])
def test_rows_of_no_weight_and_classes_of_no_rows_change_nothing(make):
    problem = make(300, 400, 4)
    kept = np.flatnonzero(problem.labels < 2)
    unweighted = replace(problem, weights=problem.weights * (problem.labels < 2))
    dropped = replace(
        problem, features=problem.features[kept], labels=problem.labels[kept], weights=problem.weights[kept]
    )
    first, second = (
        fit_linear_machines(each, one_vs_one(4), "squared_hinge", 1, True, Control(tol=1e-10))
        for each in (unweighted, dropped)
    )
    assert first.converged and second.converged
    np.testing.assert_allclose(first.machines.weights, second.machines.weights, atol=1e-4)


def test_threads_do_not_change_the_answer_and_progress_reaches_one():
    problem, shares = blobs(2000, 20, 5), []
    alone, together = (
        fit_linear_machines(problem, one_vs_one(5), "logistic", 1, True, control)
        for control in (Control(), Control(threads=3, progress=shares.append))
    )
    np.testing.assert_array_equal(alone.machines.weights, together.machines.weights)
    assert max(shares) == 1


def test_the_default_tolerance_holds_where_every_row_lies_on_its_margin():
    data = clouds(300, 3000, 5)
    problem, codebook = Problem(data.X, data.y, 5, np.ones(300)), one_vs_rest(5)
    usual, tight = (
        fit_linear_machines(problem, codebook, "squared_hinge", 3.0, True, Control(tol=tol))
        for tol in (None, 1e-11)
    )
    assert usual.objective == pytest.approx(tight.objective, rel=1e-4)
