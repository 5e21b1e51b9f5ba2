"""The worker pool: one server thread supervises each worker, and another does housekeeping."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable

from manyway.jobs.attempt import Attempt
from manyway.jobs.cores import available_cores
from manyway.jobs.process import WorkerProcess
from manyway.settings import Settings
from manyway.storage.faults import STORAGE_ERRORS
from manyway.storage.jobs import JobRecords
from manyway.storage.store import Store

# Polling interval for other servers' jobs and for dead workers; `wake` starts a local job at once.
IDLE_SECONDS = 0.5
MAX_DEFAULT_WORKERS = 4
_HOUSEKEEPING_SECONDS, _REPLACEMENT_SECONDS = 3.0, 30.0
# A worker that could not warm up is replaced after this long, in case the fault has passed.
_RETRY_SECONDS = 30.0

logger = logging.getLogger("manyway.jobs")


class Pool:
    def __init__(
        self, jobs: JobRecords, store: Store, settings: Settings, on_attempt_end: Callable[[str], None]
    ) -> None:
        self._jobs, self._store, self._settings, self._on_attempt_end = jobs, store, settings, on_attempt_end
        self._cores = available_cores()
        self._attempts: set[Attempt] = set()
        self._work, self._claiming = threading.Semaphore(0), threading.Lock()
        self._stopping, self._stopped, self._stop_at = threading.Event(), threading.Event(), math.inf
        self._tenders = [
            threading.Thread(target=self._tend, name=f"worker-{number}", daemon=True)
            for number in range(settings.workers or min(self._cores, MAX_DEFAULT_WORKERS))
        ]
        self._keeper = threading.Thread(target=self._keep_house, name="housekeeping", daemon=True)
        self._warm: set[WorkerProcess] = set()
        self._worker_seen_at = -math.inf
        self.outcomes: Counter[str] = Counter()

    @property
    def n_workers(self) -> int:
        """The number of workers that have warmed up."""
        return len(self._warm)

    @property
    def takes_jobs(self) -> bool:
        """A worker that is being replaced, as after a cancel, is given the time for that."""
        recently = time.monotonic() - self._worker_seen_at < _REPLACEMENT_SECONDS
        return not self._stopping.is_set() and (self.n_workers > 0 or recently)

    def start(self) -> None:
        self._jobs.recover_own()
        for thread in (*self._tenders, self._keeper):
            thread.start()

    def wake(self) -> None:
        self._work.release()

    def stop(self, drain_seconds: float = 0) -> None:
        """Take no more jobs. Those still running after `drain_seconds` go back to the queue."""
        self._stop_at = min(self._stop_at, time.monotonic() + drain_seconds)
        self._stopping.set()
        self._work.release(len(self._tenders))
        for tender in self._tenders:
            tender.join()
        self._stopped.set()
        self._keeper.join()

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
            if self._warms_up(worker):
                self._warm.add(worker)
                replace_at = math.inf
            else:
                # It takes jobs, so that they fail rather than wait, but does not count towards readiness.
                self._worker_seen_at = -math.inf
                replace_at = time.monotonic() + _RETRY_SECONDS
            while not self._stopping.is_set() and worker.alive and time.monotonic() < replace_at:
                if attempt := self._claim(worker):
                    self._run(attempt)
                else:
                    self._work.acquire(timeout=IDLE_SECONDS)
        finally:
            if worker in self._warm:
                self._worker_seen_at = time.monotonic()
                self._warm.remove(worker)
            worker.kill()

    def _warms_up(self, worker: WorkerProcess) -> bool:
        while not self._stopping.is_set():
            if message := worker.receive(0.1):
                return message["ready"]
        return False

    def _claim(self, worker: WorkerProcess) -> Attempt | None:
        """The oldest job waits until its memory is free, rather than being passed by smaller ones."""
        with self._claiming:
            reserved, budget = (
                sum(each.memory for each in self._attempts),
                self._settings.max_job_memory_bytes,
            )
            try:
                job = self._jobs.claim(budget - reserved if budget and self._attempts else None)
            except STORAGE_ERRORS:
                return None  # Housekeeping logs it.
            if job is None:
                return None
            self._attempts.add(attempt := Attempt(job, worker, self._jobs, self._settings))
            return attempt

    def _run(self, attempt: Attempt) -> None:
        try:
            outcome = attempt.run(
                self._store.blobs, self._thread_share, lambda: time.monotonic() >= self._stop_at
            )
            self.outcomes[outcome] += 1
        finally:
            with self._claiming:
                self._attempts.remove(attempt)
            self._on_attempt_end(attempt.job.id)

    def _thread_share(self) -> int:
        return max(1, self._cores // len(self._attempts))

    def _keep_house(self) -> None:
        """Leases are renewed here too, since a supervising thread may be busy moving a blob."""
        while not self._stopped.wait(min(self._settings.lease_seconds / 3, _HOUSEKEEPING_SECONDS)):
            try:
                for attempt in self._attempts.copy():
                    self._jobs.renew(attempt.job)
                self._jobs.recover_expired()
                self._store.blobs.tidy(self._store.held_keys)
            except Exception:
                logger.exception("Housekeeping failed")
