"""The minimax objective F(u, W₁, W₂) = ρ·f₁ − f₂ + (λ₀/2)‖u‖², and Φ(u), which is F at the best heads.

u holds the filter's parameters. Head 1 predicts the target from the whitened outputs, and head 2 the private
label; each f is a mean softmax loss plus λ‖W‖².
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import optimize

from manyway.engine.linear.machines import LinearMachines
from manyway.engine.linear.softmax.fit import fit_softmax
from manyway.engine.linear.softmax.objective import SoftmaxObjective
from manyway.engine.privacy.maps import Traced, as_head_inputs, through_layers, whitened
from manyway.engine.problem import Control, Problem

# λ₀ and λ above. These and the heads' limits are empirical.
FILTER_L2, HEAD_L2 = 1e-6, 1e-5
_HEAD_CONTROL = Control(tol=1e-6, max_iter=200)
_LINEARISED_ITERATIONS = 30

Heads = list[np.ndarray]  # each (n_classes, width)


@dataclass(frozen=True)
class Game:
    target: Problem  # with dense rows
    private: Problem  # of the same rows
    widths: tuple[int, ...]  # of the filter's input and layers
    rho: float
    fourier_features: LinearMachines | None = None  # these make the adversary nonlinear


def mean_loss(problem: Problem, inputs: np.ndarray) -> SoftmaxObjective:
    shares, ridge = problem.weights / problem.weights.sum(), np.full(inputs.shape[1], 2 * HEAD_L2)
    return SoftmaxObjective(inputs, problem.labels, shares, problem.n_classes, ridge, threads=1)


class Position:
    """The minimax objective and its gradients at one value of the filter's `parameters`, (n_parameters,)."""

    def __init__(self, game: Game, parameters: np.ndarray) -> None:
        self.game, self.parameters = game, parameters
        outputs, self.whitening = whitened(through_layers(game.target.features, parameters, game.widths))
        self._inputs: list[Traced] = [
            as_head_inputs(outputs, None),
            as_head_inputs(outputs, game.fourier_features),
        ]
        self._problems, self._signs = (game.target, game.private), (game.rho, -1.0)

    def best_heads(self, starts: Heads | None = None) -> Heads:
        heads = []
        for side, (problem, inputs) in enumerate(zip(self._problems, self._inputs, strict=True)):
            start = starts and LinearMachines(starts[side].T, np.zeros(problem.n_classes))
            C = 1 / (2 * HEAD_L2 * problem.weights.sum())
            fit = fit_softmax(replace(problem, features=inputs.value), C, False, _HEAD_CONTROL, start or None)
            assert isinstance(fit.machines, LinearMachines)
            heads.append(np.ascontiguousarray(fit.machines.weights.T))
        return heads

    def value(self, heads: Heads) -> float:
        losses = (loss(head)[0] for loss, head in zip(self._losses, heads, strict=True))
        return float(np.dot(self._signs, list(losses)) + FILTER_L2 / 2 * self.parameters @ self.parameters)

    def gradient(self, heads: Heads) -> np.ndarray:
        """Of F in u. At the best heads it is that of Φ too."""
        sides = zip(self._signs, self._inputs, self._losses, heads, strict=True)
        return sum(
            (sign * inputs.vjp(loss.input_gradient(head)) for sign, inputs, loss, head in sides),
            FILTER_L2 * self.parameters,
        )

    def heads_for_step(self, direction: np.ndarray, starts: Heads) -> Heads:
        """Each head at its best for the loss linearised along `direction`."""
        sides = zip(self._losses, self._inputs, starts, strict=True)
        return [_fit_linearised(loss, inputs.jvp(direction), start) for loss, inputs, start in sides]

    @cached_property
    def _losses(self) -> list[SoftmaxObjective]:
        return [
            mean_loss(*side)
            for side in zip(self._problems, (each.value for each in self._inputs), strict=True)
        ]


def _fit_linearised(loss: SoftmaxObjective, moves: np.ndarray, start: np.ndarray) -> np.ndarray:
    """By SciPy's L-BFGS: the linearised loss need not be convex, which the engine's own assumes."""

    def flat(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss.linearised(weights.reshape(start.shape), moves)
        return value, gradient.ravel()

    options = {"maxiter": _LINEARISED_ITERATIONS}
    return optimize.minimize(flat, start.ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(
        start.shape
    )
