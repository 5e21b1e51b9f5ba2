"""An option is honoured or refused, wherever it is sent."""

import gzip
import json

import pytest

from tests.server import TINY

ROWS = {"rows": [[3]]}
TENSOR = {"inputs": [{"name": "X", "datatype": "FP64", "shape": [1, 1], "data": [3]}]}


@pytest.fixture(scope="module")
def client(server):
    server.train(**TINY, name="m")
    return server.client


def assert_refused(reply, option):
    assert reply.status_code == 422 and option in reply.text, reply.text


@pytest.mark.parametrize(
    ("path", "body", "option"),
    [
        ("/predict?model=m", ROWS | {"min_confidence": 0.8}, "min_confidence"),
        ("/predict?model=m", ROWS | {"min_confidense": 0.8}, "min_confidense"),
        ("/predict?model=m", ROWS | {"model": "other"}, "its model"),
        ("/predict?model=m", ROWS | {"keep": ["column_1"]}, "keep"),
        ("/predict?model=m", {"data": [[3]], "top_k": 1}, "top_k"),
        ("/predict?model=m&model=other", ROWS, "query.model"),
        ("/predict?top_k=1", ROWS | {"model": "m"}, "query.model"),
        ("/models/m/transform?format=json", ROWS | {"dataset": "ds_1"}, "its dataset"),
        ("/datasets", ROWS | {"decimal": ","}, "decimal"),
        ("/datasets?header=true&header=false", ROWS, "query.header"),
        ("/train?name=lost", TINY, "query.name"),
        ("/models/m/evaluate?label_map=x", {"dataset": "ds_1"}, "query.label_map"),
        ("/models/import?alias=production", {}, "query.alias"),
        ("/v2/models/m/infer?min_confidence=0.8", TENSOR, "min_confidence"),
        ("/v2/models/m/infer", TENSOR | {"min_confidence": 0.8}, "min_confidence"),
        ("/v2/models/m/infer", TENSOR | {"parameters": {"min_confidence": 0.8}}, "min_confidence"),
        (
            "/v2/models/m/infer",
            TENSOR | {"outputs": [{"name": "predict", "parameters": {"classification": 2}}]},
            "classification",
        ),
    ],
)
def test_an_option_that_would_be_dropped_is_refused(client, path, body, option):
    assert_refused(client.post(path, json=body), option)


def test_options_are_found_however_the_file_is_sent(client):
    text = json.dumps({"rows": [[3]] * 20_000, "min_confidence": 0.8}, indent=1).encode()
    for sent in ({"content": gzip.compress(text)}, {"files": {"file": ("rows.json", text)}}):
        assert_refused(client.post("/predict?model=m&format=json", **sent), "min_confidence")


def test_a_delete_with_a_stray_option_deletes_nothing(client):
    assert_refused(client.delete("/models/m?version=7"), "query.version")
    assert client.get("/models/m").is_success


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("json", '{"rows": [[3]], "source": "a note"}'),
        ("json", '{"data": [[3]], "format": "v1"}'),
        ("json", '{"column_1": [3], "model": ["Golf"]}'),
        ("json", '{"rows": [{"column_1": 3, "model": "Golf"}]}'),
        ("jsonl", '{"column_1": 3, "model": "Golf"}'),
    ],
)
def test_data_is_not_taken_for_options(client, format, text):
    reply = client.post(f"/predict?model=m&min_confidence=0.99&format={format}", content=text)
    assert reply.json().get("labels") == [None], reply.text


def test_a_protocol_clients_own_parameters_pass(client):
    assert client.post("/v2/models/m/infer", json=TENSOR | {"parameters": {"priority": 1}}).is_success
