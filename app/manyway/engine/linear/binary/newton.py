"""One binary machine on dense rows: minimise ½‖w‖² + Σ lossᵢ(yᵢ·w·xᵢ).

Newton's method with a line search on cached margins (Keerthi and DeCoste 2005). The Hessian is sampled and
refreshed only when that pays; L-BFGS corrects what it misses. The whole solver is compiled, so that hundreds
of small machines cost no more than their arithmetic.
"""

from typing import Any, NamedTuple

import numpy as np

from manyway.engine.linear.hessian import factor_hessian, has_moved, sample_size, sample_weights, update_gram
from manyway.engine.linear.losses import (
    HINGE,
    LOGISTIC,
    SQUARED_HINGE,
    logistic,
    smoothed_hinge,
    squared_hinge,
)
from manyway.engine.linear.quasi_newton import (
    History,
    add_scaled,
    dot,
    first_loop,
    has_converged,
    new_history,
    remember,
    second_loop,
)
from manyway.engine.native.blas import cholesky_solve
from manyway.engine.native.compiled import compiled, internal
from manyway.engine.native.rows import add_rows, multiply_rows
from manyway.engine.native.simd import widen_loops

# All of these constants are empirical.
_MEMORY = 12  # L-BFGS correction pairs
_MAX_SAMPLED_PER_FEATURE = 60  # rows in the Hessian's sample
# How many times faster a matrix product does its arithmetic than a pass over the rows.
_PRODUCT_SPEEDUP = 10
# An iteration with a stale Hessian is taken to waste this many passes × its stale share, up to a limit.
_WASTE_PER_STALENESS, _MAX_WASTE_PER_ITERATION = 8.0, 1.5
# A refresh that changes more than this share of the Hessian invalidates the L-BFGS history.
_RESET_STALENESS = 0.15
# The line search ends once the slope is this small a share of the first, before or beyond the minimum.
_SLOPE_BEFORE, _SLOPE_BEYOND, _MAX_LINE_STEPS = 0.05, 0.02, 40


class BinaryProblem(NamedTuple):
    """The rows that one machine is trained on. All arrays but `rows` are (n_members,)."""

    rows: np.ndarray  # (n_rows, width), shared between machines
    members: np.ndarray  # indices into `rows`
    signs: np.ndarray  # y, ±1
    costs: np.ndarray
    norms: np.ndarray  # squared
    keys: np.ndarray  # uniform random numbers, for sampling the Hessian
    sharpness: float = 0.0  # of the smoothed hinge


class _Hessian(NamedTuple):
    gram: np.ndarray  # (width, width): Σ currentᵢ·xᵢxᵢᵀ
    factor: np.ndarray  # (width, width): the Cholesky factor of gram + diag(ridge)
    ridge: np.ndarray  # (width,)
    current: np.ndarray  # (n_members,): each row's weight in `gram`
    wanted: np.ndarray  # (n_members,): its weight in a sample drawn now


@internal
def _evaluate(
    loss: int,
    problem: BinaryProblem,
    outputs: np.ndarray,
    moves: np.ndarray,
    step: float,
    derivatives: np.ndarray,
    curvatures: np.ndarray,
) -> tuple[float, float, float]:
    """The summed loss at outputs + step·moves, with its two derivatives in `step`.

    Writes each member's first and second derivative in its output to `derivatives` and `curvatures`.
    """
    widen_loops()
    signs, costs = problem.signs, problem.costs
    value = slope = second_derivative = 0.0
    for index in range(len(signs)):
        move = np.float64(moves[index])
        margin = signs[index] * (outputs[index] + step * move)
        if loss == LOGISTIC:
            row_loss, alpha, curvature = logistic(margin, costs[index])
        elif loss == HINGE:
            row_loss, alpha, curvature = smoothed_hinge(margin, costs[index], problem.sharpness)
        else:
            row_loss, alpha, curvature = squared_hinge(margin, costs[index])
        alpha *= signs[index]
        derivatives[index], curvatures[index] = -alpha, curvature
        value += row_loss
        slope -= alpha * move
        second_derivative += curvature * move * move
    return value, slope, second_derivative


@internal
def _search_line(
    loss: int,
    problem: BinaryProblem,
    weights: np.ndarray,
    direction: np.ndarray,
    first_slope: float,
    outputs: np.ndarray,
    moves: np.ndarray,
    derivatives: np.ndarray,
    curvatures: np.ndarray,
) -> tuple[float, float]:
    """A step near the minimum along the line, and the summed loss there, by Newton's method in a bracket."""
    along, length = dot(weights, direction), dot(direction, direction)
    low, high, step, value = 0.0, np.inf, 1.0, 0.0
    for attempt in range(_MAX_LINE_STEPS):
        value, slope, second_derivative = _evaluate(
            loss, problem, outputs, moves, step, derivatives, curvatures
        )
        slope += along + step * length
        if (
            _SLOPE_BEFORE * first_slope <= slope <= -_SLOPE_BEYOND * first_slope
            or attempt == _MAX_LINE_STEPS - 1
        ):
            break
        low, high = (step, high) if slope < 0 else (low, step)
        step -= slope / (second_derivative + length)
        if not low < step < high:
            step = 0.5 * (low + high)
    return step, value


@internal
def _staleness(current: np.ndarray, wanted: np.ndarray, norms: np.ndarray) -> tuple[float, int]:
    """The share of the Hessian that is out of date, and the rows it takes to update it."""
    stale = mass = 0.0
    n_moved = n_wanted = 0
    for index in range(len(current)):
        moved = has_moved(current[index], wanted[index])
        stale += abs(current[index] - wanted[index]) * norms[index] if moved else 0.0
        mass += wanted[index] * norms[index]
        n_moved += moved
        n_wanted += wanted[index] > 0
    return stale / (mass + 1e-300), min(n_moved, n_wanted)


