"""What an Arrow or Parquet file declares about its columns, beyond their values."""

from base64 import b64decode
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import parquet


class Declarations(NamedTuple):
    categories: frozenset[str]
    frame_index: frozenset[str]


def arrow_declarations(schema: pa.Schema) -> Declarations:
    pandas = schema.pandas_metadata
    pandas = pandas if isinstance(pandas, dict) else {}
    categories = {field.name for field in schema if pa.types.is_dictionary(field.type)}
    categories.update(
        str(column.get("field_name", column.get("name")))
        for column in _entries(pandas.get("columns"), dict)
        if column.get("pandas_type") == "categorical"
    )
    return Declarations(frozenset(categories), frozenset(_entries(pandas.get("index_columns"), str)))


def parquet_declarations(metadata: parquet.FileMetaData) -> Declarations:
    """Parquet's own dictionaries are mere compression. The writer's types are in the key-value metadata."""
    notes = metadata.metadata or {}
    stored = notes.get(b"ARROW:schema")
    schema = pa.ipc.read_schema(pa.py_buffer(b64decode(stored))) if stored else pa.schema([])
    categories, index = arrow_declarations(schema.with_metadata(notes))
    enums = {column.path for column in metadata.schema if column.logical_type.type == "ENUM"}
    return Declarations(categories | enums, index)


def _entries(values: Any, kind: type) -> list[Any]:
    return [value for value in values if isinstance(value, kind)] if isinstance(values, list) else []
