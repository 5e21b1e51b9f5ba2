"""One plain-hinge machine on dense rows, by the augmented Lagrangian method (Yan and Li 2020).

Each round gives Newton's method a hinge with a smoothed corner, shifted for every row by its dual variable.
The rounds close the duality gap long before the corner is sharp enough to trouble Newton's method.
"""

from typing import Any

import numpy as np

from manyway.engine.linear.binary.newton import BinaryProblem, solve_newton
from manyway.engine.linear.losses import HINGE, smoothed_hinge
from manyway.engine.linear.quasi_newton import add_scaled, dot
from manyway.engine.native.compiled import compiled

# Empirical, as are the inner tolerances. Sharpness is the method's penalty parameter, per unit of cost.
_FIRST_SHARPNESS, _SHARPNESS_GROWTH, _MAX_SHARPNESS = 0.5, 3, 1e4
# The duality gap overstates the distance to the optimum, so it may be this many times `tol`.
_GAP_SLACK = 3


@compiled
def solve_hinge(problem: BinaryProblem, weights: np.ndarray, tol: float, max_iter: int) -> tuple[float, bool]:
    """Improve `weights`, (width,), which start at zero. Returns the objective and whether it converged."""
    signs, costs = problem.signs, problem.costs
    loss: Any = np.int64(HINGE)  # a bare constant would compile the solver a second time
    shifted, shifts = np.zeros(len(signs)), np.zeros(len(signs))
    sharpness, inner_tol = _FIRST_SHARPNESS, max(tol, 1e-2)
    while True:
        smoothed = BinaryProblem(
            problem.rows, problem.members, signs, costs, problem.norms, problem.keys, sharpness
        )
        _, solved, iterations = solve_newton(loss, smoothed, weights, shifted, inner_tol, max_iter)
        max_iter -= max(iterations, 1)
        objective, gap = 0.5 * dot(weights, weights), 0.0
        next_sharpness = min(_SHARPNESS_GROWTH * sharpness, _MAX_SHARPNESS)
        for row in range(len(signs)):
            alpha = smoothed_hinge(signs[row] * shifted[row], costs[row], sharpness)[1]
            shortfall = 1.0 - signs[row] * shifted[row] - shifts[row]
            row_loss = costs[row] * (shortfall if shortfall > 0 else 0.0)
            objective += row_loss
            gap += row_loss - alpha * shortfall
            shift = alpha / (costs[row] * next_sharpness)
            shifted[row] += signs[row] * (shifts[row] - shift)
            shifts[row] = shift
        converged = solved and gap <= _GAP_SLACK * tol * objective and inner_tol <= tol
        if converged or max_iter <= 0:
            # Rounding leaves rows a hair inside the margin, which a large C would make count.
            add_scaled(weights, 30.0 * np.finfo(problem.rows.dtype).eps, weights)
            return objective, converged
        sharpness, inner_tol = next_sharpness, min(inner_tol, max(0.03 * gap / objective, 0.1 * tol))
