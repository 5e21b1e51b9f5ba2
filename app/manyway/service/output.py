"""Batches of answers as the bytes of a reply: JSON, CSV or Arrow."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Literal

import orjson
import pyarrow as pa
from pydantic_core import to_json

from manyway.service.answer_table import answer_table, write_arrow, write_csv
from manyway.service.predictions import Batch

Format = Literal["json", "csv", "arrow_stream", "arrow_file"]

SPOOL_MEMORY_BYTES = 4 * 2**20
_CHUNK_BYTES = 2**20
_TABLE_WRITERS: dict[Format, Callable[[Iterator[pa.Table], IO[bytes]], None]] = {
    "csv": write_csv,
    "arrow_stream": partial(write_arrow, pa.ipc.new_stream),
    "arrow_file": partial(write_arrow, pa.ipc.new_file),
}
_dumps = partial(orjson.dumps, option=orjson.OPT_SERIALIZE_NUMPY)


class Output:
    """A reply that is whole before any of it is sent, so that a bad last row can still be refused.

    What outgrows memory goes to files without a name, which even a crash cannot leave behind.
    """

    def __init__(self, folder: Path) -> None:
        self.files = ExitStack()
        self.model_id = ""
        self._folder = folder
        self._warnings: dict[str, str] = {}
        self._parts: list[bytes | IO[bytes]] = []

    def write(self, batches: Iterable[Batch], format: Format) -> None:
        if format == "json":
            self._write_json(map(self._note, batches))
        else:
            self._write_table(map(self._note, batches), format)

    @property
    def warnings(self) -> list[str]:
        return list(self._warnings.values())

    @property
    def size(self) -> int:
        return sum(len(part) if isinstance(part, bytes) else part.tell() for part in self._parts)

    def chunks(self) -> Iterator[bytes]:
        for part in self._parts:
            if isinstance(part, bytes):
                yield part
            else:
                part.seek(0)
                yield from iter(partial(part.read, _CHUNK_BYTES), b"")

    def _note(self, batch: Batch) -> Batch:
        self.model_id = batch.model_id
        # Batches repeat a warning with other examples after the colon; keep only the first.
        earlier = set(self._warnings)
        for warning in batch.warnings:
            subject = warning.partition(": ")[0]
            if subject not in earlier:
                self._warnings[warning if subject in self._warnings else subject] = warning
        return batch

    def _spool(self) -> IO[bytes]:
        return self.files.enter_context(SpooledTemporaryFile(SPOOL_MEMORY_BYTES, dir=str(self._folder)))

    def _write_table(self, batches: Iterator[Batch], format: Format) -> None:
        file = self._spool()
        _TABLE_WRITERS[format](map(answer_table, batches), file)
        self._parts.append(file)

    def _write_json(self, batches: Iterator[Batch]) -> None:
        """Each list with an item per row grows in a file of its own."""
        lists: dict[str, IO[bytes]] = {}
        kept: dict[str, IO[bytes]] = {}
        for batch in batches:
            reply = batch.answers.reply()
            head = {"model_id": batch.model_id}
            if "classes" in reply:  # A filter's output has none.
                head["classes"] = reply.pop("classes")
            del reply["warnings"]
            self._extend(lists, {name: _dumps(values) for name, values in reply.items()})
            self._extend(kept, {name: _kept_json(cells) for name, cells in batch.kept.items()})
        self._parts += [_dumps(head)[:-1], b",", *_members(lists)]
        if kept:
            self._parts += [b',"kept":{', *_members(kept), b"}"]
        self._parts += [b',"warnings":', _dumps(self.warnings), b"}"]

    def _extend(self, files: dict[str, IO[bytes]], lists: dict[str, bytes]) -> None:
        for name, items in lists.items():
            if name in files:
                files[name].write(b",")
            else:
                files[name] = self._spool()
            files[name].write(memoryview(items)[1:-1])


def json_of(batch: Batch) -> bytes:
    """The JSON that `Output` makes of a single batch, at less cost."""
    reply = {"model_id": batch.model_id, **batch.answers.reply()}
    if batch.kept:
        reply["kept"] = {name: orjson.Fragment(_kept_json(cells)) for name, cells in batch.kept.items()}
    return _dumps(reply)


def _kept_json(cells: pa.ChunkedArray | list[Any]) -> bytes:
    # Only a request's own values can be integers beyond 64 bits, which orjson refuses.
    return to_json(cells) if isinstance(cells, list) else _dumps(cells.to_pylist())


def _members(files: dict[str, IO[bytes]]) -> list[bytes | IO[bytes]]:
    parts: list[bytes | IO[bytes]] = []
    for name, file in files.items():
        parts += [b",", _dumps(name), b":[", file, b"]"]
    return parts[1:]
