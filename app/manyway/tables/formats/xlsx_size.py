"""What a workbook would take in memory, judged before it is parsed.

The parser holds a sheet as a full rectangle, so two cells in far corners can ask for gigabytes.
"""

import io
import re
from zipfile import ZipFile

from manyway.errors import TooLarge
from manyway.tables.formats.source import UNPACK_BYTES, Source

# An estimate of the parser's memory for each cell of the rectangle, filled or not.
BYTES_PER_CELL = 32
_CELL = rb"<(?:\w++:)?c"
_PLACE = rb"""\sr\s*+=\s*+["']"""
_PLACED_CELL = re.compile(_CELL + rb"(?=\s)[^<>]*?" + _PLACE + rb"([A-Za-z]{1,9})(\d{1,12})[^<>]*+(?<!/)>")
_UNPLACED_CELL = re.compile(_CELL + rb"(?=[\s>/])(?![^<>]*?" + _PLACE + rb")")
_ROW = re.compile(rb"<(?:\w++:)?row(?=[\s>])(?:[^<>]*?" + _PLACE + rb"(\d{1,12}))?")
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^<>]*+>\s*+<(?:\w++:)?v>(\d{1,9})""")


def check_workbook_size(data: bytes, source: Source) -> None:
    parts = _unpack(data, source)
    sheets = [part for part in parts.values() if b"sheetData" in part]
    most_cells = source.limits.max_upload_bytes // BYTES_PER_CELL
    if (n_cells := sum(map(_cells_spanned, sheets))) > most_cells:
        raise TooLarge(
            "too_large",
            f"The sheets span {n_cells:,} cells, over the limit of {most_cells:,}; "
            "delete stray cells far from the table, or send a CSV.",
        )
    shared = b"".join(part for name, part in parts.items() if name.lower().endswith("sharedstrings.xml"))
    lengths = dict(enumerate(map(len, re.split(rb"<(?:\w++:)?si\b", shared)[1:])))
    if max(lengths.values(), default=0) * n_cells > source.limits.max_upload_bytes:
        source.check_size(
            sum(lengths.get(int(at), 0) for sheet in sheets for at in _SHARED_TEXT.findall(sheet))
        )


def _unpack(data: bytes, source: Source) -> dict[str, bytes]:
    parts, size = {}, 0
    with ZipFile(io.BytesIO(data)) as archive:
        archive.getinfo("xl/workbook.xml")  # the parser would take other kinds of workbook too
        source.check_size(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            member.file_size = (
                source.limits.max_upload_bytes + 1
            )  # the parser does not stop at the declared size either
            with archive.open(member) as file:
                pieces = []
                while piece := file.read(UNPACK_BYTES):
                    source.check_size(size := size + len(piece))
                    pieces.append(piece)
            parts[member.filename] = b"".join(pieces)
    return parts


def _cells_spanned(sheet: bytes) -> int:
    places = _PLACED_CELL.findall(sheet)
    width = max(map(_column_number, {letters for letters, _ in places}), default=0)
    height = max(map(int, {digits for _, digits in places}), default=0)
    if _UNPLACED_CELL.search(sheet):  # such a cell follows the one before it
        between = _ROW.split(sheet)
        contents, numbers = between[::2], between[1::2]
        width += max(len(_UNPLACED_CELL.findall(row)) for row in contents)
        height = max([height, *map(int, filter(None, numbers))]) + numbers.count(None)
    return width * height


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters.upper())))
