"""Blobs in S3, which several servers share. Each server keeps the ones it uses in a local cache."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from manyway.errors import Unavailable
from manyway.extras import require_extra
from manyway.storage.blobs import Blobs, HeldKeys, sync
from manyway.storage.faults import is_disk_full

# A cached file may be about to be opened for this long after it was asked for.
_IN_USE_SECONDS = 60

logger = logging.getLogger("manyway.storage")


class SharedBlobs(Blobs):
    def __init__(self, folder: Path, database_id: str, url: str, cache_bytes: int) -> None:
        require_extra("s3", "s3fs")
        from fsspec.core import url_to_fs

        super().__init__(folder, database_id, "cache")
        patience = {"connect_timeout": 5, "read_timeout": 30, "retries": {"max_attempts": 2}}
        self._remote, root = url_to_fs(url, use_listings_cache=False, config_kwargs=patience)
        self._root = f"{root.rstrip('/')}/{database_id}"
        self._cache_bytes = cache_bytes

    def stored(self) -> set[str]:
        with _reaching():
            return {name.rpartition("/")[2] for name in self._remote.ls(self._root)} - {"ready"}

    def path(self, key: str) -> Path:
        path = super().path(key)
        try:
            os.utime(path)
        except FileNotFoundError:
            with self.scratch() as draft:
                with _reaching():
                    self._remote.get_file(f"{self._root}/{key}", str(draft))
                sync(draft)
                draft.rename(path)
        return path

    def delete(self, key: str) -> None:
        super().delete(key)
        with suppress(FileNotFoundError), _reaching():
            self._remote.rm_file(f"{self._root}/{key}")

    def tidy(self, held: HeldKeys) -> None:
        """Drop from the cache what another server deleted, and what does not fit."""
        cached = {}
        for path in self._stored.iterdir():
            with suppress(FileNotFoundError):
                cached[path] = path.stat()
        keep, size = held() if cached else (), 0
        for path in sorted(cached, key=lambda path: -cached[path].st_mtime):
            size += cached[path].st_size
            is_spare = size > self._cache_bytes and time.time() - cached[path].st_mtime > _IN_USE_SECONDS
            if is_spare or path.name not in keep:
                path.unlink(missing_ok=True)

    def check(self) -> None:
        super().check()
        with _reaching():
            self._remote.pipe_file(f"{self._root}/ready", b"")

    def _place(self, scratch: Path, key: str) -> None:
        with _reaching():
            self._remote.put_file(str(scratch), f"{self._root}/{key}")
        scratch.rename(self._stored / key)


@contextmanager
def _reaching() -> Iterator[None]:
    """The S3 libraries raise errors of many unrelated kinds."""
    try:
        yield
    except Exception as error:
        if isinstance(error, FileNotFoundError) or is_disk_full(error):
            raise
        logger.warning("S3 failed: %s", error)
        raise Unavailable(
            "storage_failed", "The server cannot use MANYWAY_STORAGE_URL just now. Its log says why."
        ) from error
