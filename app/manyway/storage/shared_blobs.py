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

# Another server's blob may be on its way to a record for this long.
_ORPHAN_SECONDS = 3600
# A cached file may be about to be opened for this long after it was asked for.
_IN_USE_SECONDS = 60

logger = logging.getLogger("manyway.storage")


class SharedBlobs(Blobs):
    def __init__(self, folder: Path, url: str, server_id: str, cache_bytes: int) -> None:
        require_extra("s3", "s3fs")
        from fsspec.core import url_to_fs

        super().__init__(folder, "cache")
        patience = {"connect_timeout": 5, "read_timeout": 30, "retries": {"max_attempts": 2}}
        self._remote, self._root = url_to_fs(url, use_listings_cache=False, config_kwargs=patience)
        self._own_mark, self._cache_bytes = server_id[:12], cache_bytes
        self._swept_at = time.monotonic()

    def put(self, scratch: Path) -> str:
        key = f"{self._own_mark}-{scratch.name}"
        with _reaching():
            self._remote.put_file(str(scratch), f"{self._root}/{key}")
        sync(scratch)
        scratch.rename(super().path(key))
        return key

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
        with suppress(Unavailable, FileNotFoundError), _reaching():  # A later sweep tries again.
            self._remote.rm_file(f"{self._root}/{key}")

    def sweep(self, held: HeldKeys) -> None:
        super().sweep(held)
        self._remove_orphans(held, own_too=True)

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
        if time.monotonic() - self._swept_at > _ORPHAN_SECONDS:
            self._swept_at = time.monotonic()
            self._remove_orphans(held, own_too=False)

    def check(self) -> None:
        super().check()
        with _reaching():
            self._remote.pipe_file(f"{self._root}/ready", b"")

    def _remove_orphans(self, held: HeldKeys, own_too: bool) -> None:
        self.check()
        with _reaching():
            found = self._remote.ls(self._root, detail=True)
        keep = {*held(), "ready"}  # After the listing, so that a blob committed meanwhile counts as held.
        for about in found:
            key = about["name"].rpartition("/")[2]
            is_old = (
                about["type"] == "file" and time.time() - about["LastModified"].timestamp() > _ORPHAN_SECONDS
            )
            if key not in keep and (is_old or (own_too and key.startswith(self._own_mark))):
                self.delete(key)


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
