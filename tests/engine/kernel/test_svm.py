from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from manyway.engine.codes.encoders import one_vs_one, one_vs_rest, random_code
from manyway.engine.kernel import svm as kernel_svm
from manyway.engine.kernel.function import Kernel
from manyway.engine.kernel.svm import default_gamma, fit_kernel_machines
from manyway.engine.problem import Control, Problem
from manyway.errors import InvalidInput
from tests.engine.problems import blobs, words

KERNELS = [Kernel("rbf", 0.2), Kernel("polynomial", 0.1, 3, 1.0), Kernel("linear")]


def libsvm(problem, codebook, kernel, C):
    """The summed dual objective, and the margins of the training rows."""
    form = {"gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
    gram = pairwise_kernels(
        problem.features.astype(np.float64), metric=kernel.name, filter_params=True, **form
    )
    objective, margins = 0.0, []
    for signs in codebook[:, problem.labels]:
        rows = np.flatnonzero(signs)
        peer = SVC(kernel="precomputed", C=C, tol=1e-6).fit(
            gram[np.ix_(rows, rows)], signs[rows], problem.weights[rows]
        )
        betas, support = peer.dual_coef_[0], rows[peer.support_]
        objective += np.abs(betas).sum() - 0.5 * betas @ gram[np.ix_(support, support)] @ betas
        margins.append(peer.decision_function(gram[:, rows]))
    return objective, np.transpose(margins)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize(
    "problem", [blobs(90, 3, 4), blobs(700, 7, 4), words(400, 2000, 4)], ids=["tiny", "dense", "sparse"]
)
@pytest.mark.parametrize(
    ("codebook", "C"), [(one_vs_rest(4), 1), (one_vs_one(4), 10), (random_code(4, True, 5, 0), 0.05)]
)
def test_reaches_libsvm_optimum(problem, kernel, codebook, C):
    fit = fit_kernel_machines(problem, codebook, kernel, C, Control(threads=2))
    objective, margins = libsvm(problem, codebook, kernel, C)
    assert fit.converged
    assert fit.objective == pytest.approx(objective, rel=1e-4)
    np.testing.assert_allclose(fit.machines.margins(problem.features), margins, atol=0.03)


def test_a_small_cache_shared_by_two_threads_reaches_the_same_optimum(monkeypatch):
    problem, arguments = blobs(2200, 50, 3), (one_vs_rest(3), Kernel("rbf", 0.02), 1, Control(threads=2))
    roomy = fit_kernel_machines(problem, *arguments)
    monkeypatch.setattr(kernel_svm, "CACHE_BYTES", 2200 * 4 * 200)
    cramped = fit_kernel_machines(problem, *arguments)
    assert cramped.converged
    assert cramped.objective == pytest.approx(roomy.objective, rel=1e-5)


def test_margins_do_not_depend_on_the_batch_the_threads_or_the_layout():
    problem = blobs(900, 40, 3)
    machines = fit_kernel_machines(problem, one_vs_one(3), Kernel("rbf", 0.02), 100, Control()).machines
    together = machines.margins(problem.features, threads=2)
    assert machines.support.shape[0] == len(np.unique(machines.support, axis=0))
    np.testing.assert_array_equal(machines.margins(problem.features[517:518]), together[517:518])
    np.testing.assert_array_equal(machines.margins(sparse.csr_array(problem.features)), together)


@pytest.mark.parametrize("kernel", [*KERNELS, Kernel("polynomial", 0.1, 20, 0.0)])
def test_far_off_rows_have_finite_margins(kernel):
    fit = fit_kernel_machines(blobs(300, 4, 2), one_vs_one(2), kernel, 1, Control(max_iter=500))
    assert np.isfinite(fit.machines.margins(np.array([[1e6] * 4, [-1e30, 1e30, 0, 1]], np.float32))).all()


def test_an_unscaled_polynomial_ends_or_is_refused():
    problem = Problem(np.array([[1.0, 99999], [2, 99999]]), np.arange(2), 2, np.ones(2))
    assert np.isfinite(
        fit_kernel_machines(problem, one_vs_one(2), Kernel("polynomial", 1, 3), 1, Control()).objective
    )
    with pytest.raises(InvalidInput, match="gamma or degree"):
        fit_kernel_machines(problem, one_vs_one(2), Kernel("polynomial", 1, 20), 1, Control())


def test_one_step_is_not_convergence_and_an_absent_class_loses_its_pairs():
    problem, shares = replace(blobs(300, 4, 2), n_classes=3), []
    fit = fit_kernel_machines(
        problem, one_vs_one(3), KERNELS[0], 1, Control(max_iter=1, progress=shares.append)
    )
    assert not fit.converged
    assert (fit.machines.margins(problem.features)[:, 1:] > 0).all()
    assert shares[-1] == 1


@pytest.mark.parametrize("problem", [blobs(50, 7, 2), words(50, 300, 2)])
def test_default_gamma_is_scikit_learns(problem):
    cells = sparse.csr_array(problem.features).toarray()
    gamma = default_gamma(replace(problem, weights=np.ones(50)))
    assert gamma == pytest.approx(1 / (cells.shape[1] * cells.var()), rel=1e-5)
