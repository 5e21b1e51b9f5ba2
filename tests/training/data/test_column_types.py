"""A signal in any type of column reaches the model."""

import numpy as np
import pytest

from tests.training.jobs import blobs, fit, predict, table_of


def test_a_constant_has_no_effect_and_a_tiny_signal_is_kept():
    matrix, labels = blobs()
    plain = predict(fit(table_of(matrix, labels)), matrix)
    matrix, rate = matrix * 1e-12, np.full(150, 14.62)
    for types in ({}, {"rate": "number"}):
        model = fit(table_of(matrix, labels, rate=rate), preprocess={"types": types})
        answer = predict(model, matrix, rate=rate * 2)
        np.testing.assert_allclose(answer.probabilities, plain.probabilities, atol=1e-3)


def test_a_counter_in_a_file_sorted_by_class_does_not_lift_the_accuracy():
    noise, labels = blobs(separation=0)
    report = fit(table_of(noise, np.sort(labels), line=np.arange(150))).report
    assert report.accuracy < 0.48
    assert any("'line' is left out" in warning for warning in report.warnings)


@pytest.mark.parametrize("name", ["day", "income", "message"])
def test_weekends_gaps_and_words_are_learned(name):
    rng = np.random.default_rng(0)
    days = np.datetime64("2023-01-01") + rng.permutation(400)[:200]
    labels = np.is_busday(days).astype(int)
    columns = {
        "day": days.astype(str),
        "income": np.where(labels, rng.normal(size=200), None),
        "message": [
            f"please {('cancel', 'renew')[label]} my order {row}" for row, label in enumerate(labels)
        ],
    }
    assert fit(table_of(rng.normal(size=(200, 1)), labels, **{name: columns[name]})).report.accuracy > 0.98
