"""Preconditioned L-BFGS for a smooth convex objective whose every evaluation is a pass over the data."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from manyway.engine.linear.quasi_newton import first_loop, has_converged, new_history, remember, second_loop
from manyway.engine.problem import share_done

_MEMORY = 10  # correction pairs, as in SciPy's L-BFGS-B
# The preconditioner is refreshed at iterations 3, 7, 17, …, since the Hessian changes ever less. Empirical.
_FIRST_REFRESH, _REFRESH_GROWTH = 3, 2.5
# The Wolfe conditions. c₁ is the usual value (Nocedal and Wright 2006, §3.1); c₂ is empirical.
_SUFFICIENT_DECREASE, _CURVATURE_CONDITION = 1e-4, 0.7


class Preconditioner(Protocol):
    curvatures: np.ndarray  # (n_classes or 1, n_rows), filled by the objective before a refresh

    def refresh(self) -> None: ...

    def solve(self, direction: np.ndarray) -> None: ...


# Takes the weights and, when they are wanted, a place for the curvatures; gives the value and gradient.
Objective = Callable[[np.ndarray, np.ndarray | None], tuple[float, np.ndarray]]


class _InverseHessian:
    """The preconditioner, scaled, and corrected by the latest steps."""

    def __init__(self, size: int, dtype: np.dtype, preconditioner: Preconditioner) -> None:
        self._history = new_history(_MEMORY, size, dtype)
        self._preconditioner = preconditioner
        self.count = 0
        self._scale = 1.0

    def remember(self, step: np.ndarray, change: np.ndarray) -> None:
        inner = np.vdot(step, change)
        if inner > 0:
            self.count = remember(self._history, self.count, step.ravel(), change.ravel(), float(inner))
            # The scale s·y / y·P⁻¹y costs a solve and soon stops changing, so it is updated seldom.
            if self.count <= 2 or self.count % 4 == 0:
                solved = change.copy()
                self._preconditioner.solve(solved)
                self._scale = inner / np.vdot(solved, change)

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        direction = -gradient
        alphas = first_loop(direction.ravel(), self._history, self.count)
        self._preconditioner.solve(direction)
        direction *= self._scale
        second_loop(direction.ravel(), self._history, self.count, alphas)
        return direction


def minimise(
    objective: Objective,
    preconditioner: Preconditioner,
    weights: np.ndarray,
    tol: float,
    max_iter: int,
    progress: Callable[[float], None],
) -> tuple[np.ndarray, float, bool]:
    """The weights, the objective there, and whether it converged."""
    inverse_hessian = _InverseHessian(weights.size, preconditioner.curvatures.dtype, preconditioner)
    values, next_refresh = np.zeros(256), _FIRST_REFRESH
    value, gradient = objective(weights, preconditioner.curvatures)
    preconditioner.refresh()
    for iteration in range(max_iter + 1):
        values[iteration % len(values)] = value
        direction = inverse_hessian.direction(gradient)
        slope = float(np.vdot(gradient, direction))
        if has_converged(values, iteration, slope, tol):
            return weights, value, True
        if iteration == max_iter:
            break
        progress(share_done(-slope / value, tol))
        refreshing = iteration + 1 == next_refresh
        found = _search_line(
            objective, weights, direction, value, slope, preconditioner.curvatures if refreshing else None
        )
        if found is None:
            break
        move, value, new_gradient = found
        if refreshing:
            preconditioner.refresh()
            next_refresh, inverse_hessian.count = int(next_refresh * _REFRESH_GROWTH), 0
        inverse_hessian.remember(move, new_gradient - gradient)
        weights, gradient = weights + move, new_gradient
    return weights, value, False


def _search_line(
    objective: Objective,
    weights: np.ndarray,
    direction: np.ndarray,
    value: float,
    slope: float,
    curvatures: np.ndarray | None,
) -> tuple[np.ndarray, float, np.ndarray] | None:
    """A move that meets Wolfe's conditions, with the value and gradient there. The first try usually does."""
    step, low, high = 1.0, 0.0, np.inf
    for _ in range(30):
        move = step * direction
        new_value, new_gradient = objective(weights + move, curvatures)
        new_slope = float(np.vdot(new_gradient, direction))
        # A negative slope proves descent even where rounding hides it in the values.
        if not (new_slope < 0 or new_value <= value + _SUFFICIENT_DECREASE * step * slope):
            high = step
            # The minimum of the interpolating parabola, kept well inside the bracket.
            vertex = -0.5 * slope * step * step / (new_value - value - slope * step)
            step = max(low + 0.1 * (high - low), min(low + 0.7 * (high - low), vertex))
        elif new_slope < _CURVATURE_CONDITION * slope and high == np.inf:
            low, step = step, 3 * step
        else:
            return move, new_value, new_gradient
    return None
