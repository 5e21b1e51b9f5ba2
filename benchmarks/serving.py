"""Predictions a second beside MLServer, and the waits that a user notices."""

import io
import time
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
import orjson
import pyarrow as pa

from benchmarks.bench import Bench
from benchmarks.data import clouds
from benchmarks.files import saved, table_of
from benchmarks.load import http_request, run_load
from benchmarks.mlserver import mlserver_request, run_mlserver
from benchmarks.timing import ratio
from tests.server import TINY, Server, wait_until

ARROW = "application/vnd.apache.arrow.stream"
REPLY_TYPES = {"json": "application/json", "csv": "text/csv", "arrow": ARROW, "npy": ARROW}


def compare_predictions(bench: Bench) -> Iterator[dict]:
    cases = [(n_rows, name) for n_rows in (1, 100, 1_000, 10_000) for name in REPLY_TYPES]
    if not (cases := [case for case in cases if bench.wants("predict {} {}".format(*case))]):
        return
    data, peer_rates = clouds(10_000, 256, 10), {}
    model = bench.server.train(dataset=bench.upload(data), strategy="softmax")
    peer = bench.peer_python and run_mlserver(bench.peer_python, bench.folder / "mlserver", data.X, data.y)
    with peer or nullcontext() as peer_port:
        for n_rows, name in cases:
            rows = data.X[:n_rows].round(3)
            if n_rows not in peer_rates:
                peer_rates[n_rows] = peer_port and _rate(peer_port, mlserver_request(rows), n_rows)
            rate = _rate(bench.server.settings["port"], prediction_request(model, rows, name), n_rows)
            yield {
                "case": f"{n_rows:,} × 256, {name}",
                "ours a second": rate,
                "MLServer a second": peer_rates[n_rows],
                "ratio": ratio(rate, peer_rates[n_rows]),
            }


def prediction_request(model: str, rows: np.ndarray, name: str) -> bytes:
    if name == "json":
        body = orjson.dumps({"model": model, "rows": rows}, option=orjson.OPT_SERIALIZE_NUMPY)
        return http_request("/predict", body)
    if name == "arrow":
        file, table = io.BytesIO(), pa.table({"X": pa.FixedSizeListArray.from_arrays(rows.ravel(), 256)})
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write(table)
        body = file.getvalue()
    else:
        body = saved(table_of(rows), name)
    return http_request(f"/predict?model={model}&format={name}", body, REPLY_TYPES[name])


def _rate(port: int, request: bytes, n_rows: int) -> float:
    run_load(port, request, seconds=0.1)
    return run_load(port, request, connections=8 if n_rows == 1 else 2, seconds=1.5).per_second


def measure_waits(bench: Bench) -> Iterator[dict]:
    for name, measure in {"start": _start, "tiny job": _tiny_job, "latency": _latency}.items():
        if bench.wants(f"wait {name}"):
            yield from ({"case": case, "ms": 1000 * seconds} for case, seconds in measure(bench).items())


def _start(bench: Bench) -> dict[str, float]:
    (folder := bench.folder / "start").mkdir()
    began = time.perf_counter()
    with Server(folder) as server:
        healthy = time.perf_counter() - began
        server.train(**TINY)
        return {
            "from start to /health": healthy,
            "from start to the first model": time.perf_counter() - began,
        }


def _tiny_job(bench: Bench) -> dict[str, float]:
    request = http_request("/train?wait=60", orjson.dumps(TINY))
    return {"a tiny job, median": np.median(run_load(bench.server.settings["port"], request).latencies)}


def _latency(bench: Bench) -> dict[str, float]:
    data, server = clouds(40_000, 256, 10), bench.server
    dataset = bench.upload(data)
    request = prediction_request(bench.one_fit(dataset, "softmax"), data.X[:1], "json")

    def percentiles(state: str) -> dict[str, float]:
        latencies = run_load(server.settings["port"], request, seconds=3, pause=0.001).latencies
        return {f"one row, {state}, p{rank}": np.percentile(latencies, rank) for rank in (50, 99)}

    idle = percentiles("idle")
    strategy = {"type": "one_vs_rest", "learner": {"type": "kernel_svm"}}
    job = (
        "/jobs/"
        + server.client.post("/train", json={"dataset": dataset, "strategy": strategy}).json()["job_id"]
    )
    wait_until(lambda: server.client.get(job).json()["progress"])
    busy = percentiles("while training")
    server.client.post(f"{job}/cancel").raise_for_status()
    return idle | busy
