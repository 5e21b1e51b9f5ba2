"""The data folder: records and blobs, changed together.

A blob is synced before the record that points at it is committed, and removed only after its last
holder is gone. A crash in between leaves a file that nothing holds. A start removes it only with proof:
a new blob is still noted as pending for this database, and a released one has a record with no holders.
Any other file may belong to a newer or a lost database, so it is left alone.
"""

import fcntl
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select, update

from manyway.errors import Conflict, Unavailable
from manyway.settings import Settings
from manyway.storage.blobs import Blobs, write_secret
from manyway.storage.database import Database
from manyway.storage.faults import STORAGE_ERRORS
from manyway.storage.schema import blobs, identity
from manyway.storage.shared_blobs import SharedBlobs

logger = logging.getLogger("manyway.storage")


@dataclass
class Change:
    """One transaction, and what it means for blobs."""

    sql: Connection
    adopted: bool = False
    released: bool = False

    def adopt(self, key: str) -> None:
        """Take the first reference to the change's new blob."""
        self.sql.execute(insert(blobs).values(key=key, holders=1))
        self.adopted = True

    def hold(self, key: str) -> bool:
        """Take another reference; false if the blob is already gone."""
        return self._count_holder(key, +1) is not None

    def release(self, key: str) -> None:
        if self._count_holder(key, -1) == 0:
            self.released = True

    def _count_holder(self, key: str, step: int) -> int | None:
        held = (blobs.c.key == key) & (blobs.c.holders > 0)
        counted = update(blobs).where(held).values(holders=blobs.c.holders + step)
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
            self.blobs = self._open_blobs(settings)
            self._clear_leftovers()
            self._resources = resources.pop_all()

    def held_keys(self) -> set[str]:
        return {record.key for record in self.database.all(select(blobs.c.key).where(blobs.c.holders > 0))}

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
        unwanted = new_blob
        try:
            with self.database.transaction() as connection:
                change = Change(connection)
                yield change
                if change.adopted and isinstance(self.blobs, SharedBlobs):
                    unwanted = None  # A commit can succeed and its answer be lost; the next start can tell.
            if new_blob and change.adopted:
                unwanted = None
                self.blobs.settle(new_blob)
        finally:
            if unwanted:
                self._discard(unwanted)
        if change.released:
            self._delete_released()

    def _discard(self, key: str) -> None:
        with suppress(Unavailable):  # It stays pending, so the next start tries again.
            self.blobs.delete(key)
            self.blobs.settle(key)

    def _delete_released(self) -> None:
        with suppress(Unavailable, *STORAGE_ERRORS):  # The next delete or start tries again.
            for (key,) in self.database.all(select(blobs.c.key).where(blobs.c.holders == 0)):
                self.blobs.delete(key)
                with self.database.transaction() as connection:
                    connection.execute(delete(blobs).where(blobs.c.key == key))

    def _clear_leftovers(self) -> None:
        self.blobs.clear_scratch()
        held = self.held_keys()
        for key in self.blobs.pending():
            if key in held:
                self.blobs.settle(key)
            else:
                self._discard(key)
        self._delete_released()
        # The records are read after the listing, since another server may add a blob meanwhile.
        if unknown := self.blobs.stored() - self.held_keys():
            logger.warning(
                "The database has no record of %d stored files, which are left as they are: %s. "
                "If it was restored from a backup, a newer one may know them.",
                len(unknown),
                ", ".join(sorted(unknown)[:20]),
            )

    def _open_blobs(self, settings: Settings) -> Blobs:
        [(database_id,)] = self.database.all(select(identity))
        if not settings.storage_url:
            return Blobs(self.folder, database_id)
        shared = SharedBlobs(self.folder, database_id, str(settings.storage_url), settings.blob_cache_bytes)
        shared.check()
        return shared

    def _database_path(self) -> Path:
        path = self.folder / "manyway.db"
        # Checked before SQLite opens it, which would discard the write-ahead log of an empty file.
        is_lost = not path.exists() or path.stat().st_size == 0
        if is_lost and any([*self.folder.glob("blobs/*"), *self.folder.glob("scratch/*")]):
            raise Conflict(
                "foreign_data_folder",
                f"{self.folder} has files in blobs/ or scratch/ but no {path.name}, or an empty one. "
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
