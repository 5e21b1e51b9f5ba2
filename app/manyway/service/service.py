"""The whole service over one data folder, usable with or without HTTP."""

from typing import Self

from manyway.errors import Unavailable
from manyway.extras import require_extra
from manyway.jobs.cores import available_cores, available_memory
from manyway.service.datasets import Datasets
from manyway.service.jobs import Jobs
from manyway.service.models import Models
from manyway.service.predictions import Predictions
from manyway.settings import Settings
from manyway.storage.jobs import JobRecords
from manyway.storage.models import ModelRecords
from manyway.storage.store import Store

# A rule of thumb, which leaves a quarter to the server and the operating system.
_JOB_SHARE_OF_MEMORY = 0.75


class Service:
    """Opens the data folder. Workers run inside a `with` block."""

    def __init__(self, settings: Settings) -> None:
        if settings.dask_address:
            require_extra("dask", "distributed")
        memory = settings.max_job_memory_bytes or int(_JOB_SHARE_OF_MEMORY * available_memory())
        self.settings = settings = settings.model_copy(update={"max_job_memory_bytes": memory})
        self.store = store = Store(settings)
        model_records = ModelRecords(store)
        job_records = JobRecords(store, model_records, settings.lease_seconds)
        threads = available_cores()
        self.datasets = Datasets(store, settings)
        self.models = Models(model_records, store.blobs, self.datasets, settings.model_cache_bytes, threads)
        self.predictions = Predictions(self.models, self.datasets, threads)
        self.jobs = Jobs(job_records, store, self.datasets, self.models, settings)

    def __enter__(self) -> Self:
        self.jobs.pool.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.jobs.pool.stop()
        self.store.close()

    def check_ready(self) -> None:
        """Raises unless the service could store, train and answer just now."""
        if not self.jobs.pool.takes_jobs:
            raise Unavailable(
                "not_ready", "No worker takes jobs: the server is starting or stopping, or its log says why."
            )
        self.store.check()

    def api_key(self) -> tuple[str | None, bool]:
        """The key that requests must carry, if any, and whether it was made just now."""
        if self.settings.api_key or not self.settings.needs_key:
            return self.settings.api_key, False
        return self.store.token("api-key")
