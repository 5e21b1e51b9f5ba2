"""`auto`: every family of learners explores its own settings, on the first few splits."""

from collections.abc import Callable, Sequence

import numpy as np

from manyway.engine.problem import Problem
from manyway.model.learners.family import Family, rounded
from manyway.model.learners.registry import FAMILIES
from manyway.spec import Method
from manyway.training.search.race import CLEARLY, Entry, Race

# So many held-out rows measure an accuracy to about a point and a half.
ENOUGH_TO_STEER = 1000
MOST_FINALISTS = 4
_PROGRESS_PER_TRY = 0.07


class AutoExplorer:
    def __init__(self, race: Race, is_affordable: Callable[[Entry], bool]) -> None:
        self._race, self._is_affordable = race, is_affordable
        held_out = np.cumsum([len(split.held_out) for split in race.folds.splits])
        self._n_splits = min(int(np.searchsorted(held_out, ENOUGH_TO_STEER)) + 1, len(held_out))

    def finalists(self) -> list[Entry]:
        for family in FAMILIES:
            family.explore(self)
        for family in FAMILIES:
            family.refine(self)
        return self._race.contenders(self._affordable())[:MOST_FINALISTS]

    def problem(self, family: Family) -> Problem:
        return self._race.folds.get(0, family.view).problem

    def attempt(self, methods: Sequence[Method]) -> list[Method]:
        if new := [method for method in methods if not self._entries([method])]:
            self._race.enter(new, self._n_splits, _PROGRESS_PER_TRY)
        return [method for method in methods if self._entries([method])]

    def best(self, methods: Sequence[Method]) -> Method:
        return self._race.ranked(self._entries(methods))[0].recipe.method

    def trails(self, method: Method, leader: Method, standard_errors: float) -> bool:
        return self._race.trails(self._entries([method])[0], self._entries([leader])[0], standard_errors)

    def is_affordable(self, method: Method) -> bool:
        return self._is_affordable(self._entries([method])[0])

    def is_in_reach(self, method: Method) -> bool:
        leader = self._race.ranked(self._affordable())[0]
        return not self.trails(method, leader.recipe.method, 2 * CLEARLY)

    def climb(
        self,
        make: Callable[[float], Method],
        values: Sequence[float],
        step: float,
        limits: tuple[float, float],
    ) -> None:
        reached = self.attempt([make(value) for value in values])
        tried = [value for value in values if make(value) in reached]
        while tried:
            leader = self.best([make(value) for value in tried])
            best = next(value for value in tried if make(value) == leader)
            value = rounded(best * step if best == max(tried) else best / step)
            is_at_an_end = not min(tried) < best < max(tried)
            if not (is_at_an_end and limits[0] <= value <= limits[1] and self.attempt([make(value)])):
                return
            tried.append(value)

    def _entries(self, methods: Sequence[Method]) -> list[Entry]:
        return [entry for entry in self._race.entries if entry.recipe.method in methods]

    def _affordable(self) -> list[Entry]:
        return list(filter(self._is_affordable, self._race.entries))
