import numpy as np
import onnxruntime
import pytest

import manyway
from tests.server import TINY, Server


def test_a_model_moves_to_another_server_and_to_python(server, penguin_model, penguins_csv, tmp_path):
    exported = server.client.get(f"/models/{penguin_model}/export").content
    expected = server.client.post(f"/predict?model={penguin_model}", content=penguins_csv).json()
    with Server(tmp_path, workers=1) as other:
        replies = [
            other.client.post("/models/import?name=moved", content=exported),
            other.client.post("/models/import?name=moved", files={"file": ("a.manyway", exported)}),
        ]
        assert [(reply.status_code, reply.json()["version"]) for reply in replies] == [(201, 1), (201, 2)]
        answer = other.client.post("/predict?model=moved", content=penguins_csv).json()
        assert answer["probabilities"] == expected["probabilities"]
        assert (
            other.client.get("/models/moved/metrics").json()
            == server.client.get(f"/models/{penguin_model}/metrics").json()
        )
    (tmp_path / "model").write_bytes(exported)
    assert list(manyway.load(tmp_path / "model").classes) == expected["classes"]


@pytest.mark.parametrize("cut", [0, 4, -100])
def test_a_broken_file_is_refused_and_leaves_nothing(server, penguin_model, cut):
    content = server.client.get(f"/models/{penguin_model}/export").content[:cut]
    before = set(server.data_dir.glob("*/*"))
    assert server.client.post("/models/import", content=content).json()["code"] == "invalid_model_file"
    assert set(server.data_dir.glob("*/*")) <= before


def test_the_onnx_file_agrees_with_predict(server):
    model = server.train(**TINY)
    session = onnxruntime.InferenceSession(server.client.get(f"/models/{model}/export?format=onnx").content)
    labels, probabilities = session.run(None, {"column_1": np.array([1.0, 4.0])})
    expected = server.client.post("/predict", json={"model": model, "rows": [[1], [4]]}).json()
    assert labels.tolist() == expected["labels"]
    np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-5)
