"""JSON Lines: an object or an array on each line."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json
from pydantic_core import from_json

from manyway.errors import InvalidInput
from manyway.tables.formats.json_rows import table_of_json_rows, with_model_names
from manyway.tables.formats.source import Source, whole_records
from manyway.tables.rows import rows_are_objects, table_from_rows
from manyway.tables.table import Table

# How much is parsed in Python to find the keys and types. A rule of thumb: a wrong guess only costs time.
SAMPLE_BYTES = 1 << 16


def read_jsonl(source: Source) -> Iterator[Table]:
    pieces = source.texts()
    line, first_row, names = 1, 0, set[str]()
    for text, is_last in whole_records(next(pieces), pieces, lambda text: text.rfind("\n") + 1):
        if not text or text.isspace():
            continue
        data = text.encode(errors="replace")
        table = _read_in_bulk(data, line, first_row, source) or table_of_json_rows(
            _parse(data, line), source, None, first_row
        )
        # Writers leave out the keys of missing values, and a whole piece may lack one.
        absent = dict.fromkeys(
            names - set(table.names), pa.chunked_array([pa.nulls(table.n_rows, pa.string())])
        )
        yield replace(table, columns=table.columns | absent)
        if not is_last:
            line, first_row = line + data.count(b"\n"), first_row + table.n_rows
            names.update(table.names)


def _parse(data: bytes, first_line: int) -> list[Any]:
    rows = []
    for number, line in enumerate(data.splitlines(), first_line):
        try:
            if line.strip():
                rows.append(from_json(line))
        except ValueError as error:
            raise InvalidInput(
                "invalid_json",
                f"Line {number} is not valid JSON: {str(error).replace('line 1 ', '')}. Put each row on "
                "one line, or set the `format` option to json if the file is one document.",
            ) from None
    if len(rows) == 1 and isinstance(rows[0], list) and rows[0] and isinstance(rows[0][0], dict):
        return rows[0]  # a JSON file under the wrong name
    return rows


def _read_in_bulk(data: bytes, line: int, first_row: int, source: Source) -> Table | None:
    """Arrow is many times quicker, if all rows keep to the keys and types of the first ones."""
    end = data.find(b"\n", SAMPLE_BYTES)
    if end < 0 or not (rows := _parse(data[:end], line)):
        return None
    if not rows_are_objects(rows) or {type(value) for row in rows for value in row.values()} & {list, dict}:
        return None
    sample = table_from_rows(rows, None, first_row)
    if len(sample.names) * data.count(b"\n") * 8 > source.limits.max_upload_bytes:
        return None  # rows that are mostly empty have their own limit
    schema = pa.schema({name: sample.cells(name).type for name in sample.names})
    options = arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
    try:
        cells = arrow_json.read_json(pa.BufferReader(data), parse_options=options)
    except pa.ArrowInvalid:
        return None
    columns = dict(zip(cells.column_names, cells.columns, strict=True))
    return with_model_names(replace(sample, columns=columns), source.expected)
