"""The parts of L-BFGS (Liu and Nocedal 1989) that the smooth solvers share.

`steps` and `changes` are rings of past moves of the weights and of the gradient; `inner` holds their
products and `count` says how many were ever written. A preconditioner is applied between the two halves.
"""

import numpy as np

from manyway.engine.native.compiled import compiled, inlined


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
def first_half(
    direction: np.ndarray, steps: np.ndarray, changes: np.ndarray, inner: np.ndarray, count: int
) -> np.ndarray:
    memory = len(inner)
    shares = np.zeros(memory)
    for age in range(count - 1, max(count - memory, 0) - 1, -1):
        slot = age % memory
        shares[slot] = dot(steps[slot], direction) / inner[slot]
        add_scaled(direction, -shares[slot], changes[slot])
    return shares


@compiled
def second_half(
    direction: np.ndarray,
    steps: np.ndarray,
    changes: np.ndarray,
    inner: np.ndarray,
    count: int,
    shares: np.ndarray,
) -> None:
    memory = len(inner)
    for age in range(max(count - memory, 0), count):
        slot = age % memory
        add_scaled(direction, shares[slot] - dot(changes[slot], direction) / inner[slot], steps[slot])


@compiled
def settled(objectives: np.ndarray, iteration: int, slope: float, tol: float) -> bool:
    """Whether about `tol` of the objective, at most, is left to gain; `objectives` is a ring.

    The next step's promise alone is too hopeful under a poor preconditioner. So the last eighth of the run
    must have gained little too: at a linear rate, that exceeds all that remains.
    """
    now = objectives[iteration % len(objectives)]
    allowed, promised = tol * now, -0.5 * slope
    window = min(1 + iteration // 8, len(objectives) - 1)
    if iteration < window or promised > allowed:
        return promised <= 1e-4 * allowed
    gained = objectives[(iteration - window) % len(objectives)] - now
    return gained <= allowed or promised <= 1e-3 * allowed
