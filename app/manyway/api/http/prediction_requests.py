"""A prediction's options and rows, from a query or a JSON body."""

import codecs
import re
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import simdjson
from pydantic import Field
from pydantic_core import from_json
from starlette.datastructures import QueryParams

from manyway.api.http.bodies import JsonBody, load_object, set_rows_aside, validate
from manyway.api.http.parameters import refuse_repeats
from manyway.spec import PredictOptions, PredictRequest, ReadOptions, RowsRequest
from manyway.tables.notation import LARGEST_EXACT_INTEGER

_ROWS_OF_NUMBERS = re.compile(rb'"rows"\s*:\s*\[\s*\[\s*[-0-9]')
_HEAD_BYTES = 1000  # How far into a body to look for a matrix of numbers.

Asked = TypeVar("Asked", bound=RowsRequest)


class FileQuery(PredictOptions, ReadOptions):
    model: str | None = Field(None, description="Given here, it makes the body a file of rows.")


@lru_cache(64)
def parse_query(query: bytes) -> FileQuery:
    fields = QueryParams(query)
    refuse_repeats(fields)
    return validate(
        FileQuery, {**fields, "keep": fields.getlist("keep"), "missing": fields.getlist("missing")}
    )


def parse_request(body: JsonBody, kind: type[Asked]) -> Asked:
    document = load_object(body)
    if document.get("keep"):
        # Slower than orjson, which rounds integers beyond 64 bits.
        document = from_json(body.content.removeprefix(codecs.BOM_UTF8))
    rows = set_rows_aside(document)
    request = validate(kind, document)
    if request.rows is not None:
        request.rows.extend(rows)
    return request


def parse_matrix_request(body: bytes) -> tuple[PredictRequest, np.ndarray] | None:
    """A request and its rows, without a Python object per cell. None unless they are a matrix of numbers."""
    if not _ROWS_OF_NUMBERS.search(body, 0, _HEAD_BYTES):
        return None
    try:
        document: Any = simdjson.Parser().parse(body)
        matrix = _matrix(document["rows"], body)
        fields = {name: document[name] for name in document}
    except (KeyError, RuntimeError, TypeError, ValueError):
        return None
    # A repeated key, or a value that needs a closer look, is left to the general parser.
    if matrix is None or len(fields) != len(document) or fields.keys() & {"dataset", "keep"}:
        return None
    return validate(PredictRequest, fields | {"rows": None}), matrix


def _matrix(rows: Any, body: bytes) -> np.ndarray | None:
    numbers = np.frombuffer(rows.as_buffer(of_type="d"))
    # simdjson's buffer is flat, so the shape is checked separately.
    n_arrays = np.count_nonzero(np.frombuffer(body, np.uint8) == ord("["))
    if n_arrays != len(rows) + 1 or len(set(map(len, rows))) != 1:
        return None
    if max(numbers.max(), -numbers.min()) >= LARGEST_EXACT_INTEGER:
        return None
    return numbers.reshape(len(rows), -1)
