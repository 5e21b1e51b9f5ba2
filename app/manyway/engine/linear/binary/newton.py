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
    rounded_hinge,
    squared_hinge,
)
from manyway.engine.linear.quasi_newton import add_scaled, dot, first_half, second_half, settled
from manyway.engine.native.blas import cholesky_solve
from manyway.engine.native.compiled import compiled, internal
from manyway.engine.native.rows import add_rows, multiply_rows
from manyway.engine.native.simd import widen_loops

_MEMORY = 12
# How many times faster a matrix product does its arithmetic than a pass over the rows.
_PRODUCT_SPEEDUP = 10


class BinaryProblem(NamedTuple):
    """The rows that one machine sees; all but `rows` has an entry per member."""

    rows: np.ndarray
    members: np.ndarray
    signs: np.ndarray
    costs: np.ndarray
    norms: np.ndarray
    keys: np.ndarray
    stiffness: float = 0.0  # of the rounded hinge


@internal
def _evaluate(
    loss: int,
    problem: BinaryProblem,
    outputs: np.ndarray,
    moves: np.ndarray,
    step: float,
    pulls: np.ndarray,
    curvatures: np.ndarray,
) -> tuple[float, float, float]:
    """The summed loss at outputs + step·moves, with its two derivatives in `step`."""
    widen_loops()
    signs, costs = problem.signs, problem.costs
    value = slope = bend = 0.0
    for index in range(len(signs)):
        move = np.float64(moves[index])
        margin = signs[index] * (outputs[index] + step * move)
        if loss == LOGISTIC:
            row_loss, pull, curvature = logistic(margin, costs[index])
        elif loss == HINGE:
            row_loss, pull, curvature = rounded_hinge(margin, costs[index], problem.stiffness)
        else:
            row_loss, pull, curvature = squared_hinge(margin, costs[index])
        pull *= signs[index]
        pulls[index], curvatures[index] = -pull, curvature
        value += row_loss
        slope -= pull * move
        bend += curvature * move * move
    return value, slope, bend


@internal
def _search_line(
    loss: int,
    problem: BinaryProblem,
    weights: np.ndarray,
    direction: np.ndarray,
    first_slope: float,
    outputs: np.ndarray,
    moves: np.ndarray,
    pulls: np.ndarray,
    curvatures: np.ndarray,
) -> tuple[float, float]:
    """A step near the minimum along the line, and the summed loss there, by Newton's method in a bracket."""
    along, length = dot(weights, direction), dot(direction, direction)
    low, high, step, value = 0.0, np.inf, 1.0, 0.0
    for attempt in range(40):
        value, slope, bend = _evaluate(loss, problem, outputs, moves, step, pulls, curvatures)
        slope += along + step * length
        if 0.05 * first_slope <= slope <= -0.02 * first_slope or attempt == 39:
            break
        low, high = (step, high) if slope < 0 else (low, step)
        step -= slope / (bend + length)
        if not low < step < high:
            step = 0.5 * (low + high)
    return step, value


@internal
def _staleness(held: np.ndarray, wanted: np.ndarray, norms: np.ndarray) -> tuple[float, int]:
    """The share of the Hessian that is out of date, and the rows it takes to mend it."""
    stale = mass = 0.0
    n_moved = n_wanted = 0
    for index in range(len(held)):
        moved = has_moved(held[index], wanted[index])
        stale += abs(held[index] - wanted[index]) * norms[index] if moved else 0.0
        mass += wanted[index] * norms[index]
        n_moved += moved
        n_wanted += wanted[index] > 0
    return stale / (mass + 1e-300), min(n_moved, n_wanted)


@compiled
def solve_newton(
    loss: int, problem: BinaryProblem, weights: np.ndarray, outputs: np.ndarray, tol: float, max_iter: int
) -> tuple[float, bool, int]:
    """Improve `weights`, and move the members' `outputs` along. Gives objective, convergence, iterations."""
    widen_loops()
    rows, members = problem.rows, problem.members
    n_rows, width = len(members), rows.shape[1]
    n_sampled = sample_size(n_rows, width, 60)
    pulls, curvatures = np.zeros(n_rows), np.zeros(n_rows)
    held, wanted, level = np.zeros(n_rows), np.zeros(n_rows), 0.0
    gram, factor = np.zeros((width, width), rows.dtype), np.empty((width, width), rows.dtype)
    steps, changes, inner = np.zeros((_MEMORY, width)), np.zeros((_MEMORY, width)), np.zeros(_MEMORY)
    gradient, direction, ridge = np.zeros(width), np.zeros(width), np.ones(width)
    rounded, moves = np.zeros(width, rows.dtype), np.zeros(n_rows + 3, rows.dtype)
    objectives, regret = np.zeros(64), np.inf
    count: Any = np.int64(0)  # a bare 0 would compile every callee a second time

    value = _evaluate(loss, problem, outputs, moves, 0.0, pulls, curvatures)[0]
    for iteration in range(max_iter + 1):
        objective = objectives[iteration % len(objectives)] = value + 0.5 * dot(weights, weights)
        previous, gradient = gradient, weights.copy()
        add_rows(rows, members, pulls, gradient)
        # Half the squared gradient is the duality gap.
        if 0.5 * dot(gradient, gradient) <= tol * objective:
            return objective, True, iteration
        if iteration > 0:
            slot = count % _MEMORY
            for column in range(width):
                changes[slot, column] = gradient[column] - previous[column]
            inner[slot] = dot(steps[slot], changes[slot])
            count = count + 1 if inner[slot] > 0 else 0

        level = sample_weights(curvatures, problem.norms, problem.keys, n_sampled, level, wanted)
        staleness, n_updates = _staleness(held, wanted, problem.norms)
        # In passes over the rows: a refresh is due once working with the stale Hessian has wasted as much.
        price = width * (n_updates + width) / (_PRODUCT_SPEEDUP * n_rows)
        regret += min(8.0 * staleness, 1.5)
        if regret > price:
            update_gram(gram, rows, members, held, wanted)
            factor_hessian(gram, ridge, factor)
            regret = 0.0
            if staleness > 0.15 or level == 0:
                count = 0

        for column in range(width):
            direction[column] = -gradient[column]
        shares = first_half(direction, steps, changes, inner, count)
        for column in range(width):
            rounded[column] = direction[column]
        cholesky_solve(factor, rounded)
        for column in range(width):
            direction[column] = rounded[column]
        second_half(direction, steps, changes, inner, count, shares)
        for column in range(width):
            rounded[column] = direction[column]
            direction[column] = rounded[column]

        slope = dot(gradient, direction)
        if not slope < 0:
            break
        if settled(objectives, iteration, slope, tol):
            # Rows that have left the margin but not the Hessian pin the weights, and hide what can be gained.
            if loss != SQUARED_HINGE or level > 0 or n_updates == 0 or regret == 0:
                return objective, True, iteration
            regret = np.inf
        if iteration == max_iter:
            break
        multiply_rows(rows, members, rounded, moves)
        step, value = _search_line(
            loss, problem, weights, direction, slope, outputs, moves, pulls, curvatures
        )
        add_scaled(outputs, step, moves)
        add_scaled(weights, step, direction)
        for column in range(width):
            steps[count % _MEMORY, column] = step * direction[column]
    return objective, False, iteration
