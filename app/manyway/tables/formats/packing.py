"""Compressed files: gzip, bzip2, and a zip archive of one file."""

import bz2
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from manyway.errors import InvalidInput
from manyway.tables.table import listed

DAMAGE = (BadZipFile, EOFError, OSError, RuntimeError, ValueError, zlib.error)
_UNREAD = {b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "Zstandard", b"7z\xbc\xaf": "7z", b"Rar!\x1a": "RAR"}


class Packing(NamedTuple):
    name: str
    member: str | None = None  # the file inside a zip archive


def find_packing(file: IO[bytes]) -> Packing | None:
    start = file.read(10)
    for magic, name in _UNREAD.items():
        if start.startswith(magic):
            raise unread_packing(f"is packed with {name}")
    if start.startswith(b"\x1f\x8b"):
        return Packing("gzip")
    if re.match(rb"BZh[1-9]1AY&SY", start):
        return Packing("bzip2")
    return _zip_packing(file) if start.startswith(b"PK\x03\x04") else None


@contextmanager
def unpacked(file: IO[bytes], packing: Packing | None) -> Iterator[Any]:
    if packing is None:
        yield file
        return
    try:
        if packing.member is not None:
            with ZipFile(file) as archive, archive.open(packing.member) as member:
                yield member
        else:
            with gzip.open(file) if packing.name == "gzip" else bz2.open(file) as stream:
                yield stream
    except DAMAGE:
        raise InvalidInput(
            f"invalid_{packing.name}", f"The {packing.name} data is damaged or cut short; send it again."
        ) from None


def unread_packing(what: str) -> InvalidInput:
    return InvalidInput("wrong_format", f"The file {what}; unpack it and send one table, plain or gzipped.")


def _zip_packing(file: IO[bytes]) -> Packing | None:
    """None for formats that are zip archives themselves, and for damage, which their readers explain."""
    try:
        with ZipFile(file) as archive:
            entries = archive.infolist()
    except DAMAGE:
        return None
    members = [each for each in entries if not re.search(r"^__MACOSX/|(^|/)\.[^./]|/$", each.filename)]
    names = [member.filename for member in members]
    if not names or any(name.endswith(".npy") or name.startswith("xl/") for name in names):
        return None
    if len(members) > 1:
        raise unread_packing(f"is a zip archive of several files ({listed(names)})")
    # `zipfile` unpacks the other methods without a bound on their size.
    if members[0].flag_bits & 1 or members[0].compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise unread_packing("is a zip archive with a password or an unusual compression")
    return Packing("zip", names[0])
