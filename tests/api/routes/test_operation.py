import json
import logging
import shutil
import signal
import sys

import psutil
from prometheus_client.parser import text_string_to_metric_families

from manyway.logs import JsonFormatter
from tests.server import TINY, Server, wait_until


def test_metrics_count_requests_jobs_and_the_cache_by_known_routes_only(server):
    model = server.train(**TINY)
    server.client.post("/predict", json={"model": model, "rows": [[1]]})
    server.client.get(f"/models/{model}")
    server.client.get("/made-up")
    text = server.client.get("/metrics").text
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["manyway_requests_total", "GET", "/models/{id}", "200"] >= 1
    assert samples["manyway_request_seconds_count", "POST", "/predict"] >= 1
    assert samples["manyway_job_attempts_total", "succeeded"] >= 1
    assert samples["manyway_model_cache_bytes",] > 0
    assert ("manyway_jobs", "queued") in samples
    assert "made-up" not in text and model not in text


def test_logs_are_json_with_request_ids_and_without_rows(server, penguin_model):
    reply = server.client.post(
        f"/predict?model={penguin_model}&missing=Rumpelstiltskin",
        content="name\nRumpelstiltskin\n",
        headers={"X-Request-ID": "mine-1"},
    )
    assert (reply.status_code, reply.headers["X-Request-ID"]) == (422, "mine-1")
    wait_until(lambda: "mine-1" in server.log.read_text())
    [entry] = [
        line
        for line in map(json.loads, server.log.read_text().splitlines())
        if line.get("request_id") == "mine-1"
    ]
    assert (entry["route"], entry["status"]) == ("/predict", 422)
    assert "Rumpelstiltskin" not in server.log.read_text()


def test_an_exception_is_logged_without_the_cell_that_it_quotes():
    try:
        float("Rumpelstiltskin")
    except ValueError:
        line = JsonFormatter().format(
            logging.makeLogRecord({"levelname": "ERROR", "exc_info": sys.exc_info()})
        )
    assert json.loads(line)["error"] == "ValueError" and "Rumpelstiltskin" not in line


def test_sigterm_drains_and_a_backup_is_restored(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("first"), workers=1, drain_seconds=60) as server:
        (worker,) = wait_until(psutil.Process(server.process.pid).children)
        worker.suspend()
        assert server.client.get("/ready").json()["code"] == "not_ready"
        worker.resume()
        question = {"model": server.train(**TINY), "rows": [[2]]}
        answer = server.client.post("/predict", json=question).json()
        server.wait_until_ready()
        worker.suspend()
        job = "/jobs/" + server.client.post("/train", json=TINY).json()["job_id"]
        wait_until(lambda: server.client.get(job).json()["status"] == "running")
        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: server.client.get("/ready").status_code == 503)
        assert server.client.post("/predict", json=question).json() == answer
        worker.resume()
        assert server.process.wait() == 0
    restored = Server(tmp_path_factory.mktemp("second"), workers=1)
    shutil.copytree(server.data_dir, restored.data_dir)
    shutil.rmtree(server.data_dir)
    with restored:
        assert [restored.client.get(job).json()[field] for field in ("status", "attempts")] == [
            "succeeded",
            1,
        ]
        assert restored.client.post("/predict", json=question).json() == answer
