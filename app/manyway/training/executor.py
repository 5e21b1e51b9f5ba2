"""Where the independent fits of one job run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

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
    ) -> Iterator[Result]:
        """Yield `function(shared, task, control)` for each task, in order.

        `function` is module-level and tasks are small, so only `shared` is costly to send elsewhere.
        `control` holds the task's threads and its progress callback.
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
    ) -> Iterator[Result]:
        for number, task in enumerate(tasks):
            control = Control(threads=self.threads(), progress=progress).for_step(number, len(tasks))
            yield function(shared, task, control)
            control.progress(1.0)
