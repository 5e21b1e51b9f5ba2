import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

from manyway.training.validation.calibration import calibrate
from manyway.training.validation.held_out import N_PARTS, HeldOut


def calibration_of(scores, labels, weights=1.0):
    rows = np.arange(len(labels))
    return calibrate(scores, HeldOut(labels, np.ones(len(labels)) * weights, rows % N_PARTS), 0)


def probabilities_of(scores, labels, weights=1.0):
    return calibration_of(scores, labels, weights).calibrator.curve.probabilities(scores)


def draw(n_rows, n_classes=4):
    """Scores whose softmax is the truth."""
    rng = np.random.default_rng(0)
    scores = 3 * rng.normal(size=(n_rows, n_classes))
    return scores, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


@pytest.mark.parametrize(("n_rows", "n_classes"), [(4000, 2), (4000, 10), (8000, 50)])
@pytest.mark.parametrize("unit", [1e-6, 0.7, 1e6])
def test_the_true_probabilities_are_recovered_in_any_unit(unit, n_rows, n_classes):
    scores, labels = draw(n_rows, n_classes)
    errors = probabilities_of(scores * unit, labels) - softmax(scores, axis=1)
    assert np.abs(errors).max(axis=1).mean() < 0.025


def test_gaps_that_no_temperature_suits_are_straightened():
    scores, labels = draw(5000)
    second = np.sort(scores)[:, [-2]]
    bent = np.where(scores > second, np.square(scores - second), scores - second)
    best = log_loss(labels, softmax(scores, axis=1))
    by_temperature = min(log_loss(labels, softmax(bent / T, axis=1)) for T in np.geomspace(0.5, 30, 20))
    assert log_loss(labels, probabilities_of(bent, labels)) < best + 0.005 < by_temperature - 0.01


@pytest.mark.parametrize("seed", range(20))
def test_probabilities_rise_with_the_scores_whatever_was_fitted(seed):
    rng = np.random.default_rng(seed)
    shape = (rng.integers(1, 60), rng.integers(2, 7))
    scores = np.round(rng.standard_cauchy(shape), seed % 3)
    curve = calibration_of(scores, rng.integers(shape[1], size=shape[0])).calibrator.curve
    rising = np.sort(rng.normal(size=(30, shape[1])) * 10.0 ** rng.integers(-2, 7, (30, 1)))
    probabilities = curve.probabilities(rising)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (np.diff(probabilities) >= 0).all()
    assert (probabilities.argmax(axis=1) == shape[1] - 1).all()


@pytest.mark.parametrize("n_rows", [8, 98, 998])
def test_rows_that_are_all_right_give_laplaces_rule_not_certainty(n_rows):
    labels = np.arange(n_rows) % 3
    doubt = 1 - probabilities_of(np.eye(3)[labels], labels)[0, 0]
    assert doubt * (n_rows + 2) == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("unit", [0, 1])
def test_noise_gives_even_probabilities(unit):
    scores, labels = draw(2000)
    assert np.abs(probabilities_of(scores * unit, np.roll(labels, 1)) - 0.25).mean() < 0.02


def test_one_wild_row_changes_little():
    scores, labels = draw(300)
    expected = probabilities_of(scores, labels)
    scores[0, labels[0]] = -1e6
    assert np.abs(probabilities_of(scores, labels) - expected)[1:].max(axis=1).mean() < 0.01


def test_rows_count_by_their_weight():
    scores, labels = np.tile([1.0, 0.0], (1000, 1)), np.arange(1000) % 2
    assert probabilities_of(scores, labels, np.where(labels, 1, 3))[0, 0] == pytest.approx(0.75, abs=0.01)


def test_a_rows_own_label_does_not_reach_its_cross_fitted_probabilities():
    scores, labels = draw(100)
    before = calibration_of(scores, labels).probabilities
    labels[::N_PARTS] = scores[::N_PARTS].argmin(axis=1)
    changes = np.abs(calibration_of(scores, labels).probabilities - before).max(axis=1)
    assert changes[::N_PARTS].max() < 0.005 < 0.1 < changes[1::N_PARTS].max()
