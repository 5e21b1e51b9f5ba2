"""A job's fits on a Dask scheduler with two workers."""

import io
from collections import Counter

import numpy as np
import pytest
from distributed import Client

from tests.server import Server, wait_until
from tests.services import dask_cluster
from tests.training.jobs import blobs

SEARCH = {"type": "one_vs_one", "learner": {"type": "kernel_svm", "C": [1, 10], "gamma": [0.05, 0.2]}}


@pytest.fixture(scope="module")
def cluster():
    with dask_cluster() as (address, workers), Client(address) as client:
        client.wait_for_workers(2, 60)
        yield address, workers, client


@pytest.fixture(scope="module")
def spread(tmp_path_factory, cluster):
    with Server(tmp_path_factory.mktemp("dask"), workers=1, dask_address=cluster[0]) as running:
        yield running


def upload(server, n_rows):
    rows, labels = blobs(n_rows, 5, 6)
    np.savez(file := io.BytesIO(), X=rows, y=labels, who=np.arange(n_rows) % 2)
    return server.upload(file.getvalue(), "data.npz")


def probabilities(server, model):
    return server.client.post(
        "/predict", json={"model": model, "rows": blobs(50, 5, 6, seed=1)[0].tolist()}
    ).json()["probabilities"]


def finished_tasks(client):
    return client.run_on_scheduler(
        lambda dask_scheduler: [each.key for each in dask_scheduler.transition_log if each.finish == "memory"]
    )


@pytest.mark.parametrize(
    "spec",
    [{"strategy": SEARCH, "preprocess": {"ignore": ["who"]}}, {"privacy": {"private": "who"}}],
    ids=["search", "privacy"],
)
def test_the_cluster_gives_the_local_model(server, spread, spec):
    local, remote = (
        probabilities(each, each.train(dataset=upload(each, 600), **spec)) for each in (server, spread)
    )
    np.testing.assert_allclose(remote, local, atol=1e-3)


def test_the_rows_are_sent_once_for_many_fits(spread, cluster):
    before = len(finished_tasks(cluster[2]))
    spread.train(dataset=upload(spread, 600), strategy=SEARCH)
    kinds = Counter(key.rpartition("-")[0].partition("-")[0] for key in finished_tasks(cluster[2])[before:])
    assert kinds["Folds"] == 1 and kinds["_run"] > 2


def test_a_job_survives_a_lost_worker(spread, cluster):
    _, workers, client = cluster
    job = spread.client.post("/train", json={"dataset": upload(spread, 8000), "strategy": SEARCH}).json()
    wait_until(
        lambda: all(any(key.startswith("_run") for key in keys) for keys in client.processing().values())
    )
    workers[0].kill()
    job = spread.client.get(f"/jobs/{job['job_id']}?wait=120").json()
    assert (job["status"], job["attempts"]) == ("succeeded", 1)
