from itertools import islice, pairwise

import numpy as np
import pytest
from scipy import stats

from benchmarks.objectives import softmax_objective
from manyway.engine.linear.machines import LinearMachines
from manyway.engine.linear.softmax.objective import SoftmaxObjective
from manyway.engine.privacy.filter import Cells, Filter
from manyway.engine.privacy.game import Game, Position
from manyway.engine.privacy.maps import as_head_inputs, through_layers, whitened
from manyway.engine.privacy.noise import release
from manyway.engine.privacy.optimisers import OPTIMISERS
from manyway.engine.privacy.starts import linear_start
from manyway.engine.problem import Problem

WIDTHS = [(5, 2), (5, 4, 2)]


def slope(function, point, direction, step=1e-5):
    return (function(point + step * direction) - function(point - step * direction)) / (2 * step)


def two_labels(n_rows=200):
    random = np.random.default_rng(0)
    goal, secret = random.integers(3, size=n_rows), random.integers(2, size=n_rows)
    rows = (
        random.normal(size=(n_rows, 5))
        + random.normal(size=(3, 5))[goal]
        + random.normal(size=(2, 5))[secret]
    )
    rows -= rows.mean(axis=0)
    return Problem(rows, goal, 3, random.uniform(0.5, 2, n_rows)), Problem(rows, secret, 2, np.ones(n_rows))


def parameters_for(widths, seed=0):
    size = sum((first + 1) * second for first, second in pairwise(widths))
    return np.random.default_rng(seed).normal(size=size)


def test_the_softmax_derivatives_match_finite_differences():
    (problem, _), random = two_labels(30), np.random.default_rng(1)
    rows, (weights, turn), moves = (
        problem.features,
        random.normal(size=(2, 3, 5)),
        random.normal(size=(30, 5)),
    )

    def at(inputs):
        return SoftmaxObjective(inputs, problem.labels, problem.weights, 3, np.ones(5), threads=1)

    def plain(inputs):
        return softmax_objective(inputs, problem.labels, problem.weights, weights.T, 0)

    change = slope(plain, rows, moves)
    assert np.vdot(at(rows).input_gradient(weights), moves) == pytest.approx(change, rel=1e-7)
    mixed = slope(lambda inputs: at(inputs)(weights)[1], rows, moves)
    np.testing.assert_allclose(at(rows).mixed_product(weights, moves), mixed, atol=1e-5)
    value, gradient = at(rows).linearised(weights, moves)
    assert value == pytest.approx(plain(rows) + change, rel=1e-7)
    along = slope(lambda point: at(rows).linearised(point, moves)[0], weights, turn, 1e-4)
    assert np.vdot(gradient, turn) == pytest.approx(along, rel=1e-5)


@pytest.mark.parametrize("widths", WIDTHS)
def test_the_maps_push_and_pull_as_finite_differences_do(widths):
    rows, random = two_labels()[0].features, np.random.default_rng(1)
    fourier_features = LinearMachines(random.normal(size=(2, 6)), random.normal(size=6))
    point, direction = parameters_for(widths), parameters_for(widths, 1)

    def traced(parameters):
        return as_head_inputs(whitened(through_layers(rows, parameters, widths))[0], fourier_features)

    pushed = traced(point).jvp(direction)
    np.testing.assert_allclose(pushed, slope(lambda at: traced(at).value, point, direction, 5e-4), atol=5e-3)
    gradient = random.normal(size=pushed.shape)
    assert traced(point).vjp(gradient) @ direction == pytest.approx(np.vdot(gradient, pushed), rel=1e-8)


def phi(game, parameters):
    position = Position(game, parameters)
    return position.value(position.best_heads())


@pytest.mark.parametrize("widths", WIDTHS)
def test_the_gradient_at_the_best_heads_is_that_of_phi(widths):
    game, point, direction = (
        Game(*two_labels(), widths, 3.0),
        parameters_for(widths),
        parameters_for(widths, 1),
    )
    position = Position(game, point)
    expected = slope(lambda at: phi(game, at), point, direction, 1e-3)
    assert position.gradient(position.best_heads()) @ direction == pytest.approx(expected, rel=2e-3)


def test_shrinking_an_output_gains_nothing():
    game, point = Game(*two_labels(), (5, 2), 3.0), parameters_for((5, 2))
    assert phi(game, point * np.tile([1, 1e-4], 6)) == pytest.approx(phi(game, point), abs=1e-4)


@pytest.mark.parametrize("name", OPTIMISERS)
@pytest.mark.parametrize("widths", WIDTHS)
def test_the_optimisers_lower_phi(name, widths):
    game, point = Game(*two_labels(), widths, 3.0), parameters_for(widths)
    values = [
        phi(game, point),
        *(phi(game, at.parameters) for at in islice(OPTIMISERS[name](Position(game, point)), 15)),
    ]
    assert values[-1] < values[0] - 0.2
    assert name != "kiwiel" or (np.diff(values) < 1e-6).all()


def test_after_erasure_the_private_classes_have_one_mean():
    target, private = two_labels()
    outputs = target.features @ linear_start("erasure", target, private, 3, 1.0, np.random.default_rng(0))
    np.testing.assert_allclose(
        *(outputs[private.labels == label].mean(axis=0) for label in (0, 1)), atol=1e-9
    )
    assert np.linalg.matrix_rank(outputs) == 3


def test_cells_keep_only_the_answer_and_its_doubt():
    same = LinearMachines(np.eye(2), np.zeros(2))
    snapped = Filter((same,), Cells(same, np.array([[1.0], [2.0]]), np.arange(4.0)[:, None]))
    assert snapped.apply(np.array([[7.5, 7], [9, 1], [0, 1.5], [0, 3]])).ravel().tolist() == [0, 1, 2, 3]


def test_the_noise_has_a_gamma_radius_in_any_direction():
    """It cannot be seeded, so the bounds are wide enough never to fail by chance."""
    noise = release(np.zeros((50_000, 3)), epsilon=4.0)
    radii = np.linalg.norm(noise, axis=1)
    assert stats.kstest(radii, stats.gamma(3, scale=2 / 4).cdf).statistic < 0.02
    assert stats.kstest(noise[:, 0] / radii, stats.uniform(-1, 2).cdf).statistic < 0.02


def test_any_row_is_moved_into_the_unit_ball_before_the_noise():
    released = release(np.array([[1e300, 0], [np.inf, np.nan], [0.1, 0]]), epsilon=1e6)
    np.testing.assert_allclose(released, [[1, 0], [1, 0], [0.1 / np.sqrt(2), 0]], atol=1e-3)
