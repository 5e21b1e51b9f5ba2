"""A DataFrame means the same to the client, the estimator and a loaded model."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import manyway
from manyway.sklearn import ManywayClassifier

KINDS = list(range(1, 10)) * 10
Y = [("low", "mid", "high")[kind % 3] for kind in KINDS]
QUICK = {"strategy": "softmax", "validation": "none"}


def polars_frame(is_enum):
    polars = pytest.importorskip("polars")
    dtype = polars.Enum(list("123456789")) if is_enum else polars.Categorical
    return polars.DataFrame({"kind": polars.Series(list(map(str, KINDS)), dtype=dtype)})


FRAMES = {
    "integers": lambda: pd.DataFrame({"kind": pd.Categorical(KINDS)}),
    "text": lambda: pd.DataFrame({"kind": pd.Categorical(list(map(str, KINDS)))}),
    "arrow": lambda: pa.table({"kind": pa.array(KINDS).dictionary_encode()}),
    "polars categorical": lambda: polars_frame(is_enum=False),
    "polars enum": lambda: polars_frame(is_enum=True),
}
SPELLINGS = [{"kind": 1}, {"kind": 1.0}, {"kind": "1"}, {"kind": 2}, {"kind": 3}]
ANSWERS = ["mid", "mid", "mid", "high", "low"]


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with manyway.Client(server.url) as opened:
        yield opened


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_the_estimator_keeps_declared_categories(make, tmp_path):
    estimator = ManywayClassifier(**QUICK).fit(make(), Y)
    assert estimator.predict(make()).tolist() == Y
    estimator.save(tmp_path / "model")
    model = manyway.load(tmp_path / "model")
    assert model.predict(SPELLINGS).tolist() == ANSWERS
    assert model.predict(np.array([[1.0], [2.0]])).tolist() == ["mid", "high"]
    assert model.predict(pd.DataFrame({"kind": [1.0, 2.0]})).tolist() == ["mid", "high"]


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_an_upload_reports_declared_categories(client, make):
    assert client.upload(make()).columns[0]["type"] == "category"


def test_a_served_model_keeps_declared_categories(client):
    model = client.train(FRAMES["integers"]().assign(y=Y), "y", **QUICK)
    assert client.predict(model, SPELLINGS).labels == ANSWERS


@pytest.mark.parametrize(
    "kind",
    [pd.cut(KINDS, np.arange(10)), pd.Categorical([1, *map(str, range(2, 10))] * 10)],
    ids=["cut", "mixed"],
)
def test_categories_may_be_intervals_or_of_mixed_types(client, kind):
    frame = pd.DataFrame({"kind": kind})
    assert ManywayClassifier(**QUICK).fit(frame, Y).predict(frame).tolist() == Y
    model = client.train(frame.assign(y=Y), "y", **QUICK)
    assert client.predict(model, [{"kind": str(kind[0])}]).labels == ["mid"]


def test_numpy_dates_are_dates_in_any_unit(client):
    days = np.datetime64("2024-01-01") + np.arange(60)
    frame, y = pd.DataFrame({"day": days}), ["early"] * 30 + ["late"] * 30
    served = client.train(frame.assign(y=y), "y", **QUICK)
    local = ManywayClassifier(**QUICK).fit(frame, y).model_
    rows = days[[0, -1], None].astype("datetime64[ns]")
    assert client.predict(served, rows).labels == local.predict(rows).tolist() == ["early", "late"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_mixed_column_is_text_everywhere(client, library):
    module, cells = pytest.importorskip(library), [1, "b", 2.5] * 30
    frame = module.DataFrame({"kind": module.Series(cells, dtype=getattr(module, "Object", object))})
    assert [row["kind"] for row in client.upload(frame).preview[:3]] == ["1", "b", "2.5"]
    assert ManywayClassifier(**QUICK).fit(frame, Y).model_.predict([{"kind": "b"}]).tolist() == [Y[1]]


def test_the_client_sends_a_named_index_that_is_no_feature(client):
    frame = pd.DataFrame({"kind": KINDS, "y": Y}, pd.Index(np.arange(90) ** 2, name="place"))
    used = {column["name"]: column["used"] for column in client.train(frame, "y", **QUICK).columns}
    assert used == {"kind": True, "place": False}
    assert len(client.upload(frame.rename_axis(None)).columns) == 2
