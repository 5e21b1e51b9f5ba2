"""Immutable files under generated keys."""

import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path


class Blobs:
    def __init__(self, folder: Path) -> None:
        self._stored = folder / "blobs"
        self._scratch = folder / "scratch"
        self._stored.mkdir(exist_ok=True)
        self._scratch.mkdir(exist_ok=True)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty file to write to, removed afterwards unless it was `put`."""
        path = self._scratch / secrets.token_hex(16)
        path.touch()
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def put(self, scratch: Path) -> str:
        """Make a finished scratch file durable, and return its key."""
        _sync(scratch)
        scratch.rename(self.path(scratch.name))
        _sync(self._stored)
        return scratch.name

    def path(self, key: str) -> Path:
        return self._stored / key

    def delete(self, key: str) -> None:
        self.path(key).unlink(missing_ok=True)

    def sweep(self, keep: Collection[str]) -> None:
        """Remove what a crash left behind. Nothing may be writing meanwhile."""
        for path in [*self._scratch.iterdir(), *self._stored.iterdir()]:
            if path.name not in keep:
                path.unlink()


def write_secret(path: Path, text: str) -> None:
    """Write a small file that only its owner can read, whole or not at all."""
    draft = path.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_text(text)
    _sync(draft)
    draft.rename(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
