"""Every error as an RFC 9457 problem document."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from manyway.errors import InvalidInput, ManywayError
from manyway.replies import ErrorDocument
from manyway.storage.faults import STORAGE_ERRORS, explain_fault

MEDIA_TYPE = "application/problem+json"
EXPECTED_ERRORS = (
    ManywayError,
    RequestValidationError,
    HTTPException,
    ClientDisconnect,
    RecursionError,
    *STORAGE_ERRORS,
)
REQUEST_ID = "manyway.request_id"  # in a request's scope
_MAX_FAULTS = 5  # Keeps a message readable.
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}, 503: {"Retry-After": "5"}}

logger = logging.getLogger("manyway.requests")


class ProtocolError(BaseModel):
    """What the Open Inference Protocol has in place of a problem document."""

    error: str


def problem_response(problem: ErrorDocument, headers: Mapping[str, str] | None = None) -> Response:
    return Response(problem.model_dump_json(exclude_none=True), problem.status, headers, MEDIA_TYPE)


def invalid_fields(faults: Sequence[Mapping[str, Any]]) -> InvalidInput:
    """Pydantic's errors as sentences, without the offending values, which may be huge or not JSON."""
    return InvalidInput("invalid_request", " ".join(_sentence(fault) for fault in faults[:_MAX_FAULTS]))


def _sentence(fault: Mapping[str, Any]) -> str:
    place = ".".join(str(step)[:60] for step in fault["loc"]) or "body"
    if fault["type"] == "extra_forbidden":
        return f"{place}: There is no such field; /docs lists the known ones."
    return f"{place}: {fault['msg'].removeprefix('Value error, ')[:300]}."


async def handle_error(request: Request, error: Exception) -> Response:
    problem = _problem(request, error)
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(problem.status)
    if request.scope["path"].split("/")[1:2] == ["v2"]:
        return Response(
            ProtocolError(error=problem.detail).model_dump_json(), problem.status, headers, "application/json"
        )
    return problem_response(problem, headers)


def _problem(request: Request, error: Exception) -> ErrorDocument:
    request_id = request.scope.get(REQUEST_ID)
    if isinstance(error, RequestValidationError):
        error = invalid_fields(error.errors())
    if isinstance(error, RecursionError):  # A file's parser takes deeper values than Python can walk.
        error = InvalidInput("invalid_json", "A value is nested too deeply. Send rows of plain cells.")
    if isinstance(error, STORAGE_ERRORS):
        logger.error("Storage failed", exc_info=error, extra={"request_id": request_id})
        error = explain_fault(error)
    if isinstance(error, ManywayError):
        return ErrorDocument.of(error.status, error.code, error.detail)
    if isinstance(error, HTTPException):
        code = "method_not_allowed" if error.status_code == 405 else "route_not_found"
        detail = f"There is no {request.method} {request.scope['path'][:120]!r}. /docs lists the endpoints."
        return ErrorDocument.of(error.status_code, code, detail)
    if isinstance(error, ClientDisconnect):
        return ErrorDocument.of(400, "incomplete_body", "The body broke off. Send it again.")
    return ErrorDocument.of(
        500, "internal_error", f"The server failed. Its log says why, under the request id {request_id}."
    )


def install_error_handlers(app: FastAPI) -> None:
    for kind in (*EXPECTED_ERRORS, Exception):
        app.add_exception_handler(kind, handle_error)
