"""What `auto` tries: a linear and a kernel method, each setting moved for as long as the score rises."""

from collections.abc import Callable, Sequence

import numpy as np

from manyway.engine.kernel.svm import default_gamma
from manyway.spec import KernelSvm, LinearSvm, Method, OneVsOne, OneVsRest, Softmax
from manyway.training.fitting.recipes import uses_kernel
from manyway.training.search.race import CLEARLY, Entry, Race

# Held-out rows that are enough to steer by.
ENOUGH_TO_STEER = 1000
MOST_CLASSES_IN_PAIRS = 150
# Wide sparse rows are nearly separable by planes, so a kernel is tried only while it costs little.
WIDE, MOST_WIDE_ROWS_FOR_KERNEL = 2048, 2500
MOST_FINALISTS = 4
_SHARE_PER_TRY = 0.07


class Explorer:
    def __init__(self, race: Race) -> None:
        self._race = race
        held_out = np.cumsum([len(split.held_out) for split in race.bench.splits])
        self._n_splits = min(int(np.searchsorted(held_out, ENOUGH_TO_STEER)) + 1, len(held_out))

    def finalists(self, kernel_is_affordable: Callable[[Entry], bool]) -> list[Entry]:
        race, problem = self._race, self._race.bench.prepared(0).problem
        n_rows, n_features = problem.features.shape
        is_wide = not isinstance(problem.features, np.ndarray) and n_features > WIDE
        in_pairs = problem.n_classes <= MOST_CLASSES_IN_PAIRS
        make_linear, factor = (_one_vs_rest, 3.0) if is_wide else (_softmax, 10.0)
        linear = self._try(make_linear, [1.0, 1 / factor])
        if in_pairs and (not is_wide or n_rows <= MOST_WIDE_ROWS_FOR_KERNEL):
            self._explore_kernels(_rounded(default_gamma(problem)), kernel_is_affordable)

        def allowed() -> list[Entry]:
            return [
                each
                for each in race.entries
                if not uses_kernel(each.recipe.method) or kernel_is_affordable(each)
            ]

        if self._is_near(linear, allowed(), 2 * CLEARLY):
            self._climb(make_linear, linear, factor, 1e-4, 1e3)
            if in_pairs and problem.n_classes > 2 and not is_wide:
                self._climb(_one_vs_one, self._try(_one_vs_one, [1.0, 0.1]), 10.0, 1e-4, 1e2)
        return race.contenders(allowed())[:MOST_FINALISTS]

    def _explore_kernels(self, usual_gamma: float, is_affordable: Callable[[Entry], bool]) -> None:
        costs, by_gamma = [10.0, 1.0], {}

        def try_gamma(gamma: float) -> dict[float, Entry]:
            tried = self._try(lambda C: _kernel(gamma, C), costs)
            if tried:
                by_gamma[gamma] = self._best(tried)
            return tried

        usual = try_gamma(usual_gamma)
        if not usual or not any(map(is_affordable, usual.values())):
            return
        for factor in (2.0, 0.5):
            gamma, misses = usual_gamma, 0
            # One miss can be noise; a second, or a clear one, ends the walk.
            while (
                misses < 2
                and 1 / 64 < gamma / usual_gamma < 256
                and try_gamma(gamma := _rounded(gamma * factor))
            ):
                leader = self._best(by_gamma)
                misses = (
                    0
                    if leader is by_gamma[gamma]
                    else misses + 1 + self._race.trails(by_gamma[gamma], leader, 1.0)
                )
        gamma = next(gamma for gamma, entry in by_gamma.items() if entry is self._best(by_gamma))
        tried = {
            C: entry
            for C in costs
            for entry in self._race.entries
            if entry.recipe.method == _kernel(gamma, C)
        }
        self._climb(lambda C: _kernel(gamma, C), tried, 10.0, 0.1, 1e3)

    def _climb(
        self,
        make: Callable[[float], Method],
        tried: dict[float, Entry],
        factor: float,
        low: float,
        high: float,
    ) -> None:
        """Extend the values of C on the side where the best stands at the end."""
        while tried:
            best = next(C for C, entry in tried.items() if entry is self._best(tried))
            C = _rounded(best * factor if best == max(tried) else best / factor)
            if min(tried) < best < max(tried) or not low <= C <= high or not (new := self._try(make, [C])):
                return
            tried |= new

    def _try(self, make: Callable[[float], Method], costs: Sequence[float]) -> dict[float, Entry]:
        methods = {_rounded(C): make(_rounded(C)) for C in costs}
        entries = self._race.enter(methods.values(), self._n_splits, _SHARE_PER_TRY)
        return {
            C: entry for C, method in methods.items() for entry in entries if entry.recipe.method == method
        }

    def _best(self, tried: dict[float, Entry]) -> Entry:
        return self._race.ranked(list(tried.values()))[0]

    def _is_near(self, tried: dict[float, Entry], rivals: list[Entry], errors: float) -> bool:
        return not self._race.trails(self._best(tried), self._race.ranked(rivals)[0], errors)


def _rounded(setting: float) -> float:
    return float(f"{setting:.2g}")


def _softmax(C: float) -> Method:
    return Softmax(C=C)


def _one_vs_rest(C: float) -> Method:
    return OneVsRest(learner=LinearSvm(C=C))


def _one_vs_one(C: float) -> Method:
    return OneVsOne(learner=LinearSvm(C=C))


def _kernel(gamma: float, C: float) -> Method:
    return OneVsOne(learner=KernelSvm(gamma=float(np.clip(gamma, 1e-30, 1e30)), C=C))
