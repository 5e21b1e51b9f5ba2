"""A row means the same however it reaches a model."""

import io
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

CASES = Path(__file__).parents[2] / "cases"


def trained(server, name, **options):
    dataset = server.upload((CASES / name).read_bytes(), name, **options)
    return server.train(dataset=dataset, target="y", strategy="softmax")


def of_rows(server, model, rows):
    return server.client.post("/predict", json={"model": model, "rows": rows}).json()["probabilities"]


def of_file(server, model, name, content, **options):
    reply = server.client.post(
        "/predict", params={"model": model, **options}, files={"file": (name, content)}
    )
    assert reply.is_success, reply.text
    return reply.json()["probabilities"]


def parquet(**columns):
    pd.DataFrame(columns).to_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture(scope="module")
def comma_model(server):
    return trained(server, "decimal-comma.csv")


@pytest.fixture(scope="module")
def sentinel_model(server):
    return trained(server, "sentinel-minus-999.csv", missing="-999")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", (CASES / "decimal-comma-predict.csv").read_bytes()),
        ("a.csv", 'v,noise\n"1,250",0\n'),
        ("a.csv", "v,noise\n1.250,0\n"),
        ("a.csv", "v;noise\n1.250;0.0\n"),
        ("a.tsv", "v\tnoise\n1,250\t0\n"),
        ("a.jsonl", '{"v": "1,250", "noise": 0}'),
        ("a.parquet", parquet(v=["1,250"], noise=[0])),
    ],
    ids=["semicolons", "quoted", "commas", "own clue", "tabs", "jsonl", "parquet"],
)
def test_a_model_remembers_its_decimal_mark(server, comma_model, name, content):
    right = of_rows(server, comma_model, [{"v": 1.25, "noise": 0}])
    assert of_rows(server, comma_model, [{"v": "1,250", "noise": 0}]) == right
    assert of_file(server, comma_model, name, content) == right
    stored = {"model": comma_model, "dataset": server.upload(content, name)}
    assert server.client.post("/predict", json=stored).json()["probabilities"] == right


def test_a_json_number_is_a_number_beside_text(server, comma_model):
    rows = [{"v": "1,250", "noise": 0}, {"v": 1.125, "noise": 0}]
    right = of_rows(server, comma_model, [[1.25, 0], [1.125, 0]])
    assert of_rows(server, comma_model, rows) == right
    assert of_file(server, comma_model, "a.json", json.dumps(rows)) == right
    stored = {"model": comma_model, "dataset": server.upload(json.dumps(rows), "a.json")}
    assert server.client.post("/predict", json=stored).json()["probabilities"] == right


def test_the_decimal_option_overrules_the_model(server, comma_model):
    answer = of_file(server, comma_model, "a.csv", "v;noise\n1.250;0\n", decimal=".")
    assert answer == of_rows(server, comma_model, [[1.25, 0]])


def test_a_model_remembers_its_missing_spellings(server, sentinel_model):
    [gap] = of_rows(server, sentinel_model, [[None, 0]])
    np.save(matrix := io.BytesIO(), np.array([[-999, 0]], np.float32))
    session = onnxruntime.InferenceSession(
        server.client.get(f"/models/{sentinel_model}/export", params={"format": "onnx"}).content
    )
    answers = [
        *of_rows(server, sentinel_model, [{"v": cell, "noise": 0} for cell in (-999, -999.0, "-999.00")]),
        *of_file(server, sentinel_model, "a.csv", (CASES / "sentinel-minus-999-predict.csv").read_bytes()),
        *of_file(server, sentinel_model, "a.npy", matrix.getvalue()),
        *of_file(server, sentinel_model, "a.parquet", parquet(v=[-999], noise=[0])),
        *session.run(None, {"v": np.array([-999.0]), "noise": np.zeros(1)})[1],
    ]
    np.testing.assert_allclose(answers, [gap] * 8, atol=1e-9)


def test_a_declared_word_is_missing_in_every_type_of_column(server):
    lines = [f"{n % 5},{'uv'[n % 2]},2024-01-{n % 9 + 11},{'ab'[n % 2]}" for n in range(40)]
    content = "\n".join(["n,c,d,y", "unknown,unknown,unknown,a", "1,u,2024-01-11,unknown", *lines])
    dataset = server.upload(content, missing="unknown")
    model = server.train(dataset=dataset, target="y", strategy="softmax")
    assert of_rows(server, model, [["unknown"] * 3]) == of_rows(server, model, [[None] * 3])
    report = server.client.post(f"/models/{model}/evaluate", json={"dataset": server.upload(content)}).json()
    assert (report["rows"], report["unseen_labels"]) == (41, {})


def test_missing_numbers_match_by_value_and_a_spelling_that_matches_nothing_is_named(server):
    content = (CASES / "sentinel-float-spelling.csv").read_bytes()
    reply = server.client.post(
        "/datasets", files={"file": ("a.csv", content)}, params={"missing": [-999, 77]}
    )
    assert reply.json()["columns"][0]["missing"] == content.count(b"-999.0") > 0
    assert reply.json()["warnings"] == ["The `missing` option names '77', which no cell holds."]


def test_a_tie_goes_to_the_first_of_the_most_probable_classes(server):
    model = server.train(
        dataset=server.upload((CASES / "exact-tie.csv").read_bytes()), target="y", strategy="softmax"
    )
    request = {"model": model, "rows": [{"c": "green"}], "top_k": 2, "coverage": 0.5, "explain": 1}
    reply = server.client.post("/predict", json=request).json()
    assert reply["top_probabilities"] == [[0.5, 0.5]]
    assert (reply["labels"], reply["top_labels"], reply["sets"]) == (["a"], [["a", "b"]], [["a", "b"]])
    assert reply["explanations"][0]["versus"] == "b"
