"""Lets the families of learners try settings in a race, each within a budget.

Budgets are in expected seconds, which depend on the data alone. So a slower machine makes the same choices.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from manyway.engine.problem import Problem
from manyway.model.learners.family import Family, rounded
from manyway.model.learners.registry import family_for
from manyway.spec import Method
from manyway.tables.schema.features import Features
from manyway.training.search.choice import weighed
from manyway.training.search.race import CLEARLY, Entry, Race

_PROGRESS_PER_TRY = 0.03
_PROMISING_SHARE, _PROMISING_GAIN = 0.001, 3e-4  # of the log loss, that a blend with the best must take off


class RaceExplorer:
    """An `Explorer` on the first `n_splits` of the race."""

    def __init__(self, race: Race, n_splits: int, seconds_per_family: float) -> None:
        self._race, self._n_splits, self._budget = race, n_splits, seconds_per_family
        self._spent: dict[Family, float] = defaultdict(float)
        # By the method as the family gave it, which may lack its defaults.
        self._entries = {_key(entry.recipe.method): entry for entry in race.entries}

    @property
    def features(self) -> Features:
        return self._race.folds.data.features

    def problem(self, family: Family) -> Problem:
        return self._race.folds.get(0, family.view).problem

    def attempt(self, methods: Sequence[Method], at_any_cost: bool = False) -> list[Method]:
        if new := [method for method in methods if _key(method) not in self._entries]:
            family = family_for(new[0])
            problem = self.problem(family)
            cost = self._n_splits * sum(
                family.expected_seconds(each, problem, len(problem.labels)) for each in new
            )
            if not self._race.entries:
                # Where even the first try is slow, the others may take some multiple of it.
                self._budget += 3 * cost
            if at_any_cost or not self._race.entries or self._spent[family] + cost <= self._budget:
                self._spent[family] += cost
                entered = self._race.enter(new, self._n_splits, _PROGRESS_PER_TRY)
                self._entries |= {
                    _key(method): entry for method, entry in zip(new, entered, strict=True) if entry
                }
        return [method for method in methods if _key(method) in self._entries]

    def best(self, methods: Sequence[Method]) -> Method:
        by_entry = {
            self._entries[_key(method)]: method for method in methods if _key(method) in self._entries
        }
        return by_entry[self._race.ranked(list(by_entry))[0]]

    def entry(self, method: Method) -> Entry:
        return self._entries[_key(method)]

    def is_near_best(self, method: Method) -> bool:
        race = self._race
        return _key(method) in self._entries and not race.trails(
            self.entry(method), race.ranked(race.entries)[0], CLEARLY
        )

    def is_in_reach(self, method: Method) -> bool:
        if self.is_near_best(method):
            return True
        race, entry = self._race, self.entry(method)
        leader = race.ranked(race.entries)[0]
        rows = np.arange(min(len(entry.scores), len(leader.scores)))
        return (
            weighed(
                race,
                [leader, entry],
                rows,
                lambda loss: np.full(2, _PROMISING_GAIN + _PROMISING_SHARE * loss),
            )[entry]
            > 0
        )

    def climb(
        self,
        make: Callable[[float], Method],
        values: Sequence[float],
        step: float,
        limits: tuple[float, float],
    ) -> float | None:
        reached = self.attempt([make(value) for value in values])
        tried = [value for value in values if make(value) in reached]
        while tried:
            leader = self.best([make(value) for value in tried])
            best = next(value for value in tried if make(value) == leader)
            value = rounded(best * step if best == max(tried) else best / step)
            is_at_an_end = not min(tried) < best < max(tried)
            if not (is_at_an_end and limits[0] <= value <= limits[1] and self.attempt([make(value)])):
                return best
            tried.append(value)
        return None


def _key(method: Method) -> str:
    return method.model_dump_json()
