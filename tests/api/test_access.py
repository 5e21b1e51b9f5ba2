import subprocess
import sys

from tests.server import Server


def test_off_loopback_all_but_health_needs_the_key_shown_at_first_start(tmp_path):
    with Server(tmp_path, host="0.0.0.0", workers=1) as server:
        key = (server.data_dir / "api-key").read_text().strip()
        assert server.log.read_text().count(key) == 1
        assert server.client.get("/health").status_code == 200
        for header in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": key}):
            for method, path in [("GET", "/models"), ("POST", "/predict"), ("POST", "/datasets")]:
                reply = server.client.request(method, path, headers=header)
                assert (reply.status_code, reply.json()["code"]) == (401, "unauthorized")
        assert server.client.get("/models", headers={"Authorization": f"Bearer {key}"}).status_code == 200
    assert server.process.returncode == 0


def test_the_server_does_not_load_numba():
    check = "import sys, manyway.api.server; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
