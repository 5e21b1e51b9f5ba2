"""Chooses the format of a prediction's reply, and sends it."""

import json
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from manyway.api.docs import examples
from manyway.service.output import SPOOL_MEMORY_BYTES, Format, Output
from manyway.service.predictions import Batch

JSON = "application/json"
FORMATS: dict[str, Format] = {
    JSON: "json",
    "text/csv": "csv",
    "application/vnd.apache.arrow.stream": "arrow_stream",
    "application/vnd.apache.arrow.file": "arrow_file",
}
MODEL_HEADER = "Manyway-Model-Id"
WARNINGS_HEADER = "Manyway-Warnings"
TABLE_CONTENT = {name: {"schema": {"type": "string", "format": "binary"}} for name in FORMATS if name != JSON}
DOCUMENTED_REPLY: dict[str, Any] = {
    "description": "The answers. A table has the kept columns, `label`, `confidence` and `p:<class>`.",
    "content": TABLE_CONTENT
    | {
        JSON: {"example": examples.PREDICTION},
        "text/csv": {"schema": {"type": "string"}, "example": examples.PREDICTION_CSV},
    },
    "headers": {
        MODEL_HEADER: {"description": "With a table: the model's id.", "schema": {"type": "string"}},
        WARNINGS_HEADER: {"description": "With a table: `warnings` as JSON.", "schema": {"type": "string"}},
    },
}

# Proxies commonly allow 4 KiB for all of a reply's headers.
_MAX_WARNING_BYTES = 3000
_QUALITY = re.compile(r";\s*q=([01](?:\.[0-9]*)?)")


@lru_cache(64)
def accepted_type(accept: bytes) -> str:
    """The media type that an Accept header prefers; JSON if it names none of ours."""
    qualities = {}
    for entry in accept.decode("latin-1").lower().split(","):
        media_type, quality = entry.partition(";")[0].strip(), _QUALITY.search(entry)
        if media_type in FORMATS:
            qualities[media_type] = float(quality[1]) if quality else 1.0
    return max(filter(qualities.get, qualities), key=qualities.__getitem__, default=JSON)


async def respond(answer: Callable[[], Iterable[Batch]], media_type: str, folder: Path) -> Response:
    """Read, answer and write on a thread."""

    def build() -> Response:
        output = Output(folder)
        with output.files:
            output.write(answer(), FORMATS[media_type])
            headers = {"Content-Length": str(output.size)}
            if media_type != JSON:
                headers |= {MODEL_HEADER: output.model_id, WARNINGS_HEADER: _header_text(output.warnings)}
            if output.size <= SPOOL_MEMORY_BYTES:
                return Response(b"".join(output.chunks()), 200, headers, media_type)
            return _LongResponse(output, headers, media_type)

    return await run_in_threadpool(build)


class _LongResponse(StreamingResponse):
    """Takes over the output's files, and closes them even if the client leaves."""

    def __init__(self, output: Output, headers: dict[str, str], media_type: str) -> None:
        super().__init__(output.chunks(), 200, headers, media_type)
        self._files = output.files.pop_all()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._files:
            await super().__call__(scope, receive, send)


def _header_text(warnings: list[str]) -> str:
    """A short JSON list in printable ASCII, whatever text of the user's the warnings quote."""
    shown: list[str] = []
    for warning in warnings:
        if len(json.dumps([*shown, warning])) <= _MAX_WARNING_BYTES:
            shown.append(warning)
    if len(shown) < len(warnings):
        shown.append(f"{len(warnings) - len(shown)} more warnings do not fit here; a JSON reply has all.")
    return json.dumps(shown)
