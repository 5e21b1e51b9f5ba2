import csv
import io
import json

import numpy as np
import pyarrow as pa
import pytest

from tests.server import Server

CLASSES = ["-5", "=1+1", "naïve"]
CENTRES = [0, 10, 20]
ARROW = "application/vnd.apache.arrow.stream"
MANY = 120_000


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Without the shared server's small limits, and with a model named `m`."""
    noise = iter(np.random.default_rng(0).normal(size=90))
    rows = [
        {"x": centre + next(noise), "colour": colour} for centre in CENTRES for colour in ["red", "blue"] * 15
    ]
    with Server(tmp_path_factory.mktemp("predict"), workers=1) as running:
        running.train(
            dataset={"rows": rows, "labels": np.repeat(CLASSES, 30).tolist()}, strategy="softmax", name="m"
        )
        yield running


def post_file(server, text, accept="application/json", **options):
    params = {"model": "m", **options}
    return server.client.post("/predict", params=params, content=text, headers={"Accept": accept})


def post_rows(server, rows, accept="application/json", **options):
    body = {"model": "m", "rows": rows, **options}
    return server.client.post("/predict", json=body, headers={"Accept": accept})


def records(reply):
    assert reply.status_code == 200, reply.text
    return list(csv.DictReader(io.StringIO(reply.text, newline="")))


def long_file():
    return "id,x,colour\n" + "".join(f"{row:07},{CENTRES[row % 3]},shade{row}\n" for row in range(MANY))


def test_every_way_in_and_out_gives_the_same_answers(server):
    text = "id,x,colour\n007,0.5,red\n8,14.5,blue\n"
    rows = [{"id": "007", "x": 0.5, "colour": "red"}, {"id": "8", "x": 14.5, "colour": "blue"}]
    options = {"keep": ["id"], "scores": True, "coverage": 0.9, "explain": 1, "min_confidence": 0}
    expected = post_rows(server, rows, **options).json()
    assert expected["kept"] == {"id": ["007", "8"]}
    assert len(expected["sets"]) == len(expected["explanations"]) == 2
    stored = post_rows(server, None, dataset=server.upload(text.encode()), **options)
    for reply in (post_file(server, text, **options).json(), stored.json()):
        assert reply.keys() == expected.keys()
        for field in ("kept", "labels", "sets", "probabilities", "scores"):
            assert reply[field] == expected[field]
    for reply in (post_rows(server, rows, ARROW, **options), post_file(server, text, ARROW, **options)):
        table = pa.ipc.open_stream(reply.content).read_all().to_pydict()
        assert list(table)[:6] == ["id", "label", "confidence", *(f"p:{name}" for name in CLASSES)]
        assert (table["id"], table["label"]) == (["007", "8"], expected["labels"])
        assert table["confidence"] == np.max(expected["probabilities"], axis=1).tolist()
        assert table["score:naïve"] == [scores[2] for scores in expected["scores"]]
        assert list(map(json.loads, table["set"])) == expected["sets"]
        assert list(map(json.loads, table["explanation"])) == expected["explanations"]
        assert reply.headers["Manyway-Model-Id"] == expected["model_id"]


def test_a_table_shows_ranks_and_withheld_labels(server):
    (row,) = records(post_rows(server, [[16, "red"]], "text/csv", top_k=2, min_confidence=1, keep=["x"]))
    assert (row["x"], row["label"], row["top_label:1"], row["top_label:2"]) == ("16", "", "naïve", "'=1+1")
    assert row["top_probability:1"] == row["confidence"]
    assert "p:-5" not in row


def test_csv_holds_no_formula_and_keeps_numbers(server):
    harmless = ["-5", "+1.5e3", "-1,5", "-", "007", 'a "b",\nc', "NA", "1.10"]
    formulas = ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\t=1", " =1"]
    rows = [{"x": 10, "colour": "red", "=note": cell} for cell in harmless + formulas]
    table = records(post_rows(server, rows, "text/csv", keep=["=note"]))
    assert [row["'=note"] for row in table] == harmless + [f"'{cell}" for cell in formulas]
    assert {row["label"] for row in table} == {"'=1+1"}


def test_kept_cells_of_a_file_are_verbatim(server):
    cells = ["007", "1.10", "NA", "1e5", "123456789012345678901234567890"]
    text = "id,x,colour\n" + "".join(f"{cell},0.50,red\n" for cell in cells)
    assert post_file(server, text, keep=["id", "x"]).json()["kept"] == {"id": cells, "x": ["0.50"] * 5}


@pytest.mark.parametrize("ids", [[2**53 + 1, 1], [10**30 + 1, 1], [2**53 + 1, 0.5]])
def test_long_ids_keep_every_digit(server, ids):
    rows = [{"id": id, "x": 0, "colour": "red"} for id in ids]
    assert post_rows(server, rows, keep=["id"]).json()["kept"] == {"id": ids}
    assert [row["id"] for row in records(post_rows(server, rows, "text/csv", keep=["id"]))] == [
        str(id) for id in ids
    ]


