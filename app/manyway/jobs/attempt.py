"""One attempt at a job, from handing it to a worker until its outcome is stored."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from manyway.errors import InvalidInput, ManywayError
from manyway.jobs.process import WorkerDied, WorkerProcess
from manyway.settings import Settings
from manyway.spec import TrainSpec
from manyway.storage.blobs import Blobs
from manyway.storage.database import Record
from manyway.storage.faults import STORAGE_ERRORS, explain_fault
from manyway.storage.jobs import JobRecords

# Each heartbeat stores progress, notices a cancellation and rebalances threads. A shorter interval would
# raise the 99th percentile of prediction latency.
BEAT_SECONDS = 0.5
_WATCH_SECONDS = 0.1

logger = logging.getLogger("manyway.jobs")


class Attempt:
    def __init__(self, job: Record, worker: WorkerProcess, jobs: JobRecords, settings: Settings) -> None:
        self.job, self._worker, self._jobs, self._settings = job, worker, jobs, settings
        self._began, self._first_memory = time.monotonic(), worker.memory
        self._own_seconds = TrainSpec.model_validate(job.spec).seconds_allowed
        self.memory = job.memory_bytes  # the most that it is known to need

    def run(self, blobs: Blobs, threads: Callable[[], int], must_stop: Callable[[], bool]) -> str:
        """Returns the outcome. The worker is killed unless it gave an answer."""
        try:
            with blobs.scratch() as output:
                self._worker.send(task=self._task(blobs, output), threads=threads())
                outcome = self._follow(output, threads, must_stop)
        except WorkerDied as death:
            self._jobs.record_crash(self.job, str(death))
            outcome = "crashed"
        except (ManywayError, *STORAGE_ERRORS) as error:
            self._worker.kill()
            if not isinstance(error, ManywayError):
                logger.exception("A job could not be stored", extra={"job_id": self.job.id})
            fault = error if isinstance(error, ManywayError) else explain_fault(error)
            with suppress(*STORAGE_ERRORS):  # If the database is what failed, the lease runs out instead.
                self._jobs.fail(self.job, fault.status, fault.code, fault.detail)
            outcome = "failed"
        seconds = round(time.monotonic() - self._began, 3)
        logger.info(
            "job",
            extra={
                "job_id": self.job.id,
                "attempt": self.job.attempt,
                "outcome": outcome,
                "seconds": seconds,
            },
        )
        return outcome

    def _task(self, blobs: Blobs, output: Path) -> dict[str, Any]:
        return {
            "job_id": self.job.id,
            "spec": self.job.spec,
            "inputs": {role: str(blobs.path(blob)) for role, blob in self.job.inputs.items()},
            "output": str(output),
            "cluster": self._settings.dask_address,
        }

    def _follow(self, output: Path, threads: Callable[[], int], must_stop: Callable[[], bool]) -> str:
        next_beat, progress = time.monotonic() + BEAT_SECONDS, 0.0
        while True:
            message = self._worker.receive(_WATCH_SECONDS)
            if "summary" in message:
                self._jobs.succeed(self.job, output, message["summary"])
                return "succeeded"
            if "error" in message:
                self._jobs.fail(self.job, **message["error"])
                return "failed"
            progress = max(progress, message.get("progress", 0.0))
            self._check_time()
            self._check_memory()
            if must_stop():
                self._worker.kill()
                self._jobs.requeue(self.job, self.job.crashes)
                return "requeued"
            if time.monotonic() >= next_beat:
                if not self._is_wanted(progress):
                    self._worker.kill()
                    return "cancelled"
                self._worker.send(threads=threads())
                next_beat = time.monotonic() + BEAT_SECONDS

    def _is_wanted(self, progress: float) -> bool:
        try:
            return self._jobs.renew(self.job, progress=progress)
        except STORAGE_ERRORS:  # A brief database outage must not abort a long fit.
            return True

    def _check_time(self) -> None:
        seconds, most = time.monotonic() - self._began, self._settings.max_job_seconds
        if seconds >= min(self._own_seconds, most):
            limit = (
                f"MANYWAY_MAX_JOB_SECONDS, {most:g}"
                if seconds >= most
                else f"its time_limit of {self.job.spec['time_limit']:g} seconds"
            )
            raise InvalidInput(
                "time_limit_exceeded",
                f"Training passed {limit}. Raise it, or choose a cheaper strategy or validation.",
            )

    def _check_memory(self) -> None:
        used, most = self._worker.memory - self._first_memory, self._settings.max_job_memory_bytes
        self.memory = max(self.memory, used)
        if most and used > most:
            raise InvalidInput(
                "out_of_memory",
                f"Training took more than the {most / 1e6:,.0f} MB of memory that "
                "MANYWAY_MAX_JOB_MEMORY_BYTES allows. Train on fewer rows or columns.",
            )
