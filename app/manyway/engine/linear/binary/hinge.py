"""One plain-hinge machine on dense rows, by the augmented Lagrangian method (Yan and Li 2020).

Each round gives Newton's method a hinge with a rounded corner, shifted for every row by its dual variable.
The rounds close the duality gap long before the corner is sharp enough to trouble Newton's method.
"""

from typing import Any

import numpy as np

from manyway.engine.linear.binary.newton import BinaryProblem, solve_newton
from manyway.engine.linear.losses import HINGE, rounded_hinge
from manyway.engine.linear.quasi_newton import add_scaled, dot
from manyway.engine.native.compiled import compiled

_STIFFEST = 1e4


@compiled
def solve_hinge(problem: BinaryProblem, weights: np.ndarray, tol: float, max_iter: int) -> tuple[float, bool]:
    """Improve `weights`, which start at zero. Returns the objective and whether it converged."""
    signs, costs = problem.signs, problem.costs
    loss: Any = np.int64(HINGE)  # a bare constant would compile the solver a second time
    shifted, shifts = np.zeros(len(signs)), np.zeros(len(signs))
    stiffness, inner_tol = 0.5, max(tol, 1e-2)
    while True:
        rounded = BinaryProblem(
            problem.rows, problem.members, signs, costs, problem.norms, problem.keys, stiffness
        )
        _, solved, iterations = solve_newton(loss, rounded, weights, shifted, inner_tol, max_iter)
        max_iter -= max(iterations, 1)
        objective, gap = 0.5 * dot(weights, weights), 0.0
        next_stiffness = min(3 * stiffness, _STIFFEST)
        for row in range(len(signs)):
            alpha = rounded_hinge(signs[row] * shifted[row], costs[row], stiffness)[1]
            shortfall = 1.0 - signs[row] * shifted[row] - shifts[row]
            row_loss = costs[row] * (shortfall if shortfall > 0 else 0.0)
            objective += row_loss
            gap += row_loss - alpha * shortfall
            shift = alpha / (costs[row] * next_stiffness)
            shifted[row] += signs[row] * (shifts[row] - shift)
            shifts[row] = shift
        converged = solved and gap <= 3 * tol * objective and inner_tol <= tol
        if converged or max_iter <= 0:
            # Rounding leaves rows a hair inside the margin, which a large C would make count.
            add_scaled(weights, 30.0 * np.finfo(problem.rows.dtype).eps, weights)
            return objective, converged
        stiffness, inner_tol = next_stiffness, min(inner_tol, max(0.03 * gap / objective, 0.1 * tol))
