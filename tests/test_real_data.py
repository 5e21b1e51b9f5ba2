"""Real data, uploaded and trained over HTTP, against tightly solved scikit-learn."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, LinearSVC

from benchmarks.cases import Case
from benchmarks.data import data_file, load
from benchmarks.objectives import linear_objective
from examples.usps_comparison import compare
from tests.server import Server


@pytest.fixture(scope="module")
def usps(public_data, tmp_path_factory):
    content = (public_data / "usps-train.npz").read_bytes()
    with Server(tmp_path_factory.mktemp("usps")) as server:
        yield server, server.upload(content, "usps.npz")


def solved_tightly(case, X, y, codebook):
    if case.reduction == "softmax":
        peer = LogisticRegression(C=case.C, solver="newton-cg", tol=1e-6).fit(X, y)
        return peer.coef_.T, peer.intercept_
    if case.reduction == "crammer_singer":
        peer = LinearSVC(C=case.C, multi_class="crammer_singer", tol=1e-4).fit(X, y)
        return peer.coef_.T, peer.intercept_
    peer = LinearSVC(C=case.C, loss=case.learner, dual=case.learner == "hinge", tol=1e-6, max_iter=10**6)
    machines = []
    for signs in codebook[:, y]:
        peer.fit(X[signs != 0], signs[signs != 0])
        machines.append(np.append(peer.coef_, peer.intercept_))
    return np.transpose(machines)[:-1], np.transpose(machines)[-1]


@pytest.mark.parametrize(
    "case",
    [
        Case("usps", "softmax"),
        Case("usps", "one_vs_rest", "squared_hinge"),
        Case("usps", "one_vs_one", "squared_hinge"),
        Case("usps", "one_vs_one", "hinge"),
        Case("usps", "crammer_singer", C=0.01),
    ],
    ids=lambda case: case.name,
)
def test_linear_objectives_match_scikit_learn(usps, case):
    server, dataset = usps
    model = server.train(
        dataset=dataset, strategy=case.strategy(), validation="none", preprocess={"scale": "none"}
    )
    fit = server.client.get(f"/models/{model}/metrics").json()["fit"]
    parameters = server.client.get(f"/models/{model}/parameters").json()
    weights, intercepts, codebook = (
        np.array(parameters[name]) for name in ("weights", "intercepts", "codebook")
    )
    X, y = load("usps").X.astype(np.float64), load("usps").y
    optimum = linear_objective(case, X, y, *solved_tightly(case, X, y, codebook), codebook)
    assert fit["converged"]
    assert fit["objective"] == pytest.approx(optimum, rel=1e-4)
    assert linear_objective(case, X, y, weights.T, intercepts, codebook) == pytest.approx(optimum, rel=1e-4)


def test_the_kernel_objective_matches_scikit_learn(usps):
    server, dataset = usps
    strategy = {"type": "one_vs_one", "learner": {"type": "kernel_svm", "C": 10}}
    model = server.train(dataset=dataset, strategy=strategy, validation="none", preprocess={"scale": "none"})
    X, y = load("usps").X.astype(np.float64), load("usps").y
    gamma, optimum = 1 / (X.shape[1] * X.var()), 0.0
    for pair in combinations(range(10), 2):
        peer = SVC(C=10, gamma=gamma, tol=1e-6).fit(X[np.isin(y, pair)], y[np.isin(y, pair)])
        betas = peer.dual_coef_[0]
        optimum += np.abs(betas).sum() - 0.5 * betas @ rbf_kernel(peer.support_vectors_, gamma=gamma) @ betas
    assert server.client.get(f"/models/{model}/metrics").json()["fit"]["objective"] == pytest.approx(
        optimum, rel=1e-4
    )


def test_the_usps_comparison_is_within_a_point_of_independent_runs(usps):
    paths = [data_file(f"usps-{part}.npz") for part in ("train", "test")]
    ranges = [(91.4, 92.5), (93.2, 94.1), (92.2, 92.5), (88.6, 89.2), (92.6, 93.0)]
    for (name, *_, accuracy), (low, high) in zip(compare(usps[0].client, paths), ranges, strict=True):
        assert low - 1 <= 100 * accuracy <= high + 1, name
