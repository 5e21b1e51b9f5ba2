"""Immutable files under generated keys."""

import os
import re
import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

HeldKeys = Callable[[], Collection[str]]
_SCRATCH_NAME = re.compile(r"[0-9a-f]{32}")


class Blobs:
    def __init__(self, folder: Path, database_id: str, subfolder: str = "blobs") -> None:
        self._stored = folder / subfolder
        self._scratch = folder / "scratch"
        self._stored.mkdir(exist_ok=True)
        self._scratch.mkdir(exist_ok=True)
        self._note_prefix = f"pending.{database_id}."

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
        """Make a finished scratch file durable, and return its key. It is pending until `settle`."""
        key = scratch.name
        # The marker needs no fsync: losing it to a power cut only leaves an orphaned blob.
        self._note(key).touch()
        sync(scratch)
        self._place(scratch, key)
        return key

    def settle(self, key: str) -> None:
        """The blob has its record, or is gone, so start-up must not delete it as an orphan."""
        self._note(key).unlink(missing_ok=True)

    def pending(self) -> list[str]:
        """The keys that were put for this database and never settled."""
        notes = self._scratch.glob(f"{self._note_prefix}*")
        return [note.name.removeprefix(self._note_prefix) for note in notes]

    def stored(self) -> set[str]:
        return {path.name for path in self._stored.iterdir()}

    def path(self, key: str) -> Path:
        return self._stored / key

    def delete(self, key: str) -> None:
        (self._stored / key).unlink(missing_ok=True)

    def clear_scratch(self) -> None:
        """Remove half-written files. This server may not be writing meanwhile."""
        for path in self._scratch.iterdir():
            if _SCRATCH_NAME.fullmatch(path.name):
                path.unlink()

    def tidy(self, held: HeldKeys) -> None:
        """Called every few seconds. A lone server leaves nothing to tidy."""

    def check(self) -> None:
        """Raises unless a blob could be stored."""
        with self.scratch() as path:
            path.write_bytes(bytes(4096))

    def _place(self, scratch: Path, key: str) -> None:
        scratch.rename(self._stored / key)
        sync(self._stored)

    def _note(self, key: str) -> Path:
        return self._scratch / f"{self._note_prefix}{key}"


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
