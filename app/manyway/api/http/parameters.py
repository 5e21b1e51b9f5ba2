"""Parameters that routes share, and checks that refuse an option sent where a route would ignore it."""

import codecs
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Collection
from difflib import get_close_matches
from typing import Annotated, Any, get_origin

from fastapi import Depends, Query, Request
from pydantic_core import from_json
from starlette.datastructures import QueryParams

from manyway.errors import InvalidInput
from manyway.service.datasets import Upload
from manyway.service.service import Service
from manyway.spec import PredictOptions, PredictRequest, ReadOptions

PREDICTION_OPTIONS = frozenset(PredictRequest.model_fields) - {"rows"}
_LIST_OPTIONS = frozenset(
    name
    for name, field in (PredictOptions.model_fields | ReadOptions.model_fields).items()
    if get_origin(field.annotation) is list
)
_HEAD_BYTES = 2**16
# Never found inside one JSON document. Such a file is scored in batches, and must not be read whole here.
_JSON_LINES = re.compile(rb"}[ \t\r]*\n\s*{")
# The difflib similarity from which a key counts as a misspelt option. A heuristic.
_LIKENESS = 0.9


async def _service(request: Request) -> Service:
    return request.app.state.service


TheService = Annotated[Service, Depends(_service)]
Limit = Annotated[int, Query(ge=1, le=1000, description="Items on a page, newest first.")]
Cursor = Annotated[int | None, Query(ge=0, le=2**31 - 1, description="The previous page's `next`.")]


async def check_query(request: Request) -> None:
    """FastAPI ignores a query parameter that the route does not declare."""
    if not request.query_params:
        return
    declared = [
        name
        for parameter in request.scope["route"].dependant.query_params
        # A parameter that is a pydantic model stands for its fields.
        for name in getattr(parameter.field_info.annotation, "model_fields", [parameter.alias])
    ]
    for name in request.query_params:
        if name not in declared:
            raise InvalidInput(
                "invalid_request",
                f"query.{name[:60]}: There is no such field; "
                f"this route's query takes {', '.join(declared) or 'none'}.",
            )
    refuse_repeats(request.query_params)


def refuse_repeats(query: QueryParams) -> None:
    for name, count in Counter(name for name, _ in query.multi_items()).items():
        if count > 1 and name not in _LIST_OPTIONS:
            raise InvalidInput("invalid_request", f"query.{name[:60]}: Give it once.")


def check_file(upload: Upload, max_bytes: int, options: Collection[str]) -> None:
    """A JSON request can pass for a file of rows, whose reader skips whatever stands beside the rows."""
    document = _json_object(upload, max_bytes)
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if not any(rows and isinstance(rows[0], list | dict) for rows in lists.values()):
        return  # One row, or a list per column: the keys are column names.
    if "rows" in lists:
        keys, options = list(document), [*options, *ReadOptions.model_fields]
    else:  # Other files may have a list for a column `model`, or a `format` of their own.
        keys = [key for key in document if key not in lists]
    if stray := [key for key in keys if get_close_matches(key, options, cutoff=_LIKENESS)]:
        way_out = ", or send a JSON body with all options and no query" if "keep" in options else ""
        raise InvalidInput(
            "invalid_request",
            f"The body is read as a file of rows, so its {', '.join(stray[:5])} would have no effect. "
            f"Put all options in the query{way_out}.",
        )


def _json_object(upload: Upload, max_bytes: int) -> dict[str, Any]:
    """Empty for any other file, and for a broken one, whose reader explains the fault."""
    content = upload.content
    with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as raw:
        is_gzipped = raw.read(2) == b"\x1f\x8b"
        raw.seek(0)
        file = gzip.GzipFile(fileobj=raw) if is_gzipped else raw
        try:
            head = file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
            if not head.lstrip().startswith(b"{"):
                return {}
            head += file.readline(max_bytes) + file.read(_HEAD_BYTES)  # Past the first line, however long.
            return {} if _JSON_LINES.search(head) else from_json(head + file.read(max_bytes))
        except (EOFError, gzip.BadGzipFile, zlib.error, ValueError):
            return {}
