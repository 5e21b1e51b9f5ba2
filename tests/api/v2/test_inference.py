"""The Open Inference Protocol, through Triton's client."""

import json

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.training.jobs import blobs

PENGUINS = {
    "island": np.array(["Dream", "Biscoe"], object),
    "bill_length_mm": np.array([39.5, 47.5]),
    "bill_depth_mm": np.array([17.4, 15.0]),
    "flipper_length_mm": np.array([186, 217]),
    "body_mass_g": np.array([[3800], [5100]], np.float32),
    "sex": np.array(["female", ""], object),
    "year": np.array([2007, 2009], np.int32),
}


@pytest.fixture(scope="module")
def client(server):
    rows, labels = blobs()
    for C in (0.001, 10):
        data = {"rows": rows.tolist(), "labels": labels.tolist()}
        server.train(dataset=data, strategy={"type": "softmax", "C": C}, validation="none", name="blobs")
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as connected:
        yield connected


def tensor(name, array, binary=True):
    return triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(
        array, binary
    )


def test_health_and_metadata(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("blobs") and client.is_model_ready("blobs", "1")
    assert not client.is_model_ready("blobs", "3")
    assert client.get_server_metadata()["name"] == "manyway"
    about = client.get_model_metadata("blobs")
    assert (about["versions"], len(about["inputs"]), about["outputs"][1]["shape"]) == (["1", "2"], 4, [-1, 3])


@pytest.mark.parametrize(("version", "binary"), [("", True), ("1", False)])
def test_one_tensor_gives_what_predict_gives(server, client, version, binary):
    rows = blobs(9, seed=1)[0]
    result = client.infer("blobs", [tensor("X", rows, binary)], version, request_id="mine")
    expected = server.client.post(
        "/predict", json={"model": f"blobs@{version or 2}", "rows": rows.tolist()}
    ).json()
    assert result.as_numpy("predict").tolist() == expected["labels"]
    np.testing.assert_allclose(result.as_numpy("predict_proba"), expected["probabilities"], atol=1e-9)
    assert [result.get_response()[field] for field in ("id", "model_version")] == ["mine", version or "2"]


@pytest.mark.parametrize("binary", [True, False])
def test_a_tensor_per_column(client, penguin_model, binary):
    inputs = [tensor(name, cells, binary) for name, cells in reversed(PENGUINS.items())]
    result = client.infer(penguin_model, inputs, outputs=[triton.InferRequestedOutput("predict")])
    assert result.as_numpy("predict").tolist() == ["Adelie", "Gentoo"]
    assert result.as_numpy("predict_proba") is None
    assert json.loads(result.get_response()["parameters"]["classes"]) == ["Adelie", "Chinstrap", "Gentoo"]


@pytest.mark.parametrize(("model", "width", "cause"), [("blobs", 3, "takes 4"), ("nobody", 4, "no model")])
def test_the_client_shows_the_cause_of_an_error(client, model, width, cause):
    with pytest.raises(InferenceServerException, match=cause):
        client.infer(model, [tensor("X", np.zeros((2, width)))])


@pytest.mark.parametrize(
    "fields",
    [
        {"data": [1, 2, 3]},
        {"data": "1234"},
        {"datatype": "FP8"},
        {"shape": [10**12, 4]},
        {"data": [1, 2, [3], 4]},
        {"data": [1, 2, "x", 4]},
        {"shape": []},
    ],
    ids=str,
)
def test_a_bad_tensor_is_refused_in_the_protocols_form(server, client, fields):
    sound = {"name": "X", "datatype": "FP64", "shape": [1, 4], "data": [[1, 2, 3, 4]]}
    assert server.client.post("/v2/models/blobs/infer", json={"inputs": [sound]}).status_code == 200
    reply = server.client.post("/v2/models/blobs/infer", json={"inputs": [sound | fields]})
    assert (reply.status_code, list(reply.json())) == (422, ["error"])
