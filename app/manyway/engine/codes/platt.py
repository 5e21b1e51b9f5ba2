"""Platt scaling for many machines at once: P(+1) = 1 / (1 + exp(a·margin + b)).

Newton's method with backtracking on smoothed targets (Lin, Lin and Weng 2007).
"""

import numpy as np
from scipy.special import expit

_MAX_ITERATIONS = 100  # as in the paper


def fit_platt(margins: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(2, n_machines): a and b, from (n_rows, n_machines) margins and signs, where 0 leaves a row out."""
    rows, machines = np.nonzero(signs)
    values, positive, weights = (
        margins[rows, machines].astype(np.float64),
        signs[rows, machines] > 0,
        weights[rows],
    )

    def by_machine(terms: np.ndarray) -> np.ndarray:
        return np.bincount(machines, weights * terms, minlength=signs.shape[1])

    n_positive, n_negative = by_machine(positive), by_machine(~positive)
    targets = np.where(
        positive, ((n_positive + 1) / (n_positive + 2))[machines], 1 / (n_negative[machines] + 2)
    )

    def evaluate(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        exponents = parameters[0, machines] * values + parameters[1, machines]
        return exponents, by_machine(np.logaddexp(0, exponents) - (1 - targets) * exponents)

    parameters = np.stack([np.zeros(signs.shape[1]), np.log((n_negative + 1) / (n_positive + 1))])
    (exponents, losses), step_sizes = evaluate(parameters), np.ones(signs.shape[1])
    for _ in range(_MAX_ITERATIONS):
        probabilities = expit(-exponents)
        residuals, curvatures = targets - probabilities, probabilities * (1 - probabilities)
        gradient_a, gradient_b = by_machine(residuals * values), by_machine(residuals)
        # The 2 × 2 Hessian of each machine, with its diagonal raised to keep it invertible.
        aa, ab, bb = (
            by_machine(curvatures * values**2),
            by_machine(curvatures * values),
            by_machine(curvatures),
        )
        aa, bb = aa * (1 + 1e-9) + 1e-20, bb * (1 + 1e-9) + 1e-20
        steps = np.stack([ab * gradient_b - bb * gradient_a, ab * gradient_a - aa * gradient_b]) / (
            aa * bb - ab * ab
        )
        if (-(steps[0] * gradient_a + steps[1] * gradient_b) <= 1e-12 * (1 + losses)).all():
            break
        new_exponents, new_losses = evaluate(parameters + step_sizes * steps)
        better = new_losses <= losses
        parameters = parameters + better * step_sizes * steps
        exponents, losses = np.where(better[machines], new_exponents, exponents), np.fmin(losses, new_losses)
        step_sizes = np.where(better, 1.0, step_sizes / 2)
    return parameters
