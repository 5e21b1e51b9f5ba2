"""Real data, uploaded and trained over HTTP, against tightly solved scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from benchmarks.cases import Case
from benchmarks.data import data_file, load
from benchmarks.objectives import linear_objective
from tests.server import Server


@pytest.fixture(scope="module")
def usps(tmp_path_factory):
    try:
        content = data_file("usps-train.npz").read_bytes()
    except FileNotFoundError as missing:
        pytest.skip(str(missing))
    with Server(tmp_path_factory.mktemp("usps")) as server:
        yield server, server.upload(content, "usps.npz")


def solved_tightly(case, X, y, codebook):
    if case.reduction == "softmax":
        peer = LogisticRegression(C=case.C, solver="newton-cg", tol=1e-7).fit(X, y)
        return peer.coef_.T, peer.intercept_
    peer = LinearSVC(C=case.C, loss=case.loss, dual=case.loss == "hinge", tol=1e-6, max_iter=10**6)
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
