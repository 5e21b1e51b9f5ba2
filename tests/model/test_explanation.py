import subprocess
import sys

import numpy as np
import orjson
import pytest
from scipy import sparse

from manyway.errors import InvalidInput
from manyway.model.file.archive import save_model
from manyway.spec import PredictOptions
from manyway.tables.rows import table_from_rows
from tests.training.jobs import STRATEGIES, blobs, fit, predict, rows_of, table_of

MATRIX, _ = blobs(10, seed=1)


def explanations(model, rows, n_reasons=100):
    content = model.answer(model.schema.read_rows(rows), PredictOptions(explain=n_reasons)).reply()
    return orjson.loads(orjson.dumps(content["explanations"]))


@pytest.fixture(scope="module", params=[(strategy, n) for strategy in STRATEGIES for n in (2, 4)], ids=str)
def model(request):
    strategy, n_classes = request.param
    return fit(table_of(*blobs(n_classes=n_classes)), strategy=strategy, validation="none")


def test_base_reasons_and_rest_add_up_to_the_lead(model):
    for whole, short in zip(*(explanations(model, rows_of(MATRIX), n) for n in (4, 2)), strict=True):
        shares = [reason["contribution"] for reason in whole["reasons"]]
        assert whole["base"] + sum(shares) == pytest.approx(whole["lead"], abs=1e-3)
        assert shares == sorted(shares, key=abs, reverse=True)
        assert short["reasons"] == whole["reasons"][:2]
        assert short["rest"] == pytest.approx(sum(shares[2:]), abs=1e-3)


def test_contributions_match_finite_differences_along_the_way(model):
    scorer, features = model.scorer, model.schema.read_rows(rows_of(MATRIX[:1]))
    row = scorer.view.matrix(features)
    contests = predict(model, MATRIX[:1]).ranking[:, :2]
    [leads] = scorer.attribute(features, contests)
    codes = scorer.decoder.codebook.T[contests[0]]
    opposed = codes[0] * codes[1] < 0
    signs = codes[0] * opposed if opposed.any() else codes[0] - codes[1]
    baseline = scorer.view.preprocessor.baseline
    way = baseline + (np.arange(200)[:, None] + 0.5) / 200 * (row - baseline)
    margins = scorer.machines.margins
    slopes = [((margins(way + step) - margins(way - step)) @ signs).mean() / 0.02 for step in np.eye(4) / 100]
    np.testing.assert_allclose(leads.contributions.toarray(), slopes * (row - baseline), atol=5e-3)
    _, from_sparse = scorer.family.split_leads(scorer.machines, sparse.csr_array(row), baseline, signs[None])
    np.testing.assert_allclose(from_sparse.toarray(), leads.contributions.toarray(), atol=1e-4)


@pytest.mark.parametrize("size", [0, 1e6, -1e300])
def test_far_rows_get_finite_reasons(model, size):
    for entry in explanations(model, rows_of(MATRIX * size)):
        assert None not in (entry["lead"], entry["base"], entry["rest"])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_softmax_lead_is_the_log_odds_against_the_runner_up(n_classes):
    model = fit(table_of(*blobs(n_classes=n_classes)), strategy="softmax", validation="none")
    for entry, chances in zip(
        explanations(model, rows_of(MATRIX)), predict(model, MATRIX).probabilities, strict=True
    ):
        assert (entry["method"], entry["versus"]) == ("exact", chances.argsort()[-2])
        assert entry["lead"] == pytest.approx(np.log(chances.max() / chances[entry["versus"]]), abs=1e-5)


@pytest.mark.parametrize(
    ("learner", "method"), [("linear_svm", "exact"), ("kernel_svm", "integrated_gradients")]
)
def test_reasons_name_the_users_columns_and_words(learner, method):
    rng = np.random.default_rng(0)
    filler = ["please", "could", "you", "help", "with", "my", "account", "today", "thanks", "card"]
    topics, colours = ["refund", "stolen"] * 100, rng.choice(["red", "blue"], 200).tolist()
    rows = [
        {"message": " ".join([*rng.choice(filler, 6), topic]), "colour": colour, "age": rng.normal()}
        for topic, colour in zip(topics, colours, strict=True)
    ]
    model = fit(table_from_rows(rows, topics), strategy={"type": "one_vs_rest", "learner": learner})
    [entry] = explanations(model, [{"message": "my card was stolen today", "colour": "red", "age": 1}])
    assert (entry["method"], entry["versus"]) == (method, "refund")
    assert (entry["reasons"][0]["column"], entry["reasons"][0]["word"]) == ("message", "stolen")
    assert {"colour": "red", "age": 1}.items() <= {r["column"]: r["value"] for r in entry["reasons"]}.items()
    assert entry["rest"] == pytest.approx(0, abs=1e-3)
    assert model.report.important_columns[0].column == "message"


def test_too_many_rows_are_refused():
    model = fit(table_of(*blobs()), strategy="softmax")
    assert len(explanations(model, rows_of(blobs(1000)[0]), 1)) == 1000
    with pytest.raises(InvalidInput, match="at most 1000 rows"):
        explanations(model, rows_of(blobs(1001)[0]))


def test_a_linear_model_is_explained_without_the_compiler(tmp_path):
    with (tmp_path / "model").open("wb") as file:
        save_model(fit(table_of(*blobs()), strategy="one_vs_one"), file)
    program = """
import sys
from manyway.model.file.archive import load_model
from manyway.spec import PredictOptions
model = load_model(sys.argv[1])
model.answer(model.schema.read_rows([[1, 2, 3, 4]]), PredictOptions(explain=2, coverage=0.9)).reply()
sys.exit("numba" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "model"]).returncode == 0
