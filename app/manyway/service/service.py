"""The whole service over one data folder, usable with or without HTTP."""

from typing import Self

from manyway.jobs.cores import available_cores
from manyway.service.datasets import Datasets
from manyway.service.jobs import Jobs
from manyway.service.models import Models
from manyway.service.predictions import Predictions
from manyway.settings import Settings
from manyway.storage.jobs import JobRecords
from manyway.storage.models import ModelRecords
from manyway.storage.store import Store


class Service:
    """Opens the data folder. Workers run inside a `with` block."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = store = Store(settings.data_dir)
        model_records = ModelRecords(store)
        job_records = JobRecords(store, model_records)
        threads = available_cores()
        self.datasets = Datasets(store, settings.max_upload_bytes)
        self.models = Models(model_records, store.blobs, self.datasets, settings.model_cache_bytes, threads)
        self.predictions = Predictions(self.models, self.datasets, threads)
        self.jobs = Jobs(job_records, store.blobs, self.datasets, self.models, settings.workers)

    def __enter__(self) -> Self:
        self.jobs.pool.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.jobs.pool.stop()
        self.store.close()

    def api_key(self) -> tuple[str | None, bool]:
        """The key that requests must carry, if any, and whether it was made just now."""
        if self.settings.api_key or self.settings.on_loopback:
            return self.settings.api_key, False
        return self.store.token("api-key")
