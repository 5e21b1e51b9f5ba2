"""The size that an Arrow stream will unpack to, which pyarrow tells only by unpacking it.

Messages are FlatBuffers; the field numbers are those of Arrow's Message.fbs.
"""

import struct

import numpy as np
import pyarrow as pa

FILE_MAGIC = b"ARROW1"
MESSAGE_HEADER, DICTIONARY_DATA = 2, 1
BATCH_NODES, BATCH_BUFFERS, BATCH_COMPRESSION = 1, 2, 3


def stream_start(file: pa.NativeFile) -> int:
    """An Arrow file is a stream behind a padded name."""
    head = file.read(128)
    if not head.startswith(FILE_MAGIC):
        return 0
    padding = head[len(FILE_MAGIC) :]
    return (len(head) - len(padding.lstrip(b"\0"))) // 8 * 8


def unpacked_size(file: pa.NativeFile) -> int:
    try:
        messages = pa.ipc.MessageReader.open_stream(file)
        return sum(_message_size(message) for message in messages if message.type != "schema")
    except (struct.error, TypeError) as error:
        raise ValueError("damaged message") from error


def _message_size(message: pa.ipc.Message) -> int:
    metadata = message.metadata.to_pybytes()
    batch = _child(metadata, _integer(metadata, 0), MESSAGE_HEADER)
    if message.type == "dictionary":
        batch = _child(metadata, batch, DICTIONARY_DATA)
    n_values = sum(length for length, _ in _pairs(metadata, batch, BATCH_NODES))
    if not _child(metadata, batch, BATCH_COMPRESSION):
        return max(message.body.size, n_values)
    # A compressed buffer begins with its unpacked length, or with -1 if it is stored as it is.
    buffers = [(start, length) for start, length in _pairs(metadata, batch, BATCH_BUFFERS) if length]
    size = sum(max(struct.unpack_from("<q", message.body, start)[0], length) for start, length in buffers)
    return max(size, n_values)


def _integer(data: bytes, position: int) -> int:
    return struct.unpack_from("<i", data, position)[0]


def _child(data: bytes, table: int, field: int) -> int:
    """Where the table or vector in a field begins; 0 if the field is not set."""
    layout = table - _integer(data, table)
    slot = 4 + 2 * field
    if slot >= struct.unpack_from("<H", data, layout)[0]:
        return 0
    (offset,) = struct.unpack_from("<H", data, layout + slot)
    return table + offset + _integer(data, table + offset) if offset else 0


def _pairs(data: bytes, table: int, field: int) -> list[list[int]]:
    vector = _child(data, table, field)
    if not vector:
        return []
    return np.frombuffer(data, "<u8", 2 * _integer(data, vector), vector + 4).reshape(-1, 2).tolist()
