import numpy as np
import pytest

from manyway.model.prediction import Prediction
from manyway.training.report.cautions import calibration_warnings
from manyway.training.report.metrics import measure
from tests.training.jobs import blobs, fit, table_of


def says(model, words):
    return any(words in warning for warning in model.report.warnings)


def test_a_model_no_better_than_the_baseline_says_so():
    assert says(fit(table_of(*blobs(separation=0))), "beat the baseline")
    assert not says(fit(table_of(*blobs(separation=2))), "beat the baseline")


def test_balanced_weights_show_in_the_calibration_of_the_rare_class():
    random = np.random.default_rng(0)
    labels = np.where(random.random(4000) < 0.1, "yes", "no")
    table = table_of(random.normal(size=(4000, 2)) + (labels == "yes")[:, None], labels)
    plain, balanced = fit(table), fit(table, class_weight="balanced")
    assert (
        plain.report.per_class[1].calibration_error
        < 0.03
        < 0.15
        < balanced.report.per_class[1].calibration_error
    )
    assert says(balanced, "probabilities of 'yes' are too high")
    assert not says(plain, "too high")


def calibrated(n_rows, n_classes, seed):
    random = np.random.default_rng(seed)
    probabilities = random.dirichlet(np.full(n_classes, 0.2), n_rows)
    labels = (probabilities.cumsum(axis=1) > random.random((n_rows, 1))).argmax(axis=1)
    return Prediction(list(range(n_classes)), probabilities, probabilities, []), labels


def test_a_class_calibration_error_is_its_definition():
    prediction, labels = calibrated(500, 4, 0)
    for code, entry in enumerate(measure(prediction, labels, {}).per_class):
        own = prediction.probabilities[:, code]
        bins = np.minimum((own * 15).astype(int), 14)
        gaps = [abs((own - (labels == code))[bins == number].sum()) for number in range(15)]
        assert entry.calibration_error == pytest.approx(sum(gaps) / 500)


def test_true_probabilities_seldom_raise_the_warning():
    shapes = [(n_rows, n_classes) for n_rows in (30, 300, 3000) for n_classes in (2, 10, 50)]
    assert (
        sum(bool(calibration_warnings(*calibrated(*shape, seed))) for shape in shapes for seed in range(20))
        <= 2
    )
