"""What a race can end in: one entry, or a blend of several. A chooser picks it from some held-out rows."""

from collections.abc import Callable, Sequence

import numpy as np

from manyway.spec import Blend, Method
from manyway.training.search.race import Entry, Race
from manyway.training.search.weights import Prices, fit_weights

Choice = dict[Entry, float]  # the members, with their weights
# Takes entries and the held-out rows to go by, which all of them have scored.
Chooser = Callable[[Sequence[Entry], np.ndarray], Choice]


def weighed(race: Race, entries: Sequence[Entry], rows: np.ndarray, prices: Prices | None = None) -> Choice:
    """Even one entry gets a weight, which puts its scores on the scale of log-odds."""
    weights = fit_weights([entry.scores[rows] for entry in entries], race.rows.take(rows), prices)
    # To three digits, so that the spec's weights are the model's.
    return {entry: float(f"{weight:.3g}") for entry, weight in zip(entries, weights, strict=True)}


def best_of(race: Race) -> Chooser:
    return lambda entries, rows: weighed(race, race.ranked(entries, rows)[:1], rows)


def blended_scores(choice: Choice, rows: np.ndarray | slice) -> np.ndarray:
    return np.sum([weight * entry.scores[rows] for entry, weight in choice.items()], axis=0)


def strategy_of(choice: Choice, is_blend: bool) -> Method | Blend:
    methods = [entry.recipe.method for entry in choice]
    return Blend(members=methods, weights=list(choice.values())) if is_blend else methods[0]
