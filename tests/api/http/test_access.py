import subprocess
import sys

import pytest

from tests.server import TINY, Server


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


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.example"}, "foreign_host"),
        ({"Host": "localhost.example:8000"}, "foreign_host"),
        ({"Origin": "https://other.example"}, "cross_site"),
        ({"Origin": "null"}, "cross_site"),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, "cross_site"),
        ({"Sec-Fetch-Site": "cross-site"}, "cross_site"),
        ({"Host": "[::1]:8000"}, None),
        (
            {"Host": "localhost:8000", "Origin": "http://localhost:8000", "Sec-Fetch-Site": "same-origin"},
            None,
        ),
    ],
)
def test_without_a_key_only_local_names_and_pages_are_served(server, headers, code):
    assert server.client.get("/models", headers=headers).json().get("code") == code
    assert server.client.get("/health", headers=headers).status_code == 200
    assert server.client.post("/predict", headers=headers).json()["code"] == (code or "invalid_json")


def test_the_predict_key_only_predicts_on_rows_that_it_sends(tmp_path):
    with Server(tmp_path, workers=1, api_key="full", predict_key="narrow") as server:
        server.client.headers["Authorization"] = "Bearer full"
        model, dataset = server.train(**TINY), server.upload(b"column_1\n1\n")
        client = server.client
        client.headers["Authorization"] = "Bearer narrow"
        assert client.post("/predict", json={"model": model, "rows": [[6]]}).json()["labels"] == ["b"]
        assert client.post(f"/predict?model={model}", content=b"6\n").json()["labels"] == ["b"]
        tensor = {"name": "X", "datatype": "FP32", "shape": [1, 1], "data": [6]}
        assert client.post(f"/v2/models/{model}/infer", json={"inputs": [tensor]}).status_code == 200
        for reply in (
            client.post("/predict", json={"model": model, "dataset": dataset}),
            client.post("/train", json=TINY),
            client.post(f"/models/{model}/transform", json={"rows": [[6]]}),
            client.delete(f"/models/{model}"),
            *map(client.get, ["/models", "/metrics", f"/datasets/{dataset}", f"/models/{model}/export"]),
        ):
            assert (reply.status_code, reply.json()["code"]) == (403, "predict_only")


def test_the_server_does_not_load_numba():
    check = "import sys, manyway.api.server; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
