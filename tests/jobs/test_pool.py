"""Faults in a real server. A suspended worker stands for a fit that takes for ever."""

import signal

import psutil
import pytest

from manyway.storage.jobs import MAX_CRASHES
from tests.server import TINY, Server, wait_until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("faults"), workers=1) as running:
        yield running


@pytest.fixture
def stuck_worker(server):
    server.train(**TINY)
    worker = worker_of(server)
    worker.suspend()
    yield worker
    if not has_ended(worker):
        worker.kill()


def worker_of(server):
    (worker,) = psutil.Process(server.process.pid).children()
    return worker


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def get_job(server, job, wait=0):
    return server.client.get(f"/jobs/{job['job_id']}", params={"wait": wait}).json()


def start_job(server, request=TINY):
    job = server.client.post("/train", json=request).json()
    wait_until(lambda: get_job(server, job)["status"] == "running")
    return job


def assert_no_stray_file(server):
    listed = [server.client.get(path).json()["items"] for path in ("/datasets", "/models")]
    wait_until(lambda: len(list(server.data_dir.glob("*/*"))) == sum(map(len, listed)), seconds=5)


def test_a_job_outlives_its_worker_and_its_deleted_inputs(server, penguins_csv):
    dataset, test_dataset = server.upload(penguins_csv), server.upload(penguins_csv)
    start = server.train(dataset=dataset, target="species", strategy="softmax")
    worker = worker_of(server)
    worker.suspend()
    request = {
        "dataset": dataset,
        "target": "species",
        "strategy": {"type": "softmax", "warm_start": start},
        "validation": {"type": "test_dataset", "dataset": test_dataset},
    }
    job = start_job(server, request)
    for path in (f"/datasets/{dataset}", f"/datasets/{test_dataset}", f"/models/{start}"):
        assert server.client.delete(path).status_code == 204
    worker.kill()

    job = get_job(server, job, wait=120)
    assert (job["status"], job["attempts"]) == ("succeeded", 2)
    assert server.client.get(f"/models/{job['model_id']}/metrics").json()["accuracy"] > 0.95
    assert_no_stray_file(server)


def test_cancel_ends_running_and_queued_jobs_and_the_next_one_runs(server, stuck_worker):
    running = start_job(server)
    waited = server.client.post("/train?wait=0.05", json=TINY)
    assert (waited.status_code, waited.json()["status"]) == (202, "queued")
    assert server.client.get(f"/models/{running['model_id']}").json()["code"] == "model_not_ready"

    for job in (waited.json(), running, running):
        assert server.client.post(f"/jobs/{job['job_id']}/cancel").json()["status"] == "cancelled"
    wait_until(lambda: has_ended(stuck_worker))
    server.train(**TINY)
    assert server.client.get(f"/models/{running['model_id']}").json()["code"] == "model_not_found"
    assert_no_stray_file(server)


def test_a_job_fails_at_its_time_limit(server, stuck_worker):
    reply = server.client.post("/train?wait=60", json=TINY | {"time_limit": 0.05})
    assert (reply.status_code, reply.json()["code"]) == (422, "time_limit_exceeded")
    assert get_job(server, reply.json())["status"] == "failed"
    wait_until(lambda: has_ended(stuck_worker))


def test_a_job_outlives_its_server_and_the_worker_does_not(server):
    earlier = {"model": server.train(**TINY), "rows": [[2]]}
    answer = server.client.post("/predict", json=earlier).json()
    worker = worker_of(server)
    worker.suspend()
    job = start_job(server)
    server.stop(signal.SIGKILL)
    if not has_ended(worker):
        worker.resume()
    wait_until(lambda: has_ended(worker))

    server.start()
    restarted = get_job(server, job)
    assert restarted["status"] == "queued" or restarted["attempts"] == 2
    assert get_job(server, job, wait=120)["status"] == "succeeded"
    assert server.client.post("/predict", json=earlier).json() == answer
    assert_no_stray_file(server)


def test_a_job_that_keeps_killing_its_worker_fails(server):
    rows = [[row % 7, row % 11, row] for row in range(3000)]
    slow = {
        "dataset": {"rows": rows, "labels": [row % 100 for row in range(3000)]},
        "strategy": "one_vs_one",
        "validation": {"type": "cross_validation", "folds": 30},
    }
    job = server.client.post("/train", json=slow).json()
    for attempt in range(1, MAX_CRASHES + 1):
        wait_until(lambda attempt=attempt: get_job(server, job)["attempts"] == attempt)
        worker_of(server).kill()
    job = get_job(server, job, wait=60)
    assert (job["status"], job["error"]["code"]) == ("failed", "worker_died")
    assert "signal 9" in job["error"]["detail"]
    assert_no_stray_file(server)
