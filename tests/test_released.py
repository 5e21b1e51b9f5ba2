"""What earlier releases stored still opens, and answers as it did."""

import json
import shutil
from pathlib import Path

import pytest

import manyway
from tests.server import Server

RELEASED = Path(__file__).parent / "released" / "0821579"
CALLS = json.loads((RELEASED / "calls.json").read_text())
PREDICTIONS = [call for call in CALLS if call["path"] == "/predict"]


@pytest.fixture(scope="module")
def old_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("released"), workers=1)
    shutil.copytree(RELEASED / "data", server.data_dir)
    with server:
        yield server


def assert_holds(now, then, place=""):
    """Fields may be added, warnings may change, and the label set of a doubtful row may widen."""
    if isinstance(then, dict):
        for key in then.keys() - {"warnings"}:
            assert_holds(now[key], then[key], f"{place}.{key}")
    elif place == ".sets" and then and isinstance(then[0], list):
        assert [new[: len(old)] for new, old in zip(now, then, strict=True)] == then
    elif isinstance(then, list):
        for position, (new, old) in enumerate(zip(now, then, strict=True)):
            assert_holds(new, old, f"{place}[{position}]")
    else:
        assert now == (pytest.approx(then, abs=1e-5) if isinstance(then, float) else then), place


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call["path"])
def test_a_released_data_folder_gives_the_same_replies(old_server, call):
    reply = old_server.client.request(call["method"], call["path"], json=call["json"])
    assert_holds(reply.json(), call["reply"])


@pytest.mark.parametrize("call", PREDICTIONS, ids=lambda call: call["json"]["model"])
def test_a_released_model_survives_export_in_the_new_format(old_server, call):
    client = old_server.client
    exported = client.get(f"/models/{call['json']['model']}/export").content
    copy = client.post("/models/import", files={"file": ("old.manyway", exported)}).json()["id"]
    reply = client.post("/predict", json=call["json"] | {"model": copy}).json()
    assert_holds(reply, call["reply"] | {"model_id": copy})


def test_a_released_dataset_still_trains(old_server):
    spec = old_server.client.get("/models/tickets").json()["spec"]
    assert old_server.train(**spec | {"name": None})


def test_a_released_export_opens():
    call = PREDICTIONS[0]
    probabilities = manyway.load(RELEASED / "auto.manyway").predict_proba(call["json"]["rows"])
    assert_holds(probabilities.tolist(), call["reply"]["probabilities"])