@internal
def _new_hessian(problem: BinaryProblem) -> _Hessian:
    n_members, width, dtype = len(problem.members), problem.rows.shape[1], problem.rows.dtype
    gram, factor = np.zeros((width, width), dtype), np.empty((width, width), dtype)
    return _Hessian(gram, factor, np.ones(width), np.zeros(n_members), np.zeros(n_members))


@internal
def _refresh_if_due(
    hessian: _Hessian, problem: BinaryProblem, curvatures: np.ndarray, threshold: float, wasted: float
) -> tuple[float, float, bool, bool]:
    """Refactor the Hessian once its staleness has `wasted` as many passes over the rows as that takes.

    Returns the new sampling threshold and waste, whether the Hessian is unsampled but stale,
    and whether the L-BFGS history is no longer valid.
    """
    n_members, width = len(problem.members), problem.rows.shape[1]
    n_sampled = sample_size(n_members, width, _MAX_SAMPLED_PER_FEATURE)
    threshold = sample_weights(curvatures, problem.norms, problem.keys, n_sampled, threshold, hessian.wanted)
    staleness, n_updates = _staleness(hessian.current, hessian.wanted, problem.norms)
    refresh_passes = width * (n_updates + width) / (_PRODUCT_SPEEDUP * n_members)
    wasted += min(_WASTE_PER_STALENESS * staleness, _MAX_WASTE_PER_ITERATION)
    if wasted > refresh_passes:
        update_gram(hessian.gram, problem.rows, problem.members, hessian.current, hessian.wanted)
        factor_hessian(hessian.gram, hessian.ridge, hessian.factor)
        return threshold, 0.0, False, staleness > _RESET_STALENESS or threshold == 0
    return threshold, wasted, threshold == 0 and n_updates > 0 and wasted > 0, False


@internal
def _find_direction(
    gradient: np.ndarray,
    factor: np.ndarray,
    history: History,
    count: int,
    direction: np.ndarray,
    rounded: np.ndarray,
) -> None:
    """Write −H⁻¹·gradient, corrected by L-BFGS, to `direction`, and to `rounded` in the rows' float type."""
    widen_loops()
    width = len(gradient)
    for column in range(width):
        direction[column] = -gradient[column]
    alphas = first_loop(direction, history, count)
    for column in range(width):
        rounded[column] = direction[column]
    cholesky_solve(factor, rounded)
    for column in range(width):
        direction[column] = rounded[column]
    second_loop(direction, history, count, alphas)
    # The two must be equal, or the cached outputs would drift from the weights.
    for column in range(width):
        rounded[column] = direction[column]
        direction[column] = rounded[column]


@internal
def _update_history(
    history: History,
    count: int,
    step: float,
    direction: np.ndarray,
    previous: np.ndarray,
    gradient: np.ndarray,
) -> int:
    """Store the last step, using up `direction` and the `previous` gradient. Returns the new count."""
    for column in range(len(gradient)):
        direction[column] *= step
        previous[column] = gradient[column] - previous[column]
    inner = dot(direction, previous)
    return remember(history, count, direction, previous, inner) if inner > 0 else 0


@compiled
def solve_newton(
    loss: int, problem: BinaryProblem, weights: np.ndarray, outputs: np.ndarray, tol: float, max_iter: int
) -> tuple[float, bool, int]:
    """Improve `weights`, (width,), and keep `outputs`, the members' w·x, in step with them.

    Returns the objective, whether it converged, and the number of iterations.
    """
    widen_loops()
    rows, members = problem.rows, problem.members
    n_members, width = len(members), rows.shape[1]
    hessian, history = _new_hessian(problem), new_history(_MEMORY, width, np.float64)
    derivatives, curvatures = np.zeros(n_members), np.zeros(n_members)
    gradient, direction, rounded = np.zeros(width), np.zeros(width), np.zeros(width, rows.dtype)
    moves = np.zeros(n_members + 3, rows.dtype)  # x·direction, with the spare places of `multiply_rows`
    objectives, step, threshold, wasted = np.zeros(64), 0.0, 0.0, np.inf
    count: Any = np.int64(0)  # a bare 0 would compile every callee a second time

    value = _evaluate(loss, problem, outputs, moves, 0.0, derivatives, curvatures)[0]
    for iteration in range(max_iter + 1):
        objective = objectives[iteration % len(objectives)] = value + 0.5 * dot(weights, weights)
        previous, gradient = gradient, weights.copy()
        add_rows(rows, members, derivatives, gradient)
        # Half the squared gradient is the duality gap.
        if 0.5 * dot(gradient, gradient) <= tol * objective:
            return objective, True, iteration

        if iteration > 0:
            count = _update_history(history, count, step, direction, previous, gradient)
        threshold, wasted, unsampled_but_stale, reset = _refresh_if_due(
            hessian, problem, curvatures, threshold, wasted
        )
        if reset:
            count = 0
        _find_direction(gradient, hessian.factor, history, count, direction, rounded)

        slope = dot(gradient, direction)
        if not slope < 0:
            break
        if has_converged(objectives, iteration, slope, tol):
            if not (loss == SQUARED_HINGE and unsampled_but_stale):
                return objective, True, iteration
            # Rows that have left the margin but not the Hessian shorten the step, so refresh and look again.
            wasted = np.inf
        if iteration == max_iter:
            break

        multiply_rows(rows, members, rounded, moves)
        step, value = _search_line(
            loss, problem, weights, direction, slope, outputs, moves, derivatives, curvatures
        )
        add_scaled(outputs, step, moves)
        add_scaled(weights, step, direction)
    return objective, False, iteration
