"""The engine's threads. BLAS stays at one thread, so that NumPy's and SciPy's copies never compete."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# The least of a matrix that is worth handing to another thread: 1 MB in float32. Empirical.
CELLS_PER_THREAD = 1 << 18
# Threads start on demand and are kept: a solver hands out work every millisecond.
_POOL = ThreadPoolExecutor(max_workers=256, thread_name_prefix="manyway-engine")
_controller = cache(ThreadpoolController)


def single_threaded_blas() -> AbstractContextManager[Any]:
    return _controller().limit(limits=1, user_api="blas")


def map_threads(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """`function` over `items`, on the calling thread, which takes the first, and `threads` − 1 others."""
    results: list[Any] = [None] * len(items)
    tickets = itertools.count(1)

    def work(index: int) -> None:
        while index < len(items):
            results[index] = function(items[index])
            index = next(tickets)

    others = [_POOL.submit(lambda: work(next(tickets))) for _ in range(min(threads, len(items)) - 1)]
    try:
        work(0)
    finally:
        # After a failure too, no thread may go on unseen.
        tickets = itertools.count(len(items))
        for other in others:
            if not other.cancel():
                other.result()
    return results


def split_evenly(length: int, parts: int) -> list[slice]:
    parts = max(1, min(parts, length))
    return [slice(length * part // parts, length * (part + 1) // parts) for part in range(parts)]
