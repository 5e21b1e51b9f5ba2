"""Two ways to lower Φ. Each yields the position after every round, until it can go no further."""

import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
from scipy import optimize

from manyway.engine.privacy.game import Heads, Position

_STATIONARY = 1e-6
_MOST_BUNDLE_STEPS, _MOST_HALVINGS = 10, 30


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
    """Kiwiel 1987: a direction that descends against the heads' best replies, then a step that lowers Φ."""
    heads = position.best_heads()
    while True:
        value = position.value(heads)
        direction, promised = _bundle_direction(position, heads, value)
        if promised >= -_STATIONARY:
            return
        for step in 0.5 ** np.arange(_MOST_HALVINGS):
            moved = Position(position.game, position.parameters + step * direction)
            moved_heads = moved.best_heads(heads)
            if moved.value(moved_heads) - value <= 1e-4 * step * promised:
                break
        else:
            return
        position, heads = moved, moved_heads
        yield position


def _bundle_direction(position: Position, heads: Heads, value: float) -> tuple[np.ndarray, float]:
    """The direction, and the change of Φ that it promises."""
    slope, level = position.gradient(heads), value
    for _ in range(_MOST_BUNDLE_STEPS):
        promised = -(slope @ slope + value - level)
        if promised >= -_STATIONARY:
            break
        replies = position.heads_for_step(-slope, heads)
        reply_value, reply_slope = position.value(replies), position.gradient(replies)
        difference = reply_slope - slope
        if reply_value - slope @ reply_slope - value <= 2e-4 * promised or not difference.any():
            break
        share = np.clip((reply_value - level - difference @ slope) / (difference @ difference), 0, 1)
        if share == 0:
            break
        slope, level = slope + share * difference, level + share * (reply_value - level)
    return -slope, -(slope @ slope + value - level)


OPTIMISERS: dict[str, Callable[[Position], Iterator[Position]]] = {
    "alternating": alternating,
    "kiwiel": kiwiel,
}
