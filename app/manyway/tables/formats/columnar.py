"""Parquet and Arrow. Their types are converted to text, numbers, booleans and matrices."""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet, types

from manyway.errors import InvalidInput
from manyway.tables.formats.arrow_messages import open_batches
from manyway.tables.formats.declarations import Declarations, arrow_declarations, parquet_declarations
from manyway.tables.formats.periods import periods_as_timestamps
from manyway.tables.formats.source import Source
from manyway.tables.rows import TAG_SEPARATOR
from manyway.tables.table import Column, Table, listed

# Bytes per value of Parquet's physical types; for BYTE_ARRAY, only the length prefix.
PARQUET_VALUE_BYTES = {"INT64": 8, "DOUBLE": 8, "INT96": 12, "FLOAT": 4, "BYTE_ARRAY": 4}
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
DAY_SECONDS, MONTH_SECONDS = 86_400, 30 * 86_400  # a month as SQL databases count it in an interval
PANDAS_INDEX = "__index_level_"
_DAMAGE = (pa.ArrowException, EOFError, OSError, OverflowError, TypeError, ValueError, struct.error)


def read_parquet(source: Source) -> Iterator[Table]:
    try:
        with source.open() as file:
            metadata = parquet.read_metadata(file)
            yield from _tables(
                _parquet_pieces(file, metadata, source), source, parquet_declarations(metadata)
            )
    except _DAMAGE:
        raise InvalidInput(
            "invalid_parquet", "The file is not whole Parquet; send it again, or set the `format` option."
        ) from None


def read_arrow(source: Source) -> Iterator[Table]:
    try:
        with source.open() as file:
            yield from _tables(_gather(open_batches(source, file), source.piece_bytes), source)
    except _DAMAGE:
        raise InvalidInput(
            "invalid_arrow",
            "The file is not a whole Arrow file or stream; send it again, or set the `format` option.",
        ) from None


