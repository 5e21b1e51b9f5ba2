"""What every reader is given: a file, unpacked and decoded in pieces of a bounded size."""

import codecs
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from manyway.errors import InvalidInput, TooLarge
from manyway.settings import Limits
from manyway.spec import ReadOptions
from manyway.tables.formats.packing import Packing, find_packing, unpacked, unread_packing
from manyway.tables.schema.schema import Schema

# Python's codecs from bytes to text that are escapes or transfer formats, not character sets.
NOT_ENCODINGS = {"charmap", "idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape", "utf-7"}
FORMAT_BY_MAGIC = {
    b"PK\x03\x04": "xlsx or npz",
    b"PAR1\x15": "parquet",
    b"ARROW1\0": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"\x93NUMPY": "npy",
}
OLD_WORKBOOK_MAGIC = b"\xd0\xcf\x11\xe0"
# The size limit is checked after each chunk of this size. A rule of thumb: small beside that limit.
UNPACK_BYTES = 1 << 20


@dataclass(frozen=True)
class Source:
    content: Path | bytes
    options: ReadOptions
    limits: Limits
    expected: Schema | None
    piece_bytes: int | None  # None asks for the whole file as one table

    @property
    def packed_size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    def check_size(self, size: int) -> None:
        if size > (most := self.limits.max_upload_bytes):
            raise TooLarge("too_large", f"Unpacked, the file is over the limit of {most:,} bytes; send less.")

    def data(self) -> bytes:
        if self.packing:
            return b"".join(self._unpack(UNPACK_BYTES))
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()

    def open(self) -> pa.NativeFile:
        if isinstance(self.content, bytes) or self.packing:
            return pa.BufferReader(self.data())
        return pa.OSFile(str(self.content))

    def text(self) -> str:
        return "".join(self.texts())

    def texts(self) -> Iterator[str]:
        """The decoded text in one or more chunks. A short last chunk is joined to the one before it."""
        encoding = self.options.encoding or "utf-8"
        decoder = _decoder(encoding)
        for position, (piece, is_last) in enumerate(self._pieces()):
            if position == 0:
                _check_not_binary(piece)
            try:
                text = decoder.decode(piece, is_last)
            except UnicodeError:
                raise InvalidInput(
                    "wrong_encoding",
                    f"The file is not {encoding} text. Set the `encoding` option, for example to cp1252 or "
                    "utf-16, or the `format` option if it is not a text file.",
                ) from None
            yield text if position else text.removeprefix("\ufeff")

    def _pieces(self) -> Iterator[tuple[bytes, bool]]:
        if self.piece_bytes is None:
            yield self.data(), True
            return
        pieces = self._unpack(self.piece_bytes)
        held = next(pieces, b"")
        for piece in pieces:
            if len(piece) < self.piece_bytes:
                held += piece
            else:
                yield held, False
                held = piece
        yield held, True

    def _packed(self) -> BinaryIO:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    @cached_property
    def packing(self) -> Packing | None:
        with self._packed() as file:
            return find_packing(file)

    def _unpack(self, size: int) -> Iterator[bytes]:
        total = 0
        with self._packed() as packed, unpacked(packed, self.packing) as file:
            while piece := file.read(size):
                self.check_size(total := total + len(piece))
                yield piece


def whole_records(
    first: str, rest: Iterator[str], end_of: Callable[[str], int]
) -> Iterator[tuple[str, bool]]:
    """Yield (chunk, is_last), split so that no record spans chunks. `end_of` finds the last record's end."""
    held = first
    for piece in rest:
        if end := end_of(held):
            yield held[:end], False
        held = held[end:] + piece
    yield held, True


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        if codecs.lookup(encoding).name in NOT_ENCODINGS:
            raise LookupError(encoding)
        "".encode(encoding)  # refuses codecs that are not for text, such as zlib
        return codecs.getincrementaldecoder(encoding)()
    except (LookupError, ValueError):
        raise InvalidInput(
            "unknown_encoding",
            f"`encoding` {encoding!r} is unknown as a text encoding; try utf-8, cp1252 or utf-16.",
        ) from None


def _check_not_binary(start: bytes) -> None:
    for magic, name in FORMAT_BY_MAGIC.items():
        if start.startswith(magic):
            raise InvalidInput("wrong_format", f"The file is not text; set the `format` option to {name}.")
    if start[257:263] == b"ustar\0" or start[257:265] == b"ustar  \0":
        raise unread_packing("is a tar archive")
    if start.startswith(OLD_WORKBOOK_MAGIC):
        raise InvalidInput(
            "wrong_format",
            "The file is an xls or a locked workbook; save it as xlsx, and name that in the `format` option.",
        )
