"""The one way from a file to a table."""

import gzip
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from manyway.errors import InvalidInput
from manyway.spec import ReadOptions
from manyway.tables.cells import number_readings
from manyway.tables.formats.csv import read_csv
from manyway.tables.formats.json import read_json
from manyway.tables.formats.npz import read_npz
from manyway.tables.formats.source import Source, too_large
from manyway.tables.schema import Schema
from manyway.tables.table import Column, Table, is_matrix

READERS: dict[str, Callable[[Source], Table]] = {"csv": read_csv, "json": read_json, "npz": read_npz}
FORMAT_BY_EXTENSION = {name: name for name in READERS} | {"tsv": "csv"}
FORMAT_BY_MEDIA_TYPE = {"application/json": "json", "application/x-npz": "npz"}
GZIP_MAGIC = b"\x1f\x8b"


def read_table(
    path: Path,
    options: ReadOptions,
    *,
    filename: str | None,
    media_type: str | None,
    max_bytes: int,
    expected: Schema | None = None,
) -> Table:
    """`max_bytes` bounds the unpacked size; `expected` is the schema of the model that will read the rows."""
    reader = READERS[options.format or _format_of(filename or "", media_type or "")]
    table = reader(Source(_unpack(path, max_bytes), options, max_bytes, expected))
    if table.n_rows == 0:
        raise InvalidInput("no_rows", "The file has no rows of data.")
    if options.missing:
        columns = {name: _blank(column, options.missing) for name, column in table.columns.items()}
        table = replace(table, columns=columns)
    return table


def _format_of(filename: str, media_type: str) -> str:
    extension = filename.lower().removesuffix(".gz").rpartition(".")[2]
    essence = media_type.partition(";")[0].strip().lower()
    return FORMAT_BY_EXTENSION.get(extension) or FORMAT_BY_MEDIA_TYPE.get(essence, "csv")


def _unpack(path: Path, max_bytes: int) -> bytes:
    if path.stat().st_size > max_bytes:
        raise too_large(max_bytes)
    data = path.read_bytes()
    if not data.startswith(GZIP_MAGIC):
        return data
    pieces, size = [], 0
    try:
        with gzip.open(path) as file:
            while piece := file.read(1 << 20):
                pieces.append(piece)
                if (size := size + len(piece)) > max_bytes:
                    raise too_large(max_bytes)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InvalidInput("invalid_gzip", "The gzip data is damaged or cut short; send it again.") from None
    return b"".join(pieces)


def _blank(column: Any, spellings: list[str]) -> Column:
    """Empty the cells that the user calls missing, such as "unknown" or −999."""
    numbers = [readings["."] for readings in map(number_readings, spellings) if "." in readings]
    if is_matrix(column):
        for number in numbers:
            if (gaps := column == number).any():
                column = column * 1.0
                column[gaps] = float("nan")
        return column
    if pa.types.is_string(column.type):
        return pc.if_else(pc.is_in(column, pa.array(spellings)), None, column)
    gaps = pc.is_in(column.cast(pa.float64(), safe=False), pa.array(numbers, pa.float64()))
    return pc.if_else(gaps, None, column)