def _parquet_pieces(
    file: pa.NativeFile, metadata: parquet.FileMetaData, source: Source
) -> Iterator[pa.Table]:
    source.check_size(sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups)))
    _check_metadata(parquet.ParquetFile(file, metadata=metadata, buffer_size=1024, pre_buffer=False))
    size = _declared_size(metadata)
    source.check_size(size)
    # Text stays encoded until its size is known: one long value can be repeated for free.
    texts = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
    deltas = _delta_encoded(metadata)  # pyarrow cannot read these as dictionaries
    _check_expanded_size(file, metadata, deltas, source)
    intervals = [column.path for column in metadata.schema if column.logical_type.type == "INTERVAL"]
    reader = parquet.ParquetFile(
        file,
        metadata=metadata,
        read_dictionary=[path for path in texts if path not in deltas],
        buffer_size=source.piece_bytes or 0,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",  # nanoseconds wrap around outside the years 1677 to 2262
    )
    if source.piece_bytes is None or size <= source.piece_bytes:
        yield _with_intervals(reader.read(), intervals)
    else:
        for batch in reader.iter_batches(max(1, metadata.num_rows * source.piece_bytes // size)):
            yield _with_intervals(pa.Table.from_batches([batch]), intervals)


def _delta_encoded(metadata: parquet.FileMetaData) -> dict[str, list[parquet.ColumnChunkMetaData]]:
    """The chunks of each text column that is delta-encoded in any row group."""
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    found = {}
    for position, column in enumerate(metadata.schema):
        if column.physical_type == "BYTE_ARRAY":
            chunks = [group.column(position) for group in groups]
            if any(name.startswith("DELTA") for chunk in chunks for name in chunk.encodings):
                found[column.path] = chunks
    return found


def _check_expanded_size(
    file: pa.NativeFile,
    metadata: parquet.FileMetaData,
    deltas: dict[str, list[parquet.ColumnChunkMetaData]],
    source: Source,
) -> None:
    """Prefixes and dictionaries repeat text for free, so such text is measured in batches sure to fit."""
    size = 0
    for path, chunks in deltas.items():
        if any(chunk.has_dictionary_page or "DELTA_BYTE_ARRAY" in chunk.encodings for chunk in chunks):
            longest = max(1, *(chunk.total_uncompressed_size for chunk in chunks))
            reader = parquet.ParquetFile(file, metadata=metadata, pre_buffer=False)
            n_rows = min(max(1, source.limits.max_upload_bytes // longest), 1 << 16)
            for batch in reader.iter_batches(n_rows, columns=[path], use_threads=False):
                source.check_size(size := size + batch.nbytes)


def _with_intervals(piece: pa.Table, names: list[str]) -> pa.Table:
    """Parquet's INTERVAL, which pyarrow leaves as the bytes of months, days and milliseconds, in seconds."""
    for position, name in enumerate(piece.column_names):
        if name in names:
            parts = (cell and struct.unpack("<3I", cell) for cell in piece[position].to_pylist())
            piece = piece.set_column(position, name, _seconds(parts, "ms"))
    return piece


def _seconds(intervals: Iterable[tuple[int, ...] | None], unit: str) -> pa.ChunkedArray:
    seconds = [
        each and each[0] * MONTH_SECONDS + each[1] * DAY_SECONDS + each[2] / TICKS_PER_SECOND[unit]
        for each in intervals
    ]
    return pa.chunked_array([seconds], pa.float64())


def _check_metadata(reader: parquet.ParquetFile) -> None:
    """pyarrow aborts the process when asked about a damaged column chunk, but raises when reading one."""
    for group in range(reader.num_row_groups):
        next(reader.iter_batches(1, [group], use_threads=False), None)


def _declared_size(metadata: parquet.FileMetaData) -> int:
    widths = [column.length or PARQUET_VALUE_BYTES.get(column.physical_type, 1) for column in metadata.schema]
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = ((group.column(position), width) for group in groups for position, width in enumerate(widths))
    return sum(max(chunk.total_uncompressed_size, chunk.num_values * width) for chunk, width in chunks)


def _gather(batches: Iterable[pa.RecordBatch], piece_bytes: int | None) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in batches:
        batch.validate()
        held.append(batch)
        if piece_bytes and (size := size + batch.nbytes) >= piece_bytes:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def _tables(
    pieces: Iterable[pa.Table], source: Source, declared: Declarations | None = None
) -> Iterator[Table]:
    """Convert each Arrow table. `declared` defaults to the declarations in the Arrow schema."""
    size = 0
    for piece in pieces:
        piece.validate(full=True)
        if repeated := [name for name, count in Counter(piece.column_names).items() if count > 1]:
            raise InvalidInput(
                "repeated_column", f"Several columns are called {listed(repeated)}; rename them."
            )
        kept = {name: piece[name] for name in piece.column_names if not name.startswith(PANDAS_INDEX)}
        size += sum(_decoded_size(chunk) for column in kept.values() for chunk in column.chunks)
        source.check_size(size)
        if kept and piece.num_rows:
            columns = {
                name: _plain(periods_as_timestamps(column, piece.field(name)), name)
                for name, column in kept.items()
            }
            categories, index = declared = declared or arrow_declarations(piece.schema)
            target = "y" if columns.keys() == {"X", "y"} else None
            yield Table(columns, default_target=target, categories=categories, index=index)


def _decoded_size(array: pa.Array) -> int:
    """The bytes that a dictionary or string-view array takes once it is expanded."""
    if isinstance(array, pa.ExtensionArray):
        return _decoded_size(array.storage)
    if _is_list(array.type):
        return _decoded_size(array.flatten())
    if not types.is_dictionary(array.type):
        return int(_text_lengths(array).sum()) if _is_view(array.type) else 0
    if _is_text(array.type.value_type):
        return pc.sum(pa.array(_text_lengths(array.dictionary)).take(array.indices)).as_py() or 0
    return 8 * len(array)


def _text_lengths(array: pa.Array) -> np.ndarray:
    if _is_view(array.type) and len(array):
        # A view is four 32-bit words, of which the first is the length.
        views = np.frombuffer(array.buffers()[1], np.uint32, 4 * (array.offset + len(array)))
        return views[4 * array.offset :: 4] * array.is_valid().to_numpy(zero_copy_only=False)
    return pc.binary_length(array).fill_null(0).to_numpy() if len(array) else np.zeros(0, np.int32)


def _is_view(kind: pa.DataType) -> bool:
    return kind in (pa.string_view(), pa.binary_view())


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()) or _is_view(kind)


def _is_list(kind: pa.DataType) -> bool:
    return types.is_fixed_size_list(kind) or types.is_list(kind) or types.is_large_list(kind)


def _is_number(kind: pa.DataType) -> bool:
    return types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind)


def _plain(column: pa.ChunkedArray, name: str) -> Column:
    kind = column.type
    if isinstance(kind, pa.UuidType) or kind == pa.binary(16):
        cells = column.cast(pa.binary(16)).to_pylist()
        return pa.chunked_array([[cell and str(UUID(bytes=cell)) for cell in cells]], pa.string())
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(pa.chunked_array([chunk.storage for chunk in column.chunks]), name)
    if types.is_dictionary(kind) and not types.is_nested(kind.value_type):
        return pa.chunked_array([_decode(chunk, name) for chunk in column.chunks if len(chunk)])
    if _is_number(kind):
        return column.cast(pa.float32()) if types.is_float16(kind) else column
    if types.is_decimal(kind):
        return _decimals(column)
    if types.is_duration(kind):
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), TICKS_PER_SECOND[kind.unit])
    if types.is_interval(kind):
        return _seconds(column.to_pylist(), "ns")
    if types.is_timestamp(kind):
        return _timestamps(column)
    if _is_text(kind) or types.is_date(kind) or types.is_time(kind) or types.is_null(kind):
        with suppress(pa.ArrowInvalid):  # bytes that are not text
            return column.cast(pa.string())
    if _is_list(kind):
        item = kind.value_type.value_type if types.is_dictionary(kind.value_type) else kind.value_type
        if _is_number(kind.value_type):
            return _matrix(column, name)
        if _is_text(item) or types.is_null(item):
            with suppress(pa.ArrowInvalid):
                tags = pc.binary_join(column.cast(pa.list_(pa.string())), TAG_SEPARATOR)
                return pc.if_else(pc.equal(tags, ""), None, tags)
    raise InvalidInput(
        "unsupported_column",
        f"Column {name!r} has the type {str(kind)[:80]}, which is not read. Drop it, or convert it to "
        "numbers, text, dates or equally long lists of numbers.",
    )


