"""Opening Arrow data within the size limit. pyarrow tells its unpacked size only by unpacking it.

Messages are FlatBuffers; the field numbers are those of Arrow's Message.fbs and File.fbs.
"""

import struct
from collections.abc import Iterable, Iterator

import pyarrow as pa

from manyway.tables.formats.source import Source

FILE_MAGIC = b"ARROW1"
FOOTER_DICTIONARIES, FOOTER_BATCHES = 2, 3
MESSAGE_HEADER, DICTIONARY_DATA = 2, 1
BATCH_NODES, BATCH_BUFFERS, BATCH_COMPRESSION = 1, 2, 3


def open_batches(source: Source, file: pa.NativeFile) -> Iterable[pa.RecordBatch]:
    """The record batches of an Arrow file or stream, once they are known to fit."""
    is_file = file.read_at(len(FILE_MAGIC), 0) == FILE_MAGIC
    file.seek(0)
    size = 0
    for message in _listed_messages(file) if is_file else pa.ipc.MessageReader.open_stream(file):
        if message.type != "schema":
            source.check_size(size := size + _message_size(message))
    file.seek(0)
    if not is_file:
        return pa.ipc.open_stream(file)
    reader = pa.ipc.open_file(file)
    return map(reader.get_batch, range(reader.num_record_batches))


def _listed_messages(file: pa.NativeFile) -> Iterator[pa.ipc.Message]:
    """A file is read by way of its footer, which says where each message is."""
    end = file.size() - len(FILE_MAGIC) - 4
    length = _integer(file.read_at(4, end), 0)
    if not 0 < length < end:
        raise ValueError("no footer")
    footer = file.read_at(length, end - length)
    for field in FOOTER_DICTIONARIES, FOOTER_BATCHES:
        for start, head_length, body_length in _structs(footer, _integer(footer, 0), field, "<qi4xq"):
            file.seek(start)
            message = pa.ipc.read_message(file)
            if (file.tell(), len(message.body or b"")) != (start + head_length + body_length, body_length):
                raise ValueError("the footer does not match the message")
            yield message


def _message_size(message: pa.ipc.Message) -> int:
    metadata = message.metadata.to_pybytes()
    batch = _child(metadata, _integer(metadata, 0), MESSAGE_HEADER)
    if message.type == "dictionary":
        batch = _child(metadata, batch, DICTIONARY_DATA)
    n_values = sum(length for length, _ in _structs(metadata, batch, BATCH_NODES, "<QQ"))
    if not _child(metadata, batch, BATCH_COMPRESSION):
        return max(len(message.body or b""), n_values)
    # A compressed buffer begins with its unpacked length, or with -1 if it is stored as it is.
    buffers = [(start, length) for start, length in _structs(metadata, batch, BATCH_BUFFERS, "<QQ") if length]
    size = sum(max(struct.unpack_from("<q", message.body, start)[0], length) for start, length in buffers)
    return max(size, n_values)


def _integer(data: bytes, position: int) -> int:
    return struct.unpack_from("<i", data, position)[0]


def _child(data: bytes, table: int, field: int) -> int:
    """Where the table or vector in a field begins; 0 if the field is not set."""
    # A table starts with the distance back to its vtable: two 16-bit sizes, then an offset for each field.
    layout = table - _integer(data, table)
    slot = 4 + 2 * field
    if slot >= struct.unpack_from("<H", data, layout)[0]:
        return 0
    (offset,) = struct.unpack_from("<H", data, layout + slot)
    return table + offset + _integer(data, table + offset) if offset else 0


def _structs(data: bytes, table: int, field: int, layout: str) -> Iterable[tuple[int, ...]]:
    vector = _child(data, table, field)
    size = struct.calcsize(layout) * _integer(data, vector) if vector else 0
    return struct.iter_unpack(layout, data[vector + 4 : vector + 4 + size])
