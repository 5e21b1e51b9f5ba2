"""Immutable files under generated keys."""

import os
import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

HeldKeys = Callable[[], Collection[str]]


class Blobs:
    def __init__(self, folder: Path, subfolder: str = "blobs") -> None:
        self._stored = folder / subfolder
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
        sync(scratch)
        scratch.rename(self._stored / scratch.name)
        sync(self._stored)
        return scratch.name

    def path(self, key: str) -> Path:
        return self._stored / key

    def delete(self, key: str) -> None:
        (self._stored / key).unlink(missing_ok=True)

    def sweep(self, held: HeldKeys) -> None:
        """Remove what a crash left behind. This server may not be writing meanwhile."""
        keep = held()
        for path in self._scratch.iterdir():
            path.unlink()
        for path in self._stored.iterdir():
            if path.name not in keep:
                path.unlink()

    def tidy(self, held: HeldKeys) -> None:
        """Called every few seconds. A lone server leaves nothing to tidy."""

    def check(self) -> None:
        """Raises unless a blob could be stored."""
        with self.scratch() as path:
            path.write_bytes(bytes(4096))


def write_secret(path: Path, text: str) -> None:
    """Write a small file that only its owner can read, whole or not at all."""
    draft = path.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_text(text)
    sync(draft)
    draft.rename(path)
    sync(path.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
