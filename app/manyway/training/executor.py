"""Where the independent fits of one job run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from threading import Lock
from typing import Protocol, TypeVar

from manyway.engine.native.threads import map_threads, single_threaded_blas
from manyway.engine.problem import Control

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")
Progress = Callable[[float], None]


class Executor(Protocol):
    @property
    def threads(self) -> Callable[[], int]:
        """How many threads the job may use just now, for work that it does itself."""

    def map(
        self,
        function: Callable[[Shared, Task, Control], Result],
        shared: Shared,
        tasks: Sequence[Task],
        progress: Progress,
        side_by_side: bool = False,
    ) -> Iterator[Result]:
        """Yield `function(shared, task, control)` for each task, in order.

        `function` is module-level and tasks are small, so only `shared` is costly to send elsewhere.
        `control` holds the task's threads and its progress callback. Tasks that are too small to share
        among threads may run `side_by_side`.
        """


@dataclass(frozen=True)
class LocalExecutor:
    """One task after another, each with the threads that the job may use at that moment."""

    threads: Callable[[], int]

    def map(
        self,
        function: Callable[[Shared, Task, Control], Result],
        shared: Shared,
        tasks: Sequence[Task],
        progress: Progress,
        side_by_side: bool = False,
    ) -> Iterator[Result]:
        if side_by_side and len(tasks) > 1 and self.threads() > 1:
            yield from _side_by_side(
                lambda task, control: function(shared, task, control), tasks, self.threads(), progress
            )
            return
        for number, task in enumerate(tasks):
            control = Control(threads=self.threads(), progress=progress).for_step(number, len(tasks))
            yield function(shared, task, control)
            control.progress(1.0)


def _side_by_side(
    function: Callable[[Task, Control], Result], tasks: Sequence[Task], threads: int, progress: Progress
) -> Iterator[Result]:
    """If a task fails, the results before it still come."""
    results: dict[int, Result] = {}
    shares_done, lock = [0.0] * len(tasks), Lock()

    def run(number: int) -> None:
        def report(done: float) -> None:
            with lock:
                shares_done[number] = done
                progress(sum(shares_done) / len(tasks))

        # The tasks of the last wave share the threads that would otherwise idle.
        wave = min(threads, len(tasks) - number // threads * threads)
        results[number] = function(tasks[number], Control(threads=threads // wave, progress=report))
        report(1.0)

    failure = None
    try:
        with single_threaded_blas():
            map_threads(run, range(len(tasks)), threads)
    except Exception as error:
        failure = error
    yield from (results[number] for number in takewhile(results.__contains__, range(len(tasks))))
    if failure:
        raise failure
