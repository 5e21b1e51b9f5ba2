"""Submit, follow and cancel training jobs."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import orjson

from manyway.errors import Busy, Conflict
from manyway.jobs.pool import Pool
from manyway.replies import ErrorDocument, Job, JobStatus, Page
from manyway.service.datasets import Datasets
from manyway.service.models import Models
from manyway.service.pages import page_of
from manyway.settings import Settings
from manyway.spec import InlineData, Softmax, TestDataset, TrainRequest, TrainSpec
from manyway.storage.database import Record
from manyway.storage.ids import check_name
from manyway.storage.jobs import JobRecords, NewJob
from manyway.storage.store import Store
from manyway.storage.targets import Target
from manyway.tables.rows import table_from_rows
from manyway.tables.schema.labels import read_labels
from manyway.tables.store import save_table
from manyway.tables.table import Table, check_shape
from manyway.training.check import check_training
from manyway.training.data.training_set import TrainingInputs


class Jobs:
    def __init__(
        self, records: JobRecords, store: Store, datasets: Datasets, models: Models, settings: Settings
    ) -> None:
        self._records = records
        self._blobs = store.blobs
        self._limits = settings
        self._datasets = datasets
        self._models = models
        self._watchers: list[tuple[str, Callable[[], object]]] = []
        self._watching = threading.Lock()
        self.stopping = False
        self.pool = Pool(records, store, settings, on_attempt_end=self._tell_watchers)

    def submit(self, request: TrainRequest, idempotency_key: str | None = None) -> Job:
        """Check the request and queue it. Once this returns, the job survives a crash."""
        fingerprint = _fingerprint(request) if idempotency_key else None
        record = self._records.with_key(idempotency_key) if idempotency_key else None
        if record is None:
            record = self._queue(request, idempotency_key, fingerprint)
            self.pool.wake()
        if record.fingerprint != fingerprint:
            raise Conflict(
                "idempotency_key_reused",
                f"This Idempotency-Key was used for another request (job {record.id}). Send a new key.",
            )
        return _job(record)

    def get(self, job_id: str) -> Job:
        return _job(self._records.get(job_id))

    def page(self, status: JobStatus | None = None, limit: int = 100, cursor: int | None = None) -> Page[Job]:
        return page_of(self._records.page(status, limit, cursor), _job)

    def count(self, status: JobStatus) -> int:
        return self._records.count(status)

    def cancel(self, job_id: str) -> Job:
        self._records.cancel(self._records.get(job_id))
        self._tell_watchers(job_id)
        job = self.get(job_id)
        if job.status != "cancelled":
            raise Conflict("job_ended", f"Job {job_id} has already {job.status}, so it cannot be cancelled.")
        return job

    @contextmanager
    def watch(self, job_id: str, callback: Callable[[], object]) -> Iterator[None]:
        """Have `callback` called, from any thread, whenever this server may have ended the job."""
        with self._watching:
            self._watchers.append((job_id, callback))
        try:
            yield
        finally:
            with self._watching:
                self._watchers.remove((job_id, callback))

    def dismiss_watchers(self) -> None:
        """The server is about to stop, so nobody should wait any longer."""
        with self._watching:
            self.stopping = True
            for _, callback in self._watchers:
                callback()

    def _tell_watchers(self, job_id: str) -> None:
        with self._watching:
            for watched, callback in self._watchers:
                if watched == job_id:
                    callback()

    def _queue(self, request: TrainRequest, idempotency_key: str | None, fingerprint: str | None) -> Record:
        if request.name is not None:
            check_name(request.name)
        if self.count("queued") >= (most := self._limits.max_queued_jobs):
            raise Busy(
                "queue_full", f"MANYWAY_MAX_QUEUED_JOBS, {most}, are waiting already. Try again later."
            )
        inputs, blobs = self._gather(request)
        memory_bytes = check_training(inputs, self._limits)
        if request.name is not None:
            self._models.check_target(request.name, _target(inputs))
        dataset_id = request.dataset if isinstance(request.dataset, str) else None
        inline_blob = None
        if dataset_id is None:
            inline_blob = blobs["dataset"] = self._store_inline(inputs.table)
        spec = inputs.spec.model_dump(mode="json")
        job = NewJob(spec, blobs, request.name, dataset_id, idempotency_key, fingerprint, memory_bytes)
        return self._records.add(job, inline_blob)

    def _gather(self, request: TrainRequest) -> tuple[TrainingInputs, dict[str, str]]:
        """Load all that the request names, and note the blob behind each."""
        fields = {field: getattr(request, field) for field in TrainSpec.model_fields}
        blobs = {}
        test_table = warm_start = None
        if isinstance(request.dataset, InlineData):
            table = table_from_rows(request.dataset.rows, request.dataset.labels)
            check_shape(table.n_rows, len(table.columns), self._limits)
        else:
            record, table = self._datasets.load(request.dataset)
            blobs["dataset"] = record.blob
        if isinstance(request.validation, TestDataset):
            record, test_table = self._datasets.load(request.validation.dataset)
            blobs["test_dataset"] = record.blob
        if isinstance(request.strategy, Softmax) and request.strategy.warm_start is not None:
            record, warm_start = self._models.load(request.strategy.warm_start)
            blobs["warm_start"] = record.blob
            # Store the id, since a name may later refer to another model.
            fields["strategy"] = request.strategy.model_copy(update={"warm_start": record.id})
        return TrainingInputs(TrainSpec(**fields), table, test_table, warm_start), blobs

    def _store_inline(self, table: Table) -> str:
        with self._blobs.scratch() as path:
            with path.open("ab") as file:
                save_table(table, file)
            return self._blobs.put(path)


def _target(inputs: TrainingInputs) -> Target:
    column = inputs.table.default_target if inputs.spec.target is None else inputs.spec.target
    assert column is not None  # `check_training` refuses that.
    return Target(column, list(read_labels(inputs.table, column).classes))


def _fingerprint(request: TrainRequest) -> str:
    canonical = orjson.dumps(request, default=dict, option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(canonical).hexdigest()


def _job(record: Record) -> Job:
    error = ErrorDocument.of(**record.error, job_id=record.id) if record.error else None
    return Job(**record._asdict() | {"job_id": record.id, "attempts": record.attempt, "error": error})
