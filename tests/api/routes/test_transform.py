import numpy as np
import pytest

from examples.hide_a_column import hide

ROW = {
    "island": "Dream",
    "bill_length_mm": 39.5,
    "bill_depth_mm": 17.4,
    "flipper_length_mm": 186,
    "body_mass_g": 3800,
    "year": 2007,
}


@pytest.fixture(scope="module")
def model(server, penguins):
    return server.train(dataset=penguins, target="species", privacy={"private": "sex"})


def test_rows_a_dataset_and_a_file_are_filtered_alike(server, model, penguins, penguins_csv):
    path = f"/models/{model}/transform"
    stored = server.client.post(path, json={"dataset": penguins}).json()["rows"]
    assert np.shape(stored) == (344, 2)
    assert server.client.post(path, files={"file": ("a.csv", penguins_csv)}).json()["rows"] == stored
    table = server.client.post(
        path, params={"keep": "species"}, content=penguins_csv, headers={"Accept": "text/csv"}
    )
    assert table.text.startswith('"species","filtered:1","filtered:2"\n"Adelie",')
    without, given = (
        server.client.post(path, json={"rows": [row]}).json() for row in (ROW, ROW | {"sex": "male"})
    )
    assert without == given


def test_the_model_predicts_and_its_spec_can_be_posted_again(server, model):
    assert server.client.post("/predict", json={"model": model, "rows": [ROW]}).json()["labels"] == ["Adelie"]
    again = server.train(**server.client.get(f"/models/{model}").json()["spec"])
    first, second = (
        server.client.get(f"/models/{each}/metrics").json()["privacy"] for each in (model, again)
    )
    assert first == second
    assert server.client.get(f"/models/{model}/parameters").json()["features"] == ["filtered:1", "filtered:2"]


def test_what_needs_a_filter_or_cannot_pass_one_is_refused(server, model, penguin_model):
    assert (
        server.client.post(f"/models/{penguin_model}/transform", json={"rows": [ROW]}).json()["code"]
        == "no_filter"
    )
    reply = server.client.post("/predict", json={"model": model, "rows": [ROW], "explain": 1})
    assert reply.json()["code"] == "not_explained"


def test_the_example_keeps_the_species_and_hides_the_sex(server):
    report, shared = hide(server.client)
    assert report["accuracy"] > 0.95
    assert report["privacy"]["after"]["nonlinear"] < 0.6 < 0.8 < report["privacy"]["before"]["nonlinear"]
    assert "male" not in shared
