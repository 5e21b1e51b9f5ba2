"""L-BFGS (Liu and Nocedal 1989): the history, the two-loop recursion and the stopping rule.

Both smooth solvers use these, with their preconditioner applied between the two loops. Only the outer loop is
each solver's own: `lbfgs.minimise` calls a threaded objective from Python, whereas `solve_newton` is compiled
whole and searches its line on cached margins.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from manyway.engine.native.compiled import compiled, inlined

# Empirical: a predicted decrease below this share of the tolerance ends a fit whatever the last iterations
# gained. The second holds at the first iteration, when there are none to go by.
_NEGLIGIBLE, _NEGLIGIBLE_AT_START = 1e-3, 1e-4


class History(NamedTuple):
    """Ring buffers of correction pairs. The solver keeps `count`, the number written since its last reset."""

    steps: np.ndarray  # (memory, n_weights): s, the change in the weights
    gradient_changes: np.ndarray  # (memory, n_weights): y
    inner: np.ndarray  # (memory,): s·y


@register_jitable
def new_history(memory: int, n_weights: int, dtype: Any) -> History:
    return History(
        np.empty((memory, n_weights), dtype), np.empty((memory, n_weights), dtype), np.empty(memory)
    )


@inlined
def dot(first: np.ndarray, second: np.ndarray) -> float:
    result = 0.0
    for index in range(len(first)):
        result += np.float64(first[index]) * second[index]
    return result


@inlined
def add_scaled(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for index in range(len(target)):
        target[index] += factor * source[index]


@compiled
def remember(
    history: History, count: int, step: np.ndarray, gradient_change: np.ndarray, inner: float
) -> int:
    """Store a correction pair, whose product `inner` must be positive. Returns the new count."""
    slot = count % len(history.inner)
    stored_step, stored_change = history.steps[slot], history.gradient_changes[slot]
    for index in range(len(step)):
        stored_step[index], stored_change[index] = step[index], gradient_change[index]
    history.inner[slot] = inner
    return count + 1


@compiled
def first_loop(direction: np.ndarray, history: History, count: int) -> np.ndarray:
    """Newest pair to oldest, in place on `direction`. Returns α, (memory,), for `second_loop`."""
    steps, changes, inner = history
    memory = len(inner)
    alphas = np.zeros(memory)
    for age in range(count - 1, max(count - memory, 0) - 1, -1):
        slot = age % memory
        alphas[slot] = dot(steps[slot], direction) / inner[slot]
        add_scaled(direction, -alphas[slot], changes[slot])
    return alphas


@compiled
def second_loop(direction: np.ndarray, history: History, count: int, alphas: np.ndarray) -> None:
    """Oldest pair to newest, in place."""
    steps, changes, inner = history
    memory = len(inner)
    for age in range(max(count - memory, 0), count):
        slot = age % memory
        add_scaled(direction, alphas[slot] - dot(changes[slot], direction) / inner[slot], steps[slot])


@compiled
def has_converged(objectives: np.ndarray, iteration: int, slope: float, tol: float) -> bool:
    """Whether about `tol` of the objective, at most, is left to gain; `objectives` is a ring buffer.

    The decrease predicted for the next step, −slope / 2, is too low under a poor preconditioner. So the last
    eighth of the iterations must have gained little too: at a linear rate, that exceeds all that remains.
    """
    now = objectives[iteration % len(objectives)]
    allowed, predicted = tol * now, -0.5 * slope
    window = min(1 + iteration // 8, len(objectives) - 1)
    if iteration < window or predicted > allowed:
        return predicted <= _NEGLIGIBLE_AT_START * allowed
    gained = objectives[(iteration - window) % len(objectives)] - now
    return gained <= allowed or predicted <= _NEGLIGIBLE * allowed
