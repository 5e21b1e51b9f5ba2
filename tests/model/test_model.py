from typing import get_args

import numpy as np
import pytest

from manyway.model.scorers import pipeline
from manyway.spec import AnyCodeDecoder, OneVsRestDecoder, PairDecoder
from tests.training.jobs import STRATEGIES, blobs, fit, predict, table_of

MATRIX, _ = blobs(seed=1)


@pytest.fixture(scope="module", params=[(strategy, n) for strategy in STRATEGIES for n in (2, 5)], ids=str)
def model(request):
    strategy, n_classes = request.param
    return fit(table_of(*blobs(n_classes=n_classes)), strategy=strategy)


@pytest.mark.parametrize("size", [0, 1, 1e6, -1e6, 1e300])
def test_the_label_is_the_most_probable_class(model, size):
    prediction = predict(model, MATRIX * size)
    np.testing.assert_allclose(prediction.probabilities.sum(axis=1), 1)
    assert prediction.labels() == [model.classes[code] for code in prediction.probabilities.argmax(axis=1)]


@pytest.mark.parametrize(
    "decoder", [*get_args(AnyCodeDecoder), *get_args(PairDecoder), *get_args(OneVsRestDecoder)]
)
def test_every_decoder_keeps_the_rule(decoder):
    codes = "one_vs_rest" if decoder in get_args(OneVsRestDecoder) else "one_vs_one"
    model = fit(
        table_of(*blobs(n_classes=4)), strategy={"type": "ecoc", "encoder": codes, "decoder": decoder}
    )
    prediction = predict(model, np.vstack([MATRIX, MATRIX * 1e6, MATRIX * -1e6]))
    np.testing.assert_allclose(prediction.probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(prediction.confidence, prediction.probabilities.max(axis=1))
    rising = np.take_along_axis(prediction.probabilities, prediction.scores.argsort(axis=1), axis=1)
    assert (np.diff(rising) >= 0).all()


def test_a_row_does_not_depend_on_its_batch(model):
    together = predict(model, np.vstack([MATRIX[:1], np.full(4, 1e6)]))
    np.testing.assert_allclose(
        together.probabilities[:1], predict(model, MATRIX[:1]).probabilities, atol=1e-5
    )


def test_blocks_give_the_same_scores(model, monkeypatch):
    expected = predict(model, MATRIX).scores
    monkeypatch.setattr(pipeline, "MARGINS_PER_BLOCK", 70)
    np.testing.assert_allclose(predict(model, MATRIX).scores, expected, atol=1e-9)


def test_parameters_reproduce_the_scores_of_skewed_columns():
    matrix, labels = blobs()
    matrix[:, 1] = np.exp(2 * matrix[:, 1])
    model = fit(table_of(matrix, labels), strategy="softmax")
    parameters, rows = model.parameters().model_dump(), np.vstack([matrix, [0, 1e30, 0, 0]])
    assert model.spec.preprocess.scale == "auto" and parameters["compressed"]
    x = rows.copy()
    for each in parameters["compressed"]:
        held = x[:, each["feature"]].clip(each["low"], each["high"])
        x[:, each["feature"]] = np.arcsinh((held - each["median"]) / each["spread"])
    margins = (x - parameters["offsets"]) / parameters["scales"] @ np.transpose(parameters["weights"])
    scores = model.scorer.decoder.scores(margins + parameters["intercepts"])
    np.testing.assert_allclose(scores, predict(model, rows).scores, atol=1e-4)


def test_a_kernel_model_does_not_give_far_values_to_the_majority():
    random = np.random.default_rng(0)
    matrix = np.column_stack([random.lognormal(0, 1.5, 600), random.normal(size=600)])
    strategy = {"type": "one_vs_one", "learner": {"type": "kernel_svm", "C": 10}}
    model = fit(table_of(matrix, np.where(matrix[:, 0] > 8, "ill", "well")), strategy=strategy)
    assert predict(model, np.array([[300.0, 0], [30000, 0], [1, 0]])).labels() == ["ill", "ill", "well"]


def test_parameters_reproduce_the_scores(model):
    parameters = model.parameters()
    if parameters.weights is None:
        assert 0 < parameters.support_vectors <= model.report.rows
        return
    assert not parameters.compressed
    margins = (MATRIX - parameters.offsets) / parameters.scales @ np.transpose(parameters.weights)
    scores = model.scorer.decoder.scores(margins + parameters.intercepts)
    np.testing.assert_allclose(scores, predict(model, MATRIX).scores, atol=1e-4)