def test_a_kept_column_never_takes_an_answers_name(server):
    rows = [{"x": 0, "colour": "red", "label": "mine", "kept:label": "also mine"}]
    (row,) = records(post_rows(server, rows, "text/csv", keep=["label", "kept:label", "label"]))
    assert (row["label"], row["kept:kept:label"], row["kept:label"]) == ("-5", "mine", "also mine")


def test_an_unknown_kept_column_is_refused(server):
    for reply in (
        post_rows(server, [{"x": 0, "colour": "red"}], keep=["color"]),
        post_rows(server, [[0, "red"]], keep=["color"]),
        post_file(server, "x,colour\n0,red\n", "text/csv", keep="color"),
    ):
        assert (reply.status_code, reply.json()["code"]) == (422, "unknown_column")


def test_warnings_reach_the_header_escaped(server):
    rows = [{"x": 0, "colour": "紫\r\nSet-Cookie: a"}]
    reply = post_rows(server, rows, "text/csv")
    assert "set-cookie" not in reply.headers and reply.headers["Manyway-Warnings"].isascii()
    assert json.loads(reply.headers["Manyway-Warnings"]) == post_rows(server, rows).json()["warnings"] != []


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        ("*/*", "application/json"),
        ("text/csv;q=0", "application/json"),
        ("application/json;q=0.5, Text/CSV", "text/csv"),
        ("application/vnd.apache.arrow.file", "application/vnd.apache.arrow.file"),
    ],
)
def test_accept_chooses_the_format(server, accept, media_type):
    assert post_rows(server, [[0, "red"]], accept).headers["content-type"].startswith(media_type)


def test_a_long_file_comes_back_whole_and_in_order(server):
    text, ids = long_file(), [f"{row:07}" for row in range(MANY)]
    reply = post_file(server, text, keep="id").json()
    assert (reply["kept"]["id"], reply["labels"]) == (ids, CLASSES * (MANY // 3))
    assert len(reply["probabilities"]) == MANY and len(reply["warnings"]) == 1
    assert [row["id"] for row in records(post_file(server, text, "text/csv", keep="id"))] == ids
    assert (
        pa.ipc.open_stream(post_file(server, text, ARROW, keep="id").content).read_all()[0].to_pylist() == ids
    )


@pytest.mark.parametrize("accept", ["text/csv", "application/json"])
def test_a_bad_last_row_is_refused_by_number(server, accept):
    reply = post_file(server, long_file() + "last,oops,red\n", accept)
    assert reply.status_code == 422
    assert f"Row {MANY + 1} of column 'x'" in reply.json()["detail"]
    assert not list((server.data_dir / "scratch").iterdir())


def test_a_large_matrix_gets_the_answers_of_its_rows_and_keeps_its_shape(server):
    matrix = np.random.default_rng(1).normal(size=(1000, 4))
    dataset = {"rows": matrix.tolist(), "labels": matrix.argmax(axis=1).tolist()}
    model, rows = server.train(dataset=dataset, strategy="softmax", validation="none"), dataset["rows"]
    np.save(file := io.BytesIO(), matrix)
    few = post_rows(server, rows[-3:], model=model).json()["probabilities"]
    for reply in (
        post_rows(server, rows, model=model),
        post_rows(server, [rows[0], [None] * 4, *rows], model=model),
        post_file(server, file.getvalue(), model=model, format="npy"),
    ):
        np.testing.assert_allclose(reply.json()["probabilities"][-3:], few, atol=1e-5)
    for tail in ([[1, 2, 3], [1, 2, 3, 4, 5]], [[1, 2, 3, [4]]], [[1, 2, [], [3, 4]]], [1, 2, 3, 4]):
        assert post_rows(server, rows + tail, model=model).status_code == 422
    for options in ({"top_k": 0}, {"top_k": {}}, {"colour": 1}, {"coverage": 0.9}, {"dataset": "ds_1"}):
        assert post_rows(server, rows, model=model, **options).status_code == 422


def test_a_blend_is_served_with_its_members(server, penguins_csv):
    penguins = server.upload(penguins_csv)
    blend = {"type": "blend", "members": ["boosted_trees", "softmax"], "weights": [1, 2]}
    model = server.train(dataset=penguins, target="species", strategy=blend)
    parameters = server.client.get(f"/models/{model}/parameters").json()
    trees, linear = parameters["members"]
    assert (trees["trees"] > 0, len(linear["weights"]), parameters["member_weights"]) == (True, 3, [1, 2])
    reply = server.client.post("/predict", json={"model": model, "dataset": penguins, "explain": 2}).json()
    assert reply["explanations"][0]["method"] == "tree_shap+exact"
