import os
import sys

from tests.server import TINY, Server


def test_a_server_whose_workers_cannot_train_is_not_ready(tmp_path):
    broken = tmp_path / "packages" / "numba.py"
    broken.parent.mkdir()
    broken.write_text("raise ImportError")
    path = os.pathsep.join([str(broken.parent), *sys.path])
    with Server(tmp_path, {"PYTHONPATH": path}, workers=1) as server:
        assert server.client.post("/train?wait=60", json=TINY).json()["code"] == "training_failed"
        reply = server.client.get("/ready")
        assert (reply.status_code, reply.json().get("code")) == (503, "not_ready")
        assert "could not warm up" in server.log.read_text()
