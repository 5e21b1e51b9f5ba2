import gzip
import io
import resource

import numpy as np
import psutil
import pytest

from tests.server import TINY, Server, wait_until
from tests.training.jobs import blobs

LIMITS = {
    "max_upload_bytes": 2**23,
    "max_rows": 30_000,
    "max_columns": 8,
    "max_classes": 100,
    "max_machines": 1000,
    "max_json_depth": 10,
    "max_queued_jobs": 2,
    "max_job_memory_bytes": 10 * 10**6,
    "max_job_seconds": 3,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("limits"), workers=1, **LIMITS) as running:
        yield running


@pytest.fixture
def stuck_worker(server):
    server.train(**TINY)
    (worker,) = psutil.Process(server.process.pid).children()
    worker.suspend()
    yield worker
    if worker.is_running():
        worker.resume()


def upload(server, n_rows, n_classes):
    rows, labels = blobs(n_rows, n_classes, separation=0.1)
    np.savez(file := io.BytesIO(), X=rows, y=labels)
    return server.upload(file.getvalue(), "data.npz")


def declared_npy():
    np.lib.format.write_array_header_1_0(
        file := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**9, 9)}
    )
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("csv", lambda: iter([b"1,2\n" * 2**18] * 9), "body_too_large"),
        ("csv", lambda: gzip.compress(b"1,2\n" * 2**22), "too_large"),
        ("npy", declared_npy, "too_large"),
        ("csv", lambda: b"1,2\n" * 30_001, "too_many_rows"),
        ("csv", lambda: b"1,2,3,4,5,6,7,8,9\n" * 3, "too_many_columns"),
        ("json", lambda: b"[[1,2,3,4,5,6,7,8,9]]", "too_many_columns"),
    ],
)
def test_a_file_past_a_limit_is_refused_and_leaves_nothing(server, name, content, code):
    before = set(server.data_dir.glob("*/*"))
    reply = server.client.post("/datasets", params={"format": name}, content=content())
    assert (reply.status_code, reply.json()["code"]) == (413, code)
    assert set(server.data_dir.glob("*/*")) == before


@pytest.mark.parametrize(
    ("n_rows", "n_classes", "strategy", "cause"),
    [
        (500, 101, "softmax", "MAX_CLASSES"),
        (500, 50, "one_vs_one", "MAX_MACHINES"),
        (30_000, 100, "softmax", "at least 15 MB"),
    ],
)
def test_a_job_past_a_limit_is_refused_at_once(server, n_rows, n_classes, strategy, cause):
    reply = server.client.post(
        "/train", json={"dataset": upload(server, n_rows, n_classes), "strategy": strategy}
    )
    assert reply.status_code == 422 and cause in reply.json()["detail"]


@pytest.mark.parametrize(
    ("cell", "is_refused"), [("[" * 8 + "]" * 8, True), ('"\\\\\\"[[[[[[[[[[[["', False)]
)
def test_nesting_is_counted_outside_text_only(server, cell, is_refused):
    reply = server.client.post("/predict", content=f'{{"model": "none", "rows": [[{cell}]]}}')
    assert ("MAX_JSON_DEPTH" in reply.json()["detail"]) == is_refused


def test_a_job_that_outgrows_its_memory_fails_alone(server):
    request = {
        "dataset": upload(server, 20_000, 2),
        "strategy": {"type": "one_vs_rest", "learner": "kernel_svm"},
    }
    assert server.client.post("/train?wait=60", json=request).json()["code"] == "out_of_memory"
    server.train(**TINY)


def test_a_full_queue_says_when_to_come_back_and_no_job_runs_for_ever(server, stuck_worker):
    running = "/jobs/" + server.client.post("/train", json=TINY).json()["job_id"]
    wait_until(lambda: server.client.get(running).json()["status"] == "running")
    replies = [server.client.post("/train", json=TINY) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [202, 202, 429]
    assert int(replies[2].headers["Retry-After"]) > 0
    assert "MAX_JOB_SECONDS" in server.client.get(f"{running}?wait=60").json()["error"]["detail"]
    assert server.client.get(f"/jobs/{replies[1].json()['job_id']}?wait=60").json()["status"] == "succeeded"


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="another process's limits cannot be set here")
def test_a_full_disk_is_named_and_damages_nothing(server, penguins_csv):
    """A limit on the size of files stands for the disk."""
    model = server.train(**TINY)
    process, before = psutil.Process(server.process.pid), set(server.data_dir.glob("*/*"))
    usual = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (2000, usual[1]))
    try:
        for reply in (
            server.client.post("/datasets", content=penguins_csv),
            server.client.post("/train", json=TINY),
            server.client.get("/ready"),
        ):
            assert (reply.status_code, reply.json()["code"]) == (507, "disk_full")
        assert server.client.post("/predict", json={"model": model, "rows": [[6]]}).json()["labels"] == ["b"]
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, usual)
    assert set(server.data_dir.glob("*/*")) == before
    server.train(dataset=server.upload(penguins_csv), target="species", strategy="softmax")
