"""The app on a local data folder, behind the client, with no network between them."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import httpx
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from manyway.api.app import create_app
from manyway.client import Client
from manyway.errors import Conflict
from manyway.service.service import Service
from manyway.settings import Settings
from manyway.storage.faults import STORAGE_ERRORS, explain_fault

_CHUNK_BYTES = 2**20


@contextmanager
def local_client(settings: Settings, with_workers: bool) -> Iterator[Client]:
    service = _open(settings)
    with service if with_workers else closing(service.store):
        transport = _Transport(create_app(service, api_key=None), service.store.folder)
        with Client("http://localhost", transport=transport) as client:
            yield client


def _open(settings: Settings) -> Service:
    try:
        return Service(settings)
    except Conflict as error:
        if error.code != "data_folder_in_use":
            raise
        raise Conflict(
            error.code,
            f"{error.detail} If it is a server, talk to it with --url, as in --url localhost:8000.",
        ) from None
    except STORAGE_ERRORS as error:
        fault = explain_fault(error)
        raise type(fault)(
            fault.code, f"Cannot open {settings.data_dir}: {getattr(error, 'orig', error)}"
        ) from None


class _Transport(httpx.BaseTransport):
    """httpx's ASGI transport for a blocking client, with long replies kept out of memory."""

    def __init__(self, app: ASGIApp, folder: Path) -> None:
        self._app, self._folder = app, folder

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        body = SpooledTemporaryFile(_CHUNK_BYTES, dir=str(self._folder))  # noqa: SIM115 (the reply closes it)
        request.stream = _Sent(request.stream)
        transport = httpx.ASGITransport(partial(self._answer_into, body))
        reply = asyncio.run(transport.handle_async_request(request))
        return httpx.Response(reply.status_code, headers=reply.headers, stream=_Received(body))

    async def _answer_into(self, body: IO[bytes], scope: Scope, receive: Receive, send: Send) -> None:
        async def divert(message: Message) -> None:
            body.write(message.pop("body", b""))
            await send(message)

        await self._app(scope, receive, divert)


class _Sent(httpx.AsyncByteStream):
    def __init__(self, chunks: Any) -> None:
        self._chunks = chunks

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self._chunks:
            yield chunk
            await asyncio.sleep(0)  # Lets Ctrl-C in.


class _Received(httpx.SyncByteStream):
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def __iter__(self) -> Iterator[bytes]:
        self._file.seek(0)
        return iter(partial(self._file.read, _CHUNK_BYTES), b"")

    def close(self) -> None:
        self._file.close()
