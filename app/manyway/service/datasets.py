"""Upload, read, list and delete datasets."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from manyway.replies import Dataset, DatasetSummary, Page
from manyway.service.pages import page_of
from manyway.settings import Limits
from manyway.spec import ReadOptions
from manyway.storage.database import Record
from manyway.storage.datasets import DatasetRecords, dataset_not_found
from manyway.storage.store import Store
from manyway.tables.read import read_batches, read_table
from manyway.tables.schema.overview import describe
from manyway.tables.schema.schema import Schema
from manyway.tables.store import load_table, save_table
from manyway.tables.table import Table


@dataclass(frozen=True)
class Upload:
    """A user's file, on local disk or in memory. `filename` and `media_type` only hint at its format."""

    content: Path | bytes
    filename: str | None = None
    media_type: str | None = None


class Datasets:
    def __init__(self, store: Store, limits: Limits) -> None:
        self._blobs = store.blobs
        self._records = DatasetRecords(store)
        self._limits = limits

    def read_batches(self, upload: Upload, options: ReadOptions, expected: Schema) -> Iterator[Table]:
        return read_batches(upload.content, options, expected=expected, **self._reading(upload))

    def _reading(self, upload: Upload) -> dict[str, Any]:
        return {"filename": upload.filename, "media_type": upload.media_type, "limits": self._limits}

    def add(self, upload: Upload, options: ReadOptions) -> Dataset:
        table = read_table(upload.content, options, **self._reading(upload))
        with self._blobs.scratch() as path, ThreadPoolExecutor(1) as meanwhile:
            profile = meanwhile.submit(describe, table)
            with path.open("ab") as file:
                save_table(table, file)
            return _dataset(self._records.add(path, profile.result().model_dump(mode="json")))

    def get(self, dataset_id: str) -> Dataset:
        return _dataset(self._records.get(dataset_id))

    def load(self, dataset_id: str) -> tuple[Record, Table]:
        record = self._records.get(dataset_id)
        try:
            return record, load_table(self._blobs.path(record.blob))
        except FileNotFoundError:  # Deleted since the look-up.
            raise dataset_not_found(dataset_id) from None

    def page(self, limit: int = 100, cursor: int | None = None) -> Page[DatasetSummary]:
        return page_of(self._records.page(limit, cursor), lambda record: DatasetSummary(**record._asdict()))

    def delete(self, dataset_id: str) -> None:
        self._records.delete(dataset_id)


def _dataset(record: Record) -> Dataset:
    return Dataset(id=record.id, created_at=record.created_at, **record.profile)
