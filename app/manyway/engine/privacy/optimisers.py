"""Two ways to lower Φ. Each yields the position after every round, until it can go no further."""

import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
from scipy import optimize

from manyway.engine.privacy.game import Heads, Position

# Empirical: the predicted decrease at which to stop, and the limits on one round's work.
_STATIONARY = 1e-6
_MOST_BUNDLE_STEPS, _MOST_HALVINGS = 10, 30
# Armijo's constant has its usual value; the direction search asks for twice as much.
_SUFFICIENT_DECREASE = 1e-4


def alternating(position: Position) -> Iterator[Position]:
    """Refit the heads, then search along the gradient with the heads frozen.

    Φ need not fall, so what it yields is the best position so far.
    """
    heads = position.best_heads()
    best, lowest = position, position.value(heads)
    while moved := _search_frozen(position, heads):
        position, heads = moved, moved.best_heads(heads)
        if (value := position.value(heads)) < lowest:
            best, lowest = position, value
        yield best


def _search_frozen(position: Position, heads: Heads) -> Position | None:
    gradient = position.gradient(heads)
    at = lru_cache(2)(lambda step: Position(position.game, position.parameters - step * gradient))
    with warnings.catch_warnings(action="ignore"):  # A failed search warns, and gives None.
        step = optimize.line_search(
            lambda step: at(step[0]).value(heads),
            lambda step: np.array([-at(step[0]).gradient(heads) @ gradient]),
            np.zeros(1),
            np.ones(1),
            np.array([-gradient @ gradient]),
            position.value(heads),
            maxiter=20,
        )[0]
    return None if step is None else at(step)


def kiwiel(position: Position) -> Iterator[Position]:
    """Kiwiel 1987: a direction that descends against the heads' best responses, then an Armijo step on Φ."""
    heads = position.best_heads()
    while True:
        value = position.value(heads)
        direction, predicted = _bundle_direction(position, heads, value)
        if predicted >= -_STATIONARY:
            return
        for step in 0.5 ** np.arange(_MOST_HALVINGS):
            moved = Position(position.game, position.parameters + step * direction)
            moved_heads = moved.best_heads(heads)
            if moved.value(moved_heads) - value <= _SUFFICIENT_DECREASE * step * predicted:
                break
        else:
            return
        position, heads = moved, moved_heads
        yield position


def _bundle_direction(position: Position, heads: Heads, value: float) -> tuple[np.ndarray, float]:
    """The direction, and the change of Φ that it predicts."""
    gradient, level = position.gradient(heads), value
    for _ in range(_MOST_BUNDLE_STEPS):
        predicted = -(gradient @ gradient + value - level)
        if predicted >= -_STATIONARY:
            break
        responses = position.heads_for_step(-gradient, heads)
        response_value, response_gradient = position.value(responses), position.gradient(responses)
        difference = response_gradient - gradient
        if (
            response_value - gradient @ response_gradient - value <= 2 * _SUFFICIENT_DECREASE * predicted
            or not difference.any()
        ):
            break
        share = np.clip((response_value - level - difference @ gradient) / (difference @ difference), 0, 1)
        if share == 0:
            break
        gradient, level = gradient + share * difference, level + share * (response_value - level)
    return -gradient, -(gradient @ gradient + value - level)


OPTIMISERS: dict[str, Callable[[Position], Iterator[Position]]] = {
    "alternating": alternating,
    "kiwiel": kiwiel,
}
