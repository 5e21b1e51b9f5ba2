"""Boosted trees as a strategy and as a learner, from a table to a stored model."""

import numpy as np
import onnxruntime
import pyarrow as pa
import pytest
from scipy import sparse

from manyway.model.file.archive import load_model, save_model
from manyway.model.onnx_export import to_onnx
from manyway.spec import PredictOptions
from manyway.tables.rows import table_from_rows
from manyway.tables.table import Table
from manyway.training.executor import LocalExecutor
from manyway.training.train import train
from tests.training.jobs import blobs, fit, inputs_of, predict, table_of

TREES = {"type": "boosted_trees"}
BLEND = {
    "type": "blend",
    "members": ["boosted_trees", "softmax", {"type": "one_vs_one", "learner": "kernel_svm"}],
}
STRATEGIES = [
    TREES,
    {"type": "one_vs_rest", "learner": TREES},
    {"type": "one_vs_one", "learner": TREES, "decoder": "wu_lin_weng"},
    {"type": "ecoc", "learner": TREES | {"rounds": 40}, "decoder": "loss_weighted"},
    BLEND,
]


def business_rows(n_rows, seed, with_dates=False):
    """The class follows a set of levels, a gap and a threshold on a skewed number; or the weekday."""
    random = np.random.default_rng(seed)
    amount, shop = random.lognormal(0, 2, n_rows), random.integers(12, size=n_rows)
    is_gap, day = random.random(n_rows) < 0.2, np.datetime64("2024-01-01") + random.integers(700, size=n_rows)
    labels = np.where(is_gap, "gap", np.where((shop % 3 == 0) ^ (amount > 1), "odd", "even"))
    columns = {"amount": np.where(is_gap, None, amount), "shop": np.char.add("s", shop.astype(str))}
    if with_dates:
        columns["day"], labels = day.astype(str), np.where(np.is_busday(day), labels, "weekend")
    cells = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells], labels.tolist()


def answers(model, rows):
    return model.predict(model.schema.read_rows(rows))


@pytest.fixture(scope="module", params=STRATEGIES, ids=lambda strategy: strategy["type"])
def model(request):
    return fit(table_from_rows(*business_rows(600, 0)), strategy=request.param)


def test_categories_gaps_and_skewed_numbers_are_learned_as_they_are(model):
    rows, labels = business_rows(500, 1)
    assert np.mean(np.array(answers(model, rows).labels()) == labels) > 0.95
    assert model.report.accuracy > 0.93 and model.report.calibrated


def test_the_resolved_spec_gives_the_same_model(model):
    rows, labels = business_rows(600, 0)
    again = fit(table_from_rows(rows, labels), **model.spec.model_dump())
    assert again.spec == model.spec
    np.testing.assert_allclose(
        answers(again, rows).probabilities, answers(model, rows).probabilities, atol=1e-4
    )


def test_it_survives_a_checked_import(model, tmp_path):
    with (tmp_path / "model").open("wb") as file:
        save_model(model, file)
    rows, loaded = business_rows(30, 2)[0], load_model(tmp_path / "model", checked=True)
    np.testing.assert_array_equal(answers(loaded, rows).scores, answers(model, rows).scores)
    assert loaded.parameters() == model.parameters()


def test_its_onnx_graph_agrees(model):
    rows = [*business_rows(200, 3)[0], {"amount": 1e300, "shop": "new"}, {"amount": None, "shop": ""}]
    feed = {
        "amount": np.array([row["amount"] for row in rows], float),
        "shop": np.array([row["shop"] for row in rows], object),
    }
    _, probabilities = onnxruntime.InferenceSession(to_onnx(model)).run(None, feed)
    np.testing.assert_allclose(probabilities, answers(model, rows).probabilities, atol=1e-3)


def test_explanations_add_up_and_name_the_columns(model):
    features = model.schema.read_rows(business_rows(20, 4)[0])
    for explanation in model.answer(features, PredictOptions(explain=5)).explanations:
        assert "tree_shap" in explanation["method"]
        assert {reason["column"] for reason in explanation["reasons"]} == {"amount", "shop"}
        assert explanation["rest"] == pytest.approx(0, abs=0.02)
    assert [column.column for column in model.report.important_columns] == ["amount", "shop"]


def test_a_date_is_split_by_its_weekday():
    model = fit(table_from_rows(*business_rows(900, 0, with_dates=True)), strategy=TREES)
    assert model.report.per_class[model.classes.index("weekend")].f1 > 0.99


def test_the_model_is_the_same_on_any_number_of_threads():
    inputs = inputs_of(table_of(*blobs(4000, 4)), strategy=TREES)
    one, three = (train(inputs, LocalExecutor(lambda n=n: n), lambda done: None) for n in (1, 3))
    np.testing.assert_array_equal(predict(one, blobs(50)[0]).scores, predict(three, blobs(50)[0]).scores)


def test_without_validation_it_still_stops_early_unless_rounds_are_given():
    noise = table_of(*blobs(600, separation=0))
    assert fit(noise, strategy=TREES, validation="none").parameters().trees < 30
    assert fit(noise, strategy=TREES | {"rounds": 77}, validation="none").parameters().trees == 77


def test_class_weights_move_the_answers():
    matrix, labels = blobs(900, separation=0.4)
    plain, weighted = (
        fit(table_of(matrix, labels), strategy=TREES, class_weight=by) for by in (None, {"2": 8})
    )
    assert np.mean(predict(weighted, matrix).codes == 2) > np.mean(predict(plain, matrix).codes == 2) + 0.2


def test_a_wide_sparse_matrix_trains():
    random, labels = np.random.default_rng(0), np.arange(600) % 3
    words = np.column_stack([random.integers(20_000, size=(600, 8)), 19_000 + 7 * labels])
    matrix = sparse.csr_array((np.ones(words.size), (np.arange(600).repeat(9), words.ravel())), (600, 20_000))
    assert (
        fit(Table({"X": matrix, "y": pa.chunked_array([labels])}), target="y", strategy=TREES).report.accuracy
        > 0.98
    )


@pytest.mark.parametrize("strategy", [TREES, BLEND], ids=["trees", "blend"])
def test_a_privacy_filter_can_stand_in_front(strategy):
    matrix, labels = blobs(300, separation=2)
    model = fit(table_of(matrix, labels, who=[0, 1] * 150), strategy=strategy, privacy={"private": "who"})
    assert np.mean(predict(model, matrix).codes == labels) > 0.85
    assert model.transform(model.schema.read_rows(matrix)).rows.shape == (300, 2)


@pytest.mark.parametrize("strategy", [TREES, BLEND], ids=["trees", "blend"])
def test_stopping_rounds_and_weights_do_not_lift_noise_above_chance(strategy):
    reports = [
        fit(table_of(*blobs(80, 2, 6, separation=0, seed=seed)), strategy=strategy).report
        for seed in range(20)
    ]
    assert np.mean([report.accuracy for report in reports]) < 0.525
    assert np.mean([report.log_loss for report in reports]) > np.log(2) - 0.005
