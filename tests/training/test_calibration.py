import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from manyway.training.calibration import calibrate
from manyway.training.held_out import N_PARTS, HeldOut


def calibration_of(scores, labels):
    return calibrate(scores, HeldOut(labels, np.ones(len(labels)), np.arange(len(labels)) % N_PARTS), 0)


def draw(n_rows, n_classes=4):
    """Scores that are calibrated at temperature 1."""
    rng = np.random.default_rng(0)
    scores = 3 * rng.normal(size=(n_rows, n_classes))
    return scores, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


@pytest.mark.parametrize(("n_rows", "n_classes"), [(2000, 2), (2000, 10), (8000, 50)])
@pytest.mark.parametrize("unit", [1e-6, 0.7, 1e6])
def test_the_temperature_minimises_log_loss(unit, n_rows, n_classes):
    scores, labels = draw(n_rows, n_classes)
    best = minimize_scalar(
        lambda T: -log_softmax(scores / T, axis=1)[np.arange(n_rows), labels].sum(), bounds=(0.2, 5)
    )
    assert calibration_of(scores * unit, labels).temperature == pytest.approx(best.x * unit, rel=0.04)


@pytest.mark.parametrize("n_rows", [8, 98, 998])
def test_rows_that_are_all_right_give_laplaces_rule_not_certainty(n_rows):
    labels = np.arange(n_rows) % 3
    scores = np.eye(3)[labels]
    doubt = 1 - softmax(scores[0] / calibration_of(scores, labels).temperature)[0]
    assert 0.5 < doubt * (n_rows + 2) < 2


@pytest.mark.parametrize("unit", [0, 1])
def test_noise_gives_even_probabilities(unit):
    scores, labels = draw(2000)
    temperature = calibration_of(scores * unit, np.roll(labels, 1)).temperature
    assert np.abs(softmax(scores * unit / temperature, axis=1) - 0.25).mean() < 0.02


def test_one_wild_row_changes_little():
    scores, labels = draw(300)
    expected = calibration_of(scores, labels).temperature
    scores[0, labels[0]] = -1e6
    assert calibration_of(scores, labels).temperature == pytest.approx(expected, rel=0.05)


def test_a_rows_own_label_does_not_reach_its_cross_fitted_temperature():
    scores, labels = draw(100)
    before = calibration_of(scores, labels)
    labels[0] = scores[0].argmin()
    after = calibration_of(scores, labels)
    assert after.cross_fitted[0] == before.cross_fitted[0]
    assert after.cross_fitted[1] > before.cross_fitted[1]
    assert after.temperature > before.temperature
