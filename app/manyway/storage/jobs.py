"""Records of jobs: the queue, and the authoritative state of each job.

A server claims a job with a lease and a new attempt number. Every later write is conditional on that
attempt still running, so a cancelled or reclaimed attempt can publish nothing.
"""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, func, insert, select, true, update
from sqlalchemy.exc import IntegrityError

from manyway.errors import NotFound
from manyway.model.file.archive import load_model
from manyway.storage.database import Record, RecordPage
from manyway.storage.ids import is_id, new_id
from manyway.storage.models import ModelRecords
from manyway.storage.schema import jobs
from manyway.storage.store import Change, Store
from manyway.storage.targets import Target

MAX_CRASHES = 3


@dataclass(frozen=True)
class NewJob:
    spec: dict[str, Any]
    inputs: dict[str, str]  # role → blob
    name: str | None = None
    dataset_id: str | None = None
    idempotency_key: str | None = None
    fingerprint: str | None = None
    memory_bytes: int = 0  # the least that the job needs


class JobRecords:
    def __init__(self, store: Store, models: ModelRecords, lease_seconds: float) -> None:
        self._lease_seconds = lease_seconds
        self._store = store
        self._models = models

    def add(self, job: NewJob, new_blob: str | None = None) -> Record:
        """Queue a job, which holds its inputs until it ends. A used idempotency key gives the first job."""
        added = insert(jobs).values(status="queued", progress=0.0, attempt=0, crashes=0)
        values = {"id": new_id("job"), "model_id": new_id("mdl"), "created_at": time.time(), **vars(job)}
        try:
            with self._store.change(new_blob) as change:
                _hold_inputs(change, job, new_blob)
                return change.sql.execute(added.returning(jobs), values).one()
        except IntegrityError:
            if job.idempotency_key and (first := self.with_key(job.idempotency_key)):
                return first
            raise

    def get(self, job_id: str) -> Record:
        if is_id(job_id) and (record := self._store.database.first(select(jobs).where(jobs.c.id == job_id))):
            return record
        raise NotFound("job_not_found", f"There is no job {job_id[:120]!r}. GET /jobs lists them.")

    def with_key(self, idempotency_key: str) -> Record | None:
        return self._store.database.first(select(jobs).where(jobs.c.idempotency_key == idempotency_key))

    def page(self, status: str | None, limit: int, cursor: int | None) -> RecordPage:
        query = select(jobs) if status is None else select(jobs).where(jobs.c.status == status)
        return self._store.database.page(jobs, query, limit, cursor)

    def count(self, status: str) -> int:
        [(count,)] = self._store.database.all(select(func.count()).where(jobs.c.status == status))
        return count

    def claim(self, free_bytes: int | None = None) -> Record | None:
        """Start an attempt at the oldest queued job, if there is one and it fits in `free_bytes`."""
        queued = jobs.c.status == "queued"
        oldest = select(jobs.c.id).where(queued).order_by(jobs.c.position).limit(1)
        now = time.time()
        claimed = (
            update(jobs)
            .where(queued, jobs.c.id == oldest.with_for_update(skip_locked=True).scalar_subquery())
            .where(true() if free_bytes is None else jobs.c.memory_bytes <= free_bytes)
            .values(
                status="running",
                attempt=jobs.c.attempt + 1,
                server_id=self._store.server_id,
                lease_ends_at=now + self._lease_seconds,
                started_at=now,
            )
        )
        with self._store.change() as change:
            return change.sql.execute(claimed.returning(jobs)).first()

    def renew(self, job: Record, **values: float) -> bool:
        """Extend the lease; false if the attempt is no longer wanted."""
        return self._update(job, lease_ends_at=time.time() + self._lease_seconds, **values)

    def succeed(self, job: Record, model_file: Path, summary: dict[str, Any]) -> None:
        """Raises `Conflict`, and changes nothing, if the job's name has gone to another target meanwhile."""
        target = Target.of(load_model(model_file)) if job.name else None
        blob = self._store.blobs.put(model_file)
        with self._models.change(blob) as change:
            if _end(change, _still_running(job), status="succeeded", progress=1.0):
                self._models.add(change, job.model_id, job.name, job.dataset_id, blob, summary, target)

    def fail(self, job: Record, status: int, code: str, detail: str) -> None:
        error = {"status": status, "code": code, "detail": detail}
        with self._store.change() as change:
            _end(change, _still_running(job), status="failed", error=error)

    def cancel(self, job: Record) -> None:
        unfinished = (jobs.c.id == job.id) & jobs.c.status.in_(["queued", "running"])
        with self._store.change() as change:
            _end(change, unfinished, status="cancelled")

    def requeue(self, job: Record, crashes: int) -> None:
        self._update(job, status="queued", progress=0.0, started_at=None, crashes=crashes)

    def record_crash(self, job: Record, cause: str) -> None:
        """Queue the job again, unless it has crashed too often."""
        if job.crashes + 1 < MAX_CRASHES:
            self.requeue(job, job.crashes + 1)
            return
        detail = (
            f"Training was cut short {MAX_CRASHES} times, last because {cause}. The usual cause is lack of "
            "memory: train on fewer rows or columns, or give the server more."
        )
        self.fail(job, 500, "worker_died", detail)

    def recover_own(self) -> None:
        """At start-up: what this server was running cannot be running now, whatever its lease says."""
        self._recover(jobs.c.server_id == self._store.server_id)

    def recover_expired(self) -> None:
        self._recover(jobs.c.lease_ends_at < time.time())

    def _recover(self, abandoned: ColumnElement[bool]) -> None:
        for job in self._store.database.all(select(jobs).where(jobs.c.status == "running", abandoned)):
            self.record_crash(job, "its server stopped")

    def _update(self, job: Record, **values: Any) -> bool:
        with self._store.change() as change:
            return change.sql.execute(update(jobs).where(_still_running(job)).values(values)).rowcount == 1


def _still_running(job: Record) -> ColumnElement[bool]:
    return (jobs.c.id == job.id) & (jobs.c.attempt == job.attempt) & (jobs.c.status == "running")


def _hold_inputs(change: Change, job: NewJob, new_blob: str | None) -> None:
    for role, blob in sorted(job.inputs.items(), key=lambda pair: pair[1]):  # Ordered, against deadlock.
        if blob == new_blob:
            change.adopt(blob)
        elif not change.hold(blob):
            raise NotFound("input_deleted", f"The job's {role} was deleted just now. Name another one.")


def _end(change: Change, condition: ColumnElement[bool], **values: Any) -> bool:
    ended = update(jobs).where(condition).values(finished_at=time.time(), **values)
    inputs = change.sql.scalar(ended.returning(jobs.c.inputs))
    if inputs is None:
        return False
    for blob in sorted(inputs.values()):
        change.release(blob)
    return True
