"""Files as people have them train with only their target named."""

import json
import re

import pytest

from benchmarks.data import data_file
from tests.server import Server

# File → its rows and its target.
FILES = {
    "penguins-raw.csv": (344, "Species"),
    "titanic.csv": (891, "Survived"),
    "horse-colic.csv": (300, "column_23"),
    "winequality-white.csv": (4898, "quality"),
    "student-por.csv": (649, "Mjob"),
    "bank-bom.csv": (4521, "y"),
    "Dry_Bean_Dataset.xlsx": (13611, "Class"),
    "hypothyroid.arff": (3772, "Class"),
    "vowel.arff": (990, "Class"),
    "adult-train.csv": (32561, "column_15"),
    "banking77-train.csv": (10003, "category"),
    "news20-train.libsvm.gz": (11314, "y"),
}


@pytest.fixture(scope="module")
def server(public_data, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("files"), workers=1) as running:
        yield running


def upload(server, name):
    return server.upload(data_file(f"files/{name}").read_bytes(), name)


def model_of(server, name):
    """Trained once, and then found under the file's name."""
    if server.client.get(f"/models/{name}").status_code == 404:
        server.train(dataset=upload(server, name), target=FILES[name][1], name=name)
    return name


def predict(server, model, name):
    files = {"file": (name, data_file(f"files/{name}").read_bytes())}
    reply = server.client.post("/predict", params={"model": model, "probabilities": False}, files=files)
    assert reply.status_code == 200, reply.text
    return reply.json()["labels"]


@pytest.mark.parametrize("name", FILES)
def test_a_file_trains_beats_the_commonest_class_and_can_be_scored(server, name):
    model = model_of(server, name)
    metrics = server.client.get(f"/models/{model}/metrics").json()
    assert metrics["accuracy"] > metrics["baseline_accuracy"]
    assert len(predict(server, model, name)) == FILES[name][0]


@pytest.mark.parametrize(("name", "least"), [("banking77-train.csv", 0.908), ("news20-train.libsvm.gz", 0.8)])
def test_a_test_file_is_read_as_its_training_file_was(server, name, least):
    dataset = upload(server, name.replace("train", "test"))
    reply = server.client.post(f"/models/{model_of(server, name)}/evaluate", json={"dataset": dataset})
    assert reply.status_code == 200, reply.text
    assert reply.json()["accuracy"] >= least


def test_adults_test_file_evaluates_with_the_suggested_label_map(server):
    path = f"/models/{model_of(server, 'adult-train.csv')}/evaluate"
    request = {"dataset": upload(server, "adult-test.csv")}
    refusal = server.client.post(path, json=request)
    assert refusal.status_code == 422
    label_map = json.loads(re.search(r"\{[^{}]*\}", refusal.json()["detail"])[0])
    report = server.client.post(path, json=request | {"label_map": label_map}).json()
    assert report["rows"] == 16281
    assert report["accuracy"] > 0.84


@pytest.mark.parametrize(
    ("name", "least"), {"usps": 0.950, "letter": 0.973, "pendigits": 0.979, "optdigits": 0.978}.items()
)
def test_the_defaults_match_a_tuned_svm(server, name, least):
    train, test = (upload(server, f"../{name}-{part}.npz") for part in ("train", "test"))
    reply = server.client.post(f"/models/{server.train(dataset=train)}/evaluate", json={"dataset": test})
    assert reply.json()["accuracy"] >= least
