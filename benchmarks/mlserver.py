"""MLServer on loopback with a scikit-learn model, set up for its highest speed."""

import json
import pickle
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import orjson
from sklearn.linear_model import LogisticRegression

from benchmarks.load import http_request
from tests.server import free_port, wait_until


@contextmanager
def run_mlserver(peer_python: str, folder: Path, X: np.ndarray, y: np.ndarray) -> Iterator[int]:
    """Gives its port."""
    port = free_port()
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "debug": False}
    # Worker processes, metrics and compression each make it slower here.
    settings |= {"parallel_workers": 0, "metrics_endpoint": None, "gzip_enabled": False}
    model = {"name": "peer", "implementation": "mlserver_sklearn.SKLearnModel"}
    folder.mkdir()
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "model-settings.json").write_text(json.dumps(model))
    (folder / "model.pkl").write_bytes(pickle.dumps(LogisticRegression(tol=1e-2).fit(X, y)))
    command = [Path(peer_python).absolute().with_name("mlserver"), "start", "."]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: _is_ready(port))
        yield port
    finally:
        process.kill()
        process.wait()


def mlserver_request(rows: np.ndarray) -> bytes:
    tensor = {"name": "X", "shape": rows.shape, "datatype": "FP32", "data": rows.ravel()}
    body = {"inputs": [tensor], "outputs": [{"name": "predict_proba"}]}
    return http_request("/v2/models/peer/infer", orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY))


def _is_ready(port: int) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/v2/models/peer/ready", trust_env=False).is_success
    return False
