"""The worker pool: one thread of the server tends each worker and publishes its results."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from manyway.jobs.cores import available_cores
from manyway.jobs.process import WorkerDied, WorkerProcess
from manyway.spec import TrainSpec
from manyway.storage.blobs import Blobs
from manyway.storage.database import Record
from manyway.storage.jobs import JobRecords

# Each beat stores progress, renews the lease, notices a cancel and rebalances threads. More of them
# would show in the slowest hundredth of predictions.
BEAT_SECONDS = 0.5
# Only for jobs and deaths that nobody announces; `wake` starts a job at once.
IDLE_SECONDS = 0.5
MAX_DEFAULT_WORKERS = 4

logger = logging.getLogger("manyway.pool")


class Pool:
    def __init__(
        self, jobs: JobRecords, blobs: Blobs, workers: int | None, on_attempt_end: Callable[[str], None]
    ) -> None:
        self._jobs = jobs
        self._blobs = blobs
        self._on_attempt_end = on_attempt_end
        self._cores = available_cores()
        self._busy: set[WorkerProcess] = set()
        self._work = threading.Semaphore(0)
        self._stopping = threading.Event()
        self._tenders = [
            threading.Thread(target=self._tend, name=f"worker-{number}", daemon=True)
            for number in range(workers or min(self._cores, MAX_DEFAULT_WORKERS))
        ]

    def start(self) -> None:
        self._jobs.recover_own()
        for tender in self._tenders:
            tender.start()

    def wake(self) -> None:
        self._work.release()

    def stop(self) -> None:
        """End the workers. Their jobs go back to the queue."""
        self._stopping.set()
        self._work.release(len(self._tenders))
        for tender in self._tenders:
            tender.join()

    def _tend(self) -> None:
        while not self._stopping.is_set():
            try:
                self._use_new_worker()
            except Exception:
                logger.exception("A worker was lost; starting another")
                self._stopping.wait(IDLE_SECONDS)

    def _use_new_worker(self) -> None:
        worker = WorkerProcess()
        try:
            while not self._stopping.is_set() and "ready" not in worker.receive(BEAT_SECONDS):
                pass
            while not self._stopping.is_set() and worker.alive:
                if job := self._jobs.claim():
                    self._attempt(job, worker)
                elif not self._work.acquire(timeout=IDLE_SECONDS):
                    self._jobs.recover_expired()
        finally:
            worker.kill()

    def _attempt(self, job: Record, worker: WorkerProcess) -> None:
        self._busy.add(worker)
        try:
            with self._blobs.scratch() as output:
                inputs = {role: str(self._blobs.path(blob)) for role, blob in job.inputs.items()}
                task = {"spec": job.spec, "inputs": inputs, "output": str(output)}
                worker.send(task=task, threads=self._thread_share())
                self._follow(job, worker, output)
        except WorkerDied as death:
            logger.warning("Job %s was cut short: %s", job.id, death)
            self._jobs.record_crash(job, str(death))
            self.wake()
        except Exception:
            with suppress(Exception):  # If the database is what failed, the lease runs out instead.
                self._jobs.fail(job, 500, "storage_failed", "The model could not be stored. See the log.")
            raise
        finally:
            self._busy.discard(worker)
            self._on_attempt_end(job.id)

    def _follow(self, job: Record, worker: WorkerProcess, output: Path) -> None:
        """Listen to the worker until the attempt is over; kill it if its result is no longer wanted."""
        deadline = time.monotonic() + TrainSpec.model_validate(job.spec).seconds_allowed
        next_beat = time.monotonic() + BEAT_SECONDS
        progress = 0.0
        while True:
            message = worker.receive(max(0.0, min(next_beat, deadline) - time.monotonic()))
            if "summary" in message:
                return self._jobs.succeed(job, output, message["summary"])
            if "error" in message:
                return self._jobs.fail(job, **message["error"])
            progress = max(progress, message.get("progress", 0.0))
            if time.monotonic() >= min(next_beat, deadline):
                if not self._carries_on(job, progress, deadline):
                    return worker.kill()
                worker.send(threads=self._thread_share())
                next_beat = time.monotonic() + BEAT_SECONDS

    def _carries_on(self, job: Record, progress: float, deadline: float) -> bool:
        if time.monotonic() >= deadline:
            detail = (
                f"Training passed its time_limit of {job.spec['time_limit']:g} seconds. "
                "Raise it, or choose a cheaper strategy or validation."
            )
            self._jobs.fail(job, 422, "time_limit_exceeded", detail)
            return False
        if self._stopping.is_set():
            self._jobs.requeue(job, job.crashes)
            return False
        return self._jobs.renew(job, progress)

    def _thread_share(self) -> int:
        return max(1, self._cores // len(self._busy))
