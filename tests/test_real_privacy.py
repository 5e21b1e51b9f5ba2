"""The privacy filter's defaults on public data, judged by scikit-learn's adversaries."""

import io

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.data import data_file
from tests.server import Server


@pytest.fixture(scope="module")
def server(public_data, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("privacy"), workers=1) as running:
        yield running


def parts_of(name):
    if name != "har_pucrio":
        return [dict(np.load(data_file(f"{name}-{part}.npz"))) for part in ("train", "test")]
    whole = dict(np.load(data_file(f"{name}.npz")))
    order = np.random.default_rng(0).permutation(len(whole["y"]))
    return [
        {key: whole[key][rows] for key in ("X", "y", "private")} for rows in (order[:30_000], order[-10_000:])
    ]


def upload(server, arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return server.upload(file.getvalue(), "data.npz")


@pytest.mark.parametrize(
    ("name", "least", "most"), [("genki", 0.86, 0.56), ("adult_sex", 0.83, 0.69), ("har_pucrio", 0.80, 0.50)]
)
def test_the_target_is_kept_and_the_private_label_hidden(server, name, least, most):
    train, test = parts = parts_of(name)
    datasets = [upload(server, part) for part in parts]
    model = server.train(dataset=datasets[0], strategy="softmax", privacy={"private": "private"})
    known, unseen = (
        server.client.post(f"/models/{model}/transform", json={"dataset": each}).json()["rows"]
        for each in datasets
    )

    def best(column):
        judges = LogisticRegression(), HistGradientBoostingClassifier(max_iter=50, random_state=0)
        return max(judge.fit(known, train[column]).score(unseen, test[column]) for judge in judges)

    audit, adversary = server.client.get(f"/models/{model}/metrics").json()["privacy"], best("private")
    assert best("y") >= least
    assert adversary <= most
    assert max(*audit["after"].values(), *audit["stored"].values()) >= adversary - 0.03
