"""Reads request bodies up to a size limit, and parses and writes JSON."""

import codecs
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import orjson
from fastapi import Request, Response
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from manyway.api.http.errors import invalid_fields
from manyway.errors import InvalidInput, TooLarge
from manyway.settings import Limits
from manyway.spec import TrainRequest

Body = TypeVar("Body", bound=BaseModel)
_NOT_MARKS = bytes(set(range(256)) - set(b'[]{}"'))
_FIELD = re.compile(r'"([^"]{1,60})"\s*:')


def declared_length(request: Request) -> int:
    return int(dict(request.scope["headers"]).get(b"content-length", 0))


async def stream_body(
    request: Request, write: Callable[[bytes], object], max_bytes: int, way_out: str
) -> None:
    """Pass the body to `write` chunk by chunk, up to a limit."""
    declared = declared_length(request)
    received = 0
    while declared <= max_bytes:
        # Not request.stream(): its generator is a noticeable share of a one-row prediction.
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        received += len(message["body"])
        if received > max_bytes:
            break
        write(message["body"])
        if not message.get("more_body"):
            return
    raise TooLarge("body_too_large", f"The body passes the limit of {max_bytes:,} bytes. {way_out}")


class JsonBody(NamedTuple):
    content: bytes
    max_depth: int


async def read_json_body(request: Request, limits: Limits) -> JsonBody:
    chunks: list[bytes] = []
    way_out = "Send the rows as a file, or raise MANYWAY_MAX_JSON_BYTES."
    await stream_body(request, chunks.append, limits.max_json_bytes, way_out)
    return JsonBody(b"".join(chunks), limits.max_json_depth)


def json_response(content: Any) -> Response:
    return Response(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")


def parse(kind: type[Body], body: JsonBody) -> Body:
    return validate(kind, load_object(body))


def parse_train_request(body: JsonBody) -> TrainRequest:
    document = load_object(body)
    rows = set_rows_aside(document.get("dataset"))
    request = validate(TrainRequest, document)
    if not isinstance(request.dataset, str):
        request.dataset.rows.extend(rows)
    return request


def set_rows_aside(holder: Any) -> list[Any]:
    """Empty `holder["rows"]` and return them, so that pydantic does not copy them cell by cell."""
    rows = holder.get("rows") if isinstance(holder, dict) else None
    if not isinstance(rows, list):
        return []
    if not set(map(type, rows)) <= {dict, list}:
        index = next(index for index, row in enumerate(rows) if not isinstance(row, dict | list))
        raise InvalidInput(
            "invalid_request", f"rows.{index}: A row must be an object or an array. Send one row as [[…]]."
        )
    holder["rows"] = []
    return rows


def validate(kind: type[Body], document: dict[str, Any]) -> Body:
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        raise invalid_fields(error.errors(include_input=False, include_url=False)) from None


def _check_depth(body: JsonBody) -> None:
    if body.content.count(b"[") + body.content.count(b"{") <= body.max_depth:
        return
    unescaped = body.content.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_MARKS), np.uint8)
    brackets = marks[(marks != ord('"')) & ~np.logical_xor.accumulate(marks == ord('"'))]
    depths = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1)).cumsum(
        dtype=np.int32
    )
    if depths.max(initial=0) > body.max_depth:
        raise InvalidInput(
            "invalid_json",
            f"The body is nested more deeply than MANYWAY_MAX_JSON_DEPTH, {body.max_depth}. "
            "Send rows of plain cells.",
        )


def load_object(body: JsonBody) -> dict[str, Any]:
    _check_depth(body)
    try:
        document = orjson.loads(body.content.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        fields = _FIELD.findall(error.doc[max(0, error.pos - 2000) : error.pos])
        field = f", after the field {fields[-1]!r}" if fields else ""
        raise InvalidInput(
            "invalid_json",
            f"The body is not valid JSON at line {error.lineno}, column {error.colno}{field}: {error.msg}. "
            "Send UTF-8 JSON with finite numbers, and null for a missing value.",
        ) from None
    if not isinstance(document, dict):
        raise InvalidInput("invalid_request", "The body must be a JSON object; /docs lists its fields.")
    return document
