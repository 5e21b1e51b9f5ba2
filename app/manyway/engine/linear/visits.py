"""The order in which a dual solver visits its rows."""

from typing import Any

import numpy as np

from manyway.engine.native.compiled import draw_below, inlined

# Empirical: the visits per pass that a row gets on average with no gap, and the cap on its relative gap.
_LEAST_SHARE, _MOST_REPEATS = 0.25, 100.0


@inlined
def plan_visits(active: np.ndarray, gaps: np.ndarray, random: Any, visits: np.ndarray) -> tuple[Any, int]:
    """Shuffle the `active` rows into `visits`, which has room for each twice. Returns their number too.

    Near the end a few rows hold most of the duality gap, so a row recurs in proportion to its share.
    """
    total = 0.0
    for row in active:
        total += max(gaps[row], 0.0)
    count = 0
    for row in active:
        share = min(max(gaps[row], 0.0) * len(active) / total, _MOST_REPEATS) if total > 1e-200 else 1.0
        random, dither = draw_below(random, 1024)
        for _ in range(int(_LEAST_SHARE + (1 - _LEAST_SHARE) * share + dither / 1024)):
            random, place = draw_below(random, count + 1)
            visits[count], visits[place] = visits[place], row
            count += 1
    return random, count
