import numpy as np
import orjson
import pytest

from manyway.errors import InvalidInput
from manyway.spec import PredictOptions
from tests.training.jobs import blobs, fit, rows_of, table_of

MATRIX, LABELS = blobs(4000, n_classes=5, seed=1)


@pytest.fixture(scope="module")
def model():
    return fit(table_of(*blobs(1500, n_classes=5)), strategy="softmax")


def reply(model, **options):
    content = model.answer(model.schema.read_rows(rows_of(MATRIX)), PredictOptions(**options)).reply()
    return orjson.loads(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY))


def test_options_shape_the_reply(model):
    full, top = reply(model, scores=True), reply(model, top_k=2)
    assert set(full) == {"classes", "labels", "probabilities", "scores", "warnings"}
    assert set(reply(model, probabilities=False)) == {"classes", "labels", "warnings"}
    assert "probabilities" not in top
    assert [labels[0] for labels in top["top_labels"]] == full["labels"]
    assert top["top_probabilities"] == [sorted(row, reverse=True)[:2] for row in full["probabilities"]]


def test_a_less_certain_label_is_null(model):
    full = reply(model)
    rows = zip(full["labels"], full["probabilities"], strict=True)
    expected = [label if max(probabilities) >= 0.7 else None for label, probabilities in rows]
    assert reply(model, min_confidence=0.7)["labels"] == expected
    assert 0 < expected.count(None) < len(expected)


@pytest.mark.parametrize("strategy", ["softmax", "one_vs_one", {"type": "one_vs_one", "decoder": "hamming"}])
def test_sets_cover_as_asked_and_as_reported(strategy):
    model = fit(table_of(*blobs(1500, n_classes=5)), strategy=strategy)
    for reported in model.report.sets:
        sets = reply(model, coverage=reported.coverage)["sets"]
        covered = np.mean([label in labels for label, labels in zip(LABELS, sets, strict=True)])
        assert covered > reported.coverage - 0.02
        assert covered == pytest.approx(reported.covered, abs=0.04)
        assert np.mean([len(labels) for labels in sets]) == pytest.approx(reported.mean_size, rel=0.2)


@pytest.mark.parametrize("coverage", [0.01, 0.95])
def test_a_set_is_the_likeliest_classes_in_order_and_never_empty(model, coverage):
    content = reply(model, coverage=coverage, top_k=5)
    for labels, ranking in zip(content["sets"], content["top_labels"], strict=True):
        assert labels == ranking[: max(1, len(labels))]


def test_too_few_rows_for_the_coverage_give_all_classes(model):
    content = reply(model, coverage=0.9999)
    assert {len(labels) for labels in content["sets"]} == {5}
    assert "1500 held-out rows are too few" in content["warnings"][0]


def test_sets_need_validation():
    with pytest.raises(InvalidInput, match="`coverage` needs"):
        reply(fit(table_of(*blobs()), strategy="softmax", validation="none"), coverage=0.9)
