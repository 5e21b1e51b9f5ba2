"""The independent fits of a job, spread over a Dask cluster."""

import dataclasses
import secrets
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from manyway import __version__
from manyway.engine.problem import Control
from manyway.errors import Unavailable
from manyway.training.executor import Executor, Progress, Result, Shared, Task

_PATIENCE_SECONDS, _POLL_SECONDS = 30, 0.2


@contextmanager
def on_cluster(address: str, local: Executor) -> Iterator[Executor]:
    from distributed import Client, KilledWorker
    from distributed.client import FutureCancelledError

    try:
        client = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise _failure("cannot be reached") from None
    try:
        yield ClusterExecutor(client, local)
    except KilledWorker:
        raise _failure("lost a worker each time that it tried one fit, perhaps for lack of memory") from None
    except FutureCancelledError:
        raise _failure("lost its scheduler") from None
    finally:
        with suppress(OSError):
            client.close(timeout=2)


class ClusterExecutor:
    def __init__(self, client: Any, local: Executor) -> None:
        self._client, self._local = client, local
        self._sent: dict[
            int, tuple[Any, Any]
        ] = {}  # by id: the object, which keeps the id its own, and its future

    @property
    def threads(self) -> Callable[[], int]:
        return self._local.threads

    def map(
        self,
        function: Callable[[Shared, Task, Control], Result],
        shared: Shared,
        tasks: Sequence[Task],
        progress: Progress,
        side_by_side: bool = False,
    ) -> Iterator[Result]:
        if len(tasks) <= 1:  # Run locally: it gets all the job's threads, and no data is sent.
            yield from self._local.map(function, shared, tasks, progress)
            return
        remote = self._remote(shared)
        futures = [
            self._client.submit(_run, function, remote, _Opaque(task), __version__, pure=False)
            for task in tasks
        ]
        try:
            for future in futures:
                self._wait_for(future, lambda: progress(sum(each.done() for each in futures) / len(futures)))
                yield future.result()
        finally:
            self._client.cancel([future for future in futures if not future.done()])

    def _remote(self, shared: Any) -> Any:
        """Field by field, so that the rows are sent once even if several objects share them."""
        if id(shared) not in self._sent:
            names = [field.name for field in dataclasses.fields(shared) if field.init]
            fields = {name: self._send(getattr(shared, name)) for name in names}
            self._sent[id(shared)] = shared, self._client.submit(type(shared), **fields, pure=False)
        return self._sent[id(shared)][1]

    def _send(self, value: Any) -> Any:
        """As a task, not scattered: the scheduler keeps it, and can hand it out again if a worker is lost."""
        if id(value) not in self._sent:
            with warnings.catch_warnings(action="ignore"):  # about the size of that task
                future = self._client.submit(_Opaque.open, _Opaque(value), key=f"data-{secrets.token_hex(8)}")
            self._sent[id(value)] = value, future
        return self._sent[id(value)][1]

    def _wait_for(self, future: Any, report: Callable[[], None]) -> None:
        staffed_at = time.monotonic()
        while not future.done():
            with suppress(TimeoutError):
                future.exception(_POLL_SECONDS)
            report()
            if time.monotonic() - staffed_at > _PATIENCE_SECONDS:
                try:
                    self._client.wait_for_workers(1, _PATIENCE_SECONDS)
                except TimeoutError:
                    raise _failure("has no workers") from None
                staffed_at = time.monotonic()


class _Opaque:
    """Dask takes tuples, lists and dataclasses apart, in search of its own objects."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def open(self) -> Any:
        return self._value


def _run(function: Callable[..., Result], shared: Any, task: _Opaque, version: str) -> Result:
    if version != __version__:
        raise _failure(f"runs Manyway {__version__}, and the server {version}")
    return function(shared, task.open(), Control())


def _failure(fault: str) -> Unavailable:
    return Unavailable(
        "cluster_failed", f"The Dask cluster at MANYWAY_DASK_ADDRESS {fault}. Mend it and train again."
    )
