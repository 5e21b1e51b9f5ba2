"""One way to time everyone."""

import time
from collections.abc import Callable
from typing import Any

THREADS = 2


def best_time(work: Callable[[], Any], patience: float = 1.5) -> tuple[float, Any]:
    """The shortest of up to five runs, and the last result. No run starts after `patience` seconds."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < patience:
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def ratio(first: float | None, second: float | None) -> float | None:
    """None in a run without peers."""
    return first / second if first and second else None
