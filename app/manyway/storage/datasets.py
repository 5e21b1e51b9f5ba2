"""Records of datasets."""

import time
from pathlib import Path
from typing import Any

from sqlalchemy import delete, insert, select

from manyway.errors import NotFound
from manyway.storage.database import Record, RecordPage
from manyway.storage.ids import is_id, new_id
from manyway.storage.schema import datasets
from manyway.storage.store import Store


def dataset_not_found(dataset_id: str) -> NotFound:
    return NotFound(
        "dataset_not_found", f"There is no dataset {dataset_id[:120]!r}. GET /datasets lists them."
    )


class DatasetRecords:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, table_file: Path, profile: dict[str, Any]) -> Record:
        blob = self._store.blobs.put(table_file)
        added = insert(datasets).values(
            id=new_id("ds"), blob=blob, rows=profile["rows"], profile=profile, created_at=time.time()
        )
        with self._store.change(blob) as change:
            change.adopt(blob)
            return change.sql.execute(added.returning(datasets)).one()

    def get(self, dataset_id: str) -> Record:
        query = select(datasets).where(datasets.c.id == dataset_id)
        if is_id(dataset_id) and (record := self._store.database.first(query)):
            return record
        raise dataset_not_found(dataset_id)

    def page(self, limit: int, cursor: int | None) -> RecordPage:
        query = select(datasets.c.position, datasets.c.id, datasets.c.rows, datasets.c.created_at)
        return self._store.database.page(datasets, query, limit, cursor)

    def delete(self, dataset_id: str) -> None:
        record = self.get(dataset_id)
        with self._store.change() as change:
            if change.sql.execute(delete(datasets).where(datasets.c.id == record.id)).rowcount:
                change.release(record.blob)
