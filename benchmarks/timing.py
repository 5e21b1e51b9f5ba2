"""One way to time everyone."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any

THREADS = 2
BATCH_ROWS, SINGLE_ROWS = 10_000, 200


class AtLeast(float):
    """A lower bound, from work that was stopped unfinished."""


def best_time(work: Callable[[], Any], patience: float = 1.5) -> tuple[float, Any]:
    """The shortest of up to five runs, and the last result. No run starts after `patience` seconds."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < patience:
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def median_time(predict: Callable, take: Callable[[slice], Any], n_rows: int) -> float:
    """Of predicting one row. The rows differ, since a repeated one would find its path in the caches."""
    times = []
    for row in [take(slice(at, at + 1)) for at in range(min(n_rows, SINGLE_ROWS))]:
        began = time.perf_counter()
        predict(row)
        times.append(time.perf_counter() - began)
    return median(times)


def ratio(first: float | None, second: float | None) -> float | None:
    """None in a run without peers."""
    if not (first and second):
        return None
    return AtLeast(first / second) if isinstance(first, AtLeast) else first / second
