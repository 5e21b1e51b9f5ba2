"""The data folder: records and blobs, changed together.

A blob is synced before the record that points at it is committed, and removed only after its last
holder is gone. A crash in between leaves at worst a file that nothing holds, which the next start sweeps.
"""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select, update

from manyway.errors import Conflict
from manyway.settings import Settings
from manyway.storage.blobs import Blobs, write_secret
from manyway.storage.database import Database
from manyway.storage.schema import blobs, identity
from manyway.storage.shared_blobs import SharedBlobs


@dataclass
class Change:
    """One transaction, and what it means for blobs."""

    sql: Connection
    adopted: bool = False
    unheld: list[str] = field(default_factory=list)

    def adopt(self, key: str) -> None:
        """Become the first holder of the change's new blob."""
        self.sql.execute(insert(blobs).values(key=key, holders=1))
        self.adopted = True

    def hold(self, key: str) -> bool:
        """Become a further holder; false if the blob is already gone."""
        return self._count_holder(key, +1) is not None

    def release(self, key: str) -> None:
        if self._count_holder(key, -1) == 0:
            self.sql.execute(delete(blobs).where(blobs.c.key == key))
            self.unheld.append(key)

    def _count_holder(self, key: str, step: int) -> int | None:
        counted = update(blobs).where(blobs.c.key == key).values(holders=blobs.c.holders + step)
        return self.sql.scalar(counted.returning(blobs.c.holders))


class Store:
    def __init__(self, settings: Settings) -> None:
        self.folder = settings.data_dir.resolve()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as resources:
            resources.enter_context(_locked(self.folder))
            self.database = Database(settings.database_url or self._database_path())
            resources.callback(self.database.close)
            self.database.migrate()
            self.server_id, _ = self.token("server-id")
            self.blobs = self._shared_blobs(settings) if settings.storage_url else Blobs(self.folder)
            self.blobs.sweep(self.held_keys)
            self._resources = resources.pop_all()

    def held_keys(self) -> set[str]:
        return {record.key for record in self.database.all(select(blobs.c.key))}

    def check(self) -> None:
        """Raises unless the database and the blobs can be used."""
        self.database.first(select(identity))
        self.blobs.check()

    def close(self) -> None:
        self._resources.close()

    def token(self, filename: str) -> tuple[str, bool]:
        """A random text that lasts as long as the folder, and whether it was made just now."""
        path = self.folder / filename
        kept = path.read_text().strip() if path.exists() else ""
        if kept:
            return kept, False
        made = secrets.token_hex(24)
        write_secret(path, made + "\n")
        return made, True

    @contextmanager
    def change(self, new_blob: str | None = None) -> Iterator[Change]:
        """A transaction. `new_blob` is removed again unless it is adopted and that is committed."""
        garbage = [new_blob] if new_blob else []
        try:
            with self.database.transaction() as connection:
                change = Change(connection)
                yield change
                if change.adopted and isinstance(self.blobs, SharedBlobs):
                    garbage = []  # A commit can succeed and its answer be lost.
            garbage = change.unheld + ([] if change.adopted else garbage)
        finally:
            for key in garbage:
                self.blobs.delete(key)

    def _shared_blobs(self, settings: Settings) -> Blobs:
        [(database_id,)] = self.database.all(select(identity))
        url = f"{str(settings.storage_url).rstrip('/')}/{database_id}"
        return SharedBlobs(self.folder, url, self.server_id, settings.blob_cache_bytes)

    def _database_path(self) -> Path:
        path = self.folder / "manyway.db"
        # With no records, the sweep would take every file there for a leftover.
        if not path.exists() and any([*self.folder.glob("blobs/*"), *self.folder.glob("scratch/*")]):
            raise Conflict(
                "foreign_data_folder",
                f"{self.folder} has files in blobs/ or scratch/ but no {path.name}. "
                "Restore that file, or choose another --data-dir.",
            )
        return path


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(
                "data_folder_in_use",
                f"Another Manyway is using {folder}. Stop it, or choose another --data-dir.",
            ) from None
        yield
    finally:
        os.close(descriptor)
