"""Streams an uploaded file, raw or multipart, to disk. A small one stays in memory."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from functools import partial

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from manyway.api.http.bodies import declared_length, stream_body
from manyway.api.http.parameters import check_file
from manyway.errors import InvalidInput
from manyway.service.datasets import Upload
from manyway.service.service import Service

_MAX_HEADER_BYTES = 16 * 2**10
_MAX_BYTES_IN_MEMORY = 16 * 2**20

Write = Callable[[bytes | memoryview], object]


@asynccontextmanager
async def receive_table(
    request: Request, service: Service, options: Collection[str] = ()
) -> AsyncIterator[Upload]:
    """A file of rows. `options` are those that the route would read from a JSON request."""
    async with receive_upload(request, service) as upload:
        await run_in_threadpool(check_file, upload, service.settings.max_upload_bytes, options)
        yield upload


@asynccontextmanager
async def receive_upload(request: Request, service: Service) -> AsyncIterator[Upload]:
    if 0 < declared_length(request) <= _MAX_BYTES_IN_MEMORY:
        pieces: list[bytes | memoryview] = []
        hints = await _receive(request, service, pieces.append)
        yield Upload(b"".join(pieces), *hints)
        return
    with service.store.blobs.scratch() as path:
        # Not "wb": ext4 sends a truncated file to the disk when it is closed.
        with path.open("ab") as file:
            hints = await _receive(request, service, file.write)
        yield Upload(path, *hints)


async def _receive(request: Request, service: Service, write: Write) -> tuple[str | None, str | None]:
    """Gives the file's name and media type."""
    way_out = "Send fewer rows, or raise MANYWAY_MAX_UPLOAD_BYTES."
    stream_into = partial(stream_body, request, max_bytes=service.settings.max_upload_bytes, way_out=way_out)
    media_type, parameters = parse_options_header(request.headers.get("content-type"))
    filename = b""
    if media_type.lower() == b"multipart/form-data":
        form = _FileForm(write)
        await form.read(stream_into, parameters.get(b"boundary", b""))
        filename, media_type = form.filename, form.media_type
    else:
        await stream_into(write)
    return filename.decode(errors="replace") or None, media_type.decode("latin-1") or None


class _FileForm:
    """A multipart form whose only part, `file`, goes straight into `destination`."""

    def __init__(self, destination: Write) -> None:
        self.filename = b""
        self.media_type = b""
        self._destination = destination
        self._headers = b""
        self._has_file = False
        self._complete = False

    async def read(self, stream_into: Callable[..., Awaitable[None]], boundary: bytes) -> None:
        try:
            parser = MultipartParser(
                boundary,
                {
                    "on_header_field": self._add_to_headers,
                    "on_header_value": self._add_to_headers,
                    "on_header_end": lambda: self._add_to_headers(b"\n", 0, 1),
                    "on_headers_finished": self._start_file,
                    "on_part_data": self._write,
                    "on_end": self._finish,
                },
            )
            await stream_into(parser.write)
        except FormParserError:
            raise _bad_form("does not follow the multipart format") from None
        if not (self._has_file and self._complete):
            raise _bad_form("has no complete file")

    def _add_to_headers(self, data: bytes, start: int, end: int) -> None:
        self._headers += data[start:end]
        if len(self._headers) > _MAX_HEADER_BYTES:
            raise _bad_form("has overlong headers")

    def _header(self, name: bytes) -> tuple[bytes, dict[bytes, bytes]]:
        lines = (line for line in self._headers.split(b"\n") if line.lower().startswith(name))
        return parse_options_header(next(lines, b"")[len(name) :])

    def _start_file(self) -> None:
        _, disposition = self._header(b"content-disposition")
        if self._has_file or disposition.get(b"name") != b"file":
            raise _bad_form("must have exactly one part, named file")
        self._has_file = True
        self.filename = disposition.get(b"filename", b"")
        self.media_type, _ = self._header(b"content-type")

    def _write(self, data: bytes, start: int, end: int) -> None:
        self._destination(memoryview(data)[start:end])

    def _finish(self) -> None:
        self._complete = True


def _bad_form(fault: str) -> InvalidInput:
    return InvalidInput(
        "invalid_upload",
        f"The form {fault}. Send it as curl -F file=@data.csv does, with options in the query.",
    )
