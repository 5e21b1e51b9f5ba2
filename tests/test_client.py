"""The Python client against a real server."""

import re
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest

from manyway import Client
from manyway.client import connection
from manyway.errors import InvalidInput, ManywayError, NotFound, Unavailable
from manyway.replies import DatasetSummary

ROOT = Path(__file__).parents[1]
CSV = ROOT / "examples" / "penguins.csv"
QUICK = {"strategy": "softmax", "validation": "none"}
X, Y = np.array([[0.0, 1], [1, 0], [8, 9], [9, 8]]), ["a", "a", "b", "b"]


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Client(server.url) as opened:
        yield opened


def mocked(answer, **options):
    return Client("http://localhost", transport=httpx.MockTransport(answer), **options)


def test_the_manual_example(client, server, tmp_path, monkeypatch):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "client.md").read_text(), re.DOTALL)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    exec(code.replace("http://localhost:8000", server.url), names := {})
    assert names["accuracy"] > 0.95
    assert names["labels"] == ["Adelie"] * 3
    assert pd.read_csv("scored.csv").island.equals(names["penguins"].island)


def test_importing_loads_no_server():
    code = "import sys; from manyway import Client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "manyway.client" in loaded
    heavy = {"manyway.engine", "manyway.api", "manyway.service", "numba", "scipy", "sqlalchemy", "fastapi"}
    assert not loaded & (heavy | {"numpy", "pyarrow"})


def test_every_kind_of_data_gets_the_same_answers(client, penguins, penguin_model):
    frame = pd.read_csv(CSV)
    expected = client.predict(penguin_model, penguins).probabilities
    rows = frame.to_dict("records")
    rows[3]["sex"] = pd.NA
    for data in CSV, str(CSV), frame, rows, client.dataset(penguins):
        np.testing.assert_allclose(client.predict(penguin_model, data).probabilities, expected, atol=1e-5)
    assert client.evaluate(penguin_model, frame.sample(50, random_state=0)).rows == 50


@pytest.mark.parametrize("data", [X, X.tolist(), X.astype(object)], ids=["array", "lists", "objects"])
def test_training_with_labels_leaves_no_dataset(client, data):
    before, seen = client.datasets(), []
    model = client.train(data, labels=pd.Series(Y), on_progress=seen.append, **QUICK)
    assert client.predict(model, data).labels == Y
    assert client.evaluate(model, data, labels=Y).accuracy == 1
    assert (seen[-1].status, seen[-1].progress) == ("succeeded", 1)
    assert client.datasets() == before


def test_transform(client):
    privacy = {"private": "sex", "filter": "linear", "dimensions": 2}
    frame = pd.read_csv(CSV).dropna()
    model = client.train(frame, "species", strategy="softmax", validation="holdout", privacy=privacy)
    rows = client.transform(model, frame.head(4)).rows
    assert np.shape(rows) == (4, 2)
    np.testing.assert_allclose(
        client.transform(model, frame.head(4).to_dict("records")).rows, rows, atol=1e-5
    )


def test_aliases_pages_and_deletes(client, monkeypatch):
    monkeypatch.setattr(connection, "_PAGE_ITEMS", 1)
    old, new = (client.train(X, labels=Y, name="client.v", **QUICK) for _ in range(2))
    assert [model.id for model in client.models("client.v")] == [new.id, old.id]
    client.set_alias(old, "production")
    assert client.model("client.v").id == old.id
    with pytest.raises(ManywayError):
        client.delete_alias(new, "..")
    assert client.delete_alias(old, "production").previous == old.id
    client.delete_model(old)
    assert [model.id for model in client.models("client.v")] == [new.id]


def test_export_and_import(client, penguin_model, tmp_path):
    client.export_model(penguin_model, tmp_path / "model")
    copy = client.import_model(tmp_path / "model", "client-copy")
    assert client.predict(copy, CSV).probabilities == client.predict(penguin_model, CSV).probabilities


def test_errors_are_the_servers(client, server):
    with pytest.raises(NotFound) as caught:
        client.metrics("absent")
    problem, error = server.client.get("/models/absent/metrics").json(), caught.value
    assert (error.status, error.code, error.detail) == (404, problem["code"], problem["detail"])
    with pytest.raises(InvalidInput, match="speceis"):
        client.train(CSV, "speceis")


def test_a_foreign_reply_and_the_key(monkeypatch):
    monkeypatch.setenv("MANYWAY_API_KEY", "secret")
    keys = []

    def proxy(request):
        keys.append(request.headers["authorization"])
        return httpx.Response(502, text="<html>")

    for options in {}, {"api_key": "given"}:
        with pytest.raises(ManywayError) as caught:
            mocked(proxy, **options).models()
        assert (caught.value.status, caught.value.code) == (502, "unexpected_reply")
    assert keys == ["Bearer secret", "Bearer given"]


def test_a_broken_download_keeps_the_old_file(tmp_path):
    def chunks():
        yield b"half"
        raise httpx.ReadError("reset")

    (output := tmp_path / "model").write_text("old")
    with pytest.raises(Unavailable):
        mocked(lambda _: httpx.Response(200, content=chunks())).export_model("any", output)
    assert output.read_text() == "old"
    assert list(tmp_path.iterdir()) == [output]


def test_a_newer_servers_fields_and_strategies_are_kept(server, penguin_model):
    document = server.client.get(f"/models/{penguin_model}").json() | {"owner": "ann"}
    document["spec"] |= {"strategy": {"type": "unheard_of"}, "novel": 1}
    model = mocked(lambda _: httpx.Response(200, json=document)).model("any")
    assert model.owner == model.model_dump()["owner"] == "ann"
    assert model.spec == document["spec"]


def test_the_server_drops_a_records_other_fields():
    assert "blob" not in DatasetSummary(id="ds_0", rows=1, created_at=0, blob="key").model_dump()


@pytest.mark.parametrize("infinity", [np.inf, -np.inf, np.float32("inf")])
def test_nan_is_missing_and_infinity_is_not(client, infinity):
    model = client.train(X.tolist(), labels=Y, **QUICK)
    assert client.predict(model, [[np.nan, -1]]) == client.predict(model, [[None, -1]])
    with pytest.raises(InvalidInput, match="inf"):
        client.predict(model, [[infinity, 1]])
    assert any(
        "inf'; each word" in warning for warning in client.upload([[infinity, 1], *X.tolist()]).warnings
    )


def test_text_that_spells_a_constant_is_sent_unchanged(client):
    rows = [{"a": 'x "NaN" -Infinity \\', "b": np.nan}, {"a": "y NaN", "b": -1}]
    assert client.upload(rows).preview == [rows[0] | {"b": None}, rows[1]]
