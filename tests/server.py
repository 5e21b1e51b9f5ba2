"""A real `manyway serve` process on a free loopback port, for tests and benchmarks.

with Server(folder, workers=1) as server:
    server.client.get("/health")
"""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

TINY = {
    "dataset": {"rows": [[0], [1], [5], [6]], "labels": list("aabb")},
    "strategy": "softmax",
    "validation": "none",
}


def wait_until(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """Keeps its data and log under `folder`. Keywords are settings, such as `workers=1`."""

    def __init__(self, folder, environment=None, **settings):
        self.environment = environment or {}
        self.data_dir = Path(folder) / "data"
        self.log = Path(folder) / "server.log"
        self.settings = {"data_dir": self.data_dir, "port": free_port(), **settings}
        self.url = f"http://127.0.0.1:{self.settings['port']}"
        self.client = httpx.Client(base_url=self.url, timeout=600, trust_env=False)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.client.close()

    def start(self):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("MANYWAY_")}
        own = {f"MANYWAY_{name.upper()}": str(value) for name, value in self.settings.items()}
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "manyway", "serve"],
                env=inherited | own | self.environment,
                stdout=log,
                stderr=log,
            )
        try:
            wait_until(self._answers)
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        self.process.wait()

    def wait_until_ready(self):
        wait_until(lambda: self.client.get("/ready").is_success)

    def upload(self, content, filename="data.csv", **options):
        """Store a dataset and return its id."""
        reply = self.client.post("/datasets", files={"file": (filename, content)}, params=options)
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    def train(self, **request):
        """Train to the end and return the model's id."""
        reply = self.client.post("/train", json=request, params={"wait": 600})
        assert reply.status_code == 200, reply.text
        return reply.json()["model_id"]

    def _answers(self):
        assert self.process.poll() is None, f"the server stopped:\n{self.log.read_text()}"
        try:
            return self.client.get("/health").is_success
        except httpx.TransportError:
            return False
