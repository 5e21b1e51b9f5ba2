import numba
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from manyway.engine.linear import losses
from manyway.engine.linear.losses import cross_entropy, write_curvatures

COST, STEP = 2.5, 1e-4
# Clear of the corners at 1 and at 1 − 1 / sharpness, where the second derivative jumps.
MARGINS = [-30.0, -3.0, -0.4, 0.0, 0.3, 0.6, 0.9, 0.99, 1.01, 2.0, 30.0]


def huber_hinge(margin, sharpness):
    shortfall = max(0, 1 - margin)
    return sharpness * shortfall**2 / 2 if shortfall < 1 / sharpness else shortfall - 0.5 / sharpness


# The losses can be called from compiled code only.
BINARY = {
    "squared_hinge": (numba.njit(lambda z: losses.squared_hinge(z, COST)), lambda z: max(0, 1 - z) ** 2),
    "logistic": (numba.njit(lambda z: losses.logistic(z, COST)), lambda z: np.logaddexp(0, -z)),
    "hinge": (numba.njit(lambda z: losses.smoothed_hinge(z, COST, 2.0)), lambda z: huber_hinge(z, 2.0)),
}


@pytest.mark.parametrize("name", losses.BINARY_LOSSES)
def test_a_binary_loss_matches_its_formula_and_finite_differences(name):
    loss, formula = BINARY[name]
    at, above, below = (np.array([loss(z + shift) for z in MARGINS]).T for shift in (0, STEP, -STEP))
    np.testing.assert_allclose(at[0], [COST * formula(z) for z in MARGINS], rtol=1e-9)
    np.testing.assert_allclose(-at[1], (above[0] - below[0]) / (2 * STEP), rtol=1e-5)
    np.testing.assert_allclose(at[2], (below[1] - above[1]) / (2 * STEP), rtol=1e-5, atol=1e-9)


def test_a_sharp_smoothed_hinge_is_the_hinge():
    loss = numba.njit(lambda z: losses.smoothed_hinge(z, COST, 1e9)[0])
    np.testing.assert_allclose(
        [loss(z) for z in MARGINS], COST * np.maximum(0, 1 - np.array(MARGINS)), atol=1e-8
    )


def test_cross_entropy_matches_its_formula_and_finite_differences():
    random = np.random.default_rng(0)
    scores, labels, costs = random.normal(size=(4, 7)), random.integers(4, size=7), random.uniform(0.5, 2, 7)

    def evaluate(at):
        gradient = at.copy()
        return cross_entropy(gradient, labels, costs), gradient

    value, gradient = evaluate(scores)
    assert value == pytest.approx(
        costs @ (logsumexp(scores, axis=0) - scores[labels, np.arange(7)]), rel=1e-9
    )
    np.testing.assert_allclose(gradient, costs * (softmax(scores, axis=0) - np.eye(4)[labels].T), rtol=1e-9)
    curvatures, mean = np.zeros((4, 7)), np.zeros((1, 9))
    write_curvatures(gradient, costs, 0, curvatures)
    write_curvatures(gradient, costs, 2, mean)
    np.testing.assert_allclose(mean[0], [0, 0, *curvatures.mean(axis=0)])
    for cell in np.ndindex(scores.shape):
        shift = np.zeros_like(scores)
        shift[cell] = STEP
        above, below = evaluate(scores + shift), evaluate(scores - shift)
        assert gradient[cell] == pytest.approx((above[0] - below[0]) / (2 * STEP), abs=1e-5)
        assert curvatures[cell] == pytest.approx((above[1] - below[1])[cell] / (2 * STEP), abs=1e-5)


def test_cross_entropy_is_exact_from_tiny_to_huge_score_gaps():
    gaps = np.concatenate([np.geomspace(1e-9, 1e6, 200), -np.geomspace(1e-9, 1e6, 200)])
    scores = np.stack([np.zeros_like(gaps), gaps])
    loss = cross_entropy(scores, np.zeros(len(gaps), np.int64), np.ones(len(gaps)))
    np.testing.assert_allclose(loss, np.logaddexp(0, gaps).sum(), rtol=1e-12)
    np.testing.assert_allclose(scores[1], np.exp(-np.logaddexp(0, -gaps)), rtol=1e-10, atol=1e-25)
