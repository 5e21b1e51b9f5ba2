import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics as peer

from manyway.model.prediction import Prediction
from manyway.training.report.metrics import measure, measure_sets, wilson_interval


def test_figures_match_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.choice(4, size=300, p=[0.5, 0.3, 0.15, 0.05])
    scores = rng.normal(size=(300, 4)) + 2 * np.eye(4)[labels]
    probabilities, predicted = softmax(scores, axis=1), scores.argmax(axis=1)
    metrics = measure(Prediction([0, 1, 2, 3], scores, probabilities, []), labels, {})
    assert metrics.accuracy == pytest.approx(peer.accuracy_score(labels, predicted))
    assert metrics.baseline_accuracy == (labels == 0).mean()
    assert metrics.balanced_accuracy == pytest.approx(peer.balanced_accuracy_score(labels, predicted))
    assert metrics.macro_f1 == pytest.approx(peer.f1_score(labels, predicted, average="macro"))
    assert metrics.log_loss == pytest.approx(peer.log_loss(labels, probabilities))
    assert metrics.confusion_matrix == peer.confusion_matrix(labels, predicted).tolist()
    np.testing.assert_allclose(
        [(entry.precision, entry.recall, entry.f1, entry.rows) for entry in metrics.per_class],
        np.transpose(peer.precision_recall_fscore_support(labels, predicted)),
    )


def test_a_case_worked_by_hand():
    probabilities = np.array([[0.91, 0.09, 0], [0.91, 0.09, 0], [0.45, 0.55, 0], [0.45, 0.55, 0]])
    prediction = Prediction(["a", "b", "c"], probabilities, probabilities, [])
    metrics = measure(prediction, np.array([0, -2, 1, 1]), {"z": 1})
    assert (metrics.rows, metrics.correct) == (4, 3)
    assert metrics.balanced_accuracy == pytest.approx(2 / 3)
    assert metrics.calibration_error == pytest.approx((0.41 + 0.45) / 2)
    assert metrics.per_class[0].precision == 0.5
    assert metrics.per_class[2].model_dump() == {
        "label": "c",
        "rows": 0,
        "calibration_error": 0,
    } | dict.fromkeys(["precision", "recall", "f1"])
    by_threshold = {entry.threshold: (entry.answered, entry.accuracy) for entry in metrics.abstention}
    assert [by_threshold[threshold] for threshold in (0.5, 0.9, 0.99)] == [(1, 0.75), (0.5, 0.5), (0, None)]


@pytest.mark.parametrize(("correct", "n_rows"), [(0, 1), (7, 10), (50, 50), (9123, 10_000)])
def test_the_interval_is_wilsons(correct, n_rows):
    expected = binomtest(correct, n_rows).proportion_ci(method="wilson")
    assert wilson_interval(correct, n_rows) == pytest.approx(tuple(expected))


def test_confusions_reliability_and_sets_worked_by_hand():
    probabilities = np.array([[0.9, 0.1, 0]] * 4 + [[0.25, 0.55, 0.2]] * 2)
    prediction = Prediction(["a", "b", "c"], probabilities, probabilities, [])
    labels = np.array([0, 2, 2, 1, 1, 2])
    metrics = measure(prediction, labels, {})
    assert [tuple(dict(pair).values()) for pair in metrics.most_confused] == [
        ("c", "a", 2, 2 / 3),
        ("b", "a", 1, 1 / 2),
        ("c", "b", 1, 1 / 3),
    ]
    np.testing.assert_allclose(
        [tuple(dict(entry).values()) for entry in metrics.reliability], [(2, 0.55, 0.5), (4, 0.9, 0.25)]
    )
    sets = measure_sets(probabilities >= 0.2, labels, 0.9)
    assert (sets.covered, sets.mean_size) == (3 / 6, 10 / 6)


@pytest.mark.parametrize("correct", [0, 14, 20])
@pytest.mark.parametrize("copies", [1, 5])
def test_copies_of_a_row_do_not_narrow_the_interval(correct, copies):
    groups = np.arange(20).repeat(copies)
    probabilities = np.tile([0.7, 0.3], (len(groups), 1))
    prediction = Prediction([0, 1], probabilities, probabilities, [])
    metrics = measure(prediction, (groups >= correct).astype(int), {}, groups)
    assert metrics.accuracy_interval == pytest.approx(wilson_interval(correct, 20))