def _decode(chunk: pa.DictionaryArray, name: str) -> pa.Array:
    values = Table({name: _plain(pa.chunked_array([chunk.dictionary]), name)}).cells(name)
    if types.is_float32(values.type):
        values = values.cast(pa.string()).cast(pa.float64())  # the level 0.1, not 0.10000000149
    return values.combine_chunks().take(chunk.indices)


def _timestamps(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As ISO text, without a zero fraction or a local time of midnight."""
    text = column.cast(pa.string())
    if column.type.tz not in (None, "UTC"):
        # Local time can carry a far date out of the years 1 to 9999, and old zones have offsets in
        # seconds, which the text leaves out.
        in_utc = column.cast(pa.timestamp(column.type.unit, "UTC"))
        years = pc.year(in_utc)
        is_far = pc.or_(pc.less(years, 1900), pc.greater_equal(years, 9999))
        if pc.any(is_far).as_py():
            text = pc.if_else(is_far, in_utc.cast(pa.string()), text)
    text = pc.replace_substring_regex(text, r"\.0+($|[Z+-])", r"\1")
    return pc.replace_substring_regex(text, " 00:00:00$", "")


def _decimals(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cast through text, so that values round as in a CSV. Integers too long for int64 stay text."""
    text = column.cast(pa.string())
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.float64() if column.type.scale else pa.int64())
    return text


def _matrix(column: pa.ChunkedArray, name: str) -> np.ndarray:
    """Equally long lists as an (n_rows, length) matrix."""
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if not lengths[0] or (lengths != lengths[0]).any():
        raise InvalidInput(
            "nested_value",
            f"Column {name!r} holds empty or uneven lists, of {lengths.min()} to {lengths.max()} values; "
            "give all rows equally long lists of numbers.",
        )
    values = pc.list_flatten(column)
    if types.is_boolean(values.type) or types.is_float16(values.type):
        values = values.cast(pa.float32())
    return values.to_numpy().reshape(len(column), -1)
