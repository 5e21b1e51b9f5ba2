"""Requests, pages and downloads, with every refusal raised as a ManywayError."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from manyway.errors import InvalidInput, ManywayError, Unavailable
from manyway.replies import ErrorDocument

_KINDS = {kind.status: kind for kind in ManywayError.__subclasses__()}
_PAGE_ITEMS = 1000  # The largest page that the server gives.


def error_of(status: int, code: str, detail: str) -> ManywayError:
    error = _KINDS.get(status, ManywayError)(code, detail)
    error.status = status
    return error


def route(*parts: str) -> str:
    """A path in which no name, not even `..`, can lead to another endpoint."""
    for part in parts:
        if not part or "/" in part:
            raise InvalidInput("invalid_name", f"{part!r} is not an id, a name or an alias.")
    return "".join("/" + quote(part, safe="@").replace(".", "%2E") for part in parts)


class Connection:
    def __init__(self, http: httpx.Client) -> None:
        self.http = http

    def call(self, method: str, path: str, **request: Any) -> Any:
        with self._reply(method, path, **request) as reply:
            reply.read()
        try:
            return None if reply.status_code == 204 else reply.json()
        except ValueError:
            raise _unexpected(reply, 502) from None

    def items(self, path: str, limit: int | None, **filters: Any) -> list[Any]:
        items: list[Any] = []
        cursor = None
        while limit is None or len(items) < limit:
            size = _PAGE_ITEMS if limit is None else min(_PAGE_ITEMS, limit - len(items))
            page = self.call("GET", path, params=filters | {"limit": size, "cursor": cursor})
            items += page["items"]
            if (cursor := page["next"]) is None:
                break
        return items

    def download(self, destination: Path, method: str, path: str, **request: Any) -> httpx.Headers:
        """`destination` changes only once the whole reply is there."""
        destination = destination.resolve()
        if destination.exists() and not destination.is_file():
            raise InvalidInput("invalid_output", f"{destination} is not a regular file. Name one.")
        partial = destination.with_name(f".{secrets.token_hex(8)}.part")
        try:
            with partial.open("xb") as file, self._reply(method, path, **request) as reply:
                if destination.exists():
                    partial.chmod(destination.stat().st_mode)
                file.writelines(reply.iter_bytes())
            partial.replace(destination)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(destination)) from None
        finally:
            partial.unlink(missing_ok=True)
        return reply.headers

    @contextmanager
    def _reply(
        self, method: str, path: str, params: dict[str, Any] | None = None, **request: Any
    ) -> Iterator[httpx.Response]:
        query = {name: value for name, value in (params or {}).items() if value is not None}
        try:
            with self.http.stream(method, path, params=query, **request) as reply:
                if not reply.is_success:
                    raise _refusal(reply)
                yield reply
        except httpx.RequestError as error:
            url = self.http.base_url.copy_with(userinfo=b"")
            raise Unavailable("unreachable", f"No whole answer came from {url}: {error}") from error


def _refusal(reply: httpx.Response) -> ManywayError:
    reply.read()
    try:
        document = ErrorDocument.received(reply.json())
    except ValueError:
        return _unexpected(reply, reply.status_code)
    return error_of(document.status, document.code, document.detail)


def _unexpected(reply: httpx.Response, status: int) -> ManywayError:
    detail = f"The reply (HTTP {reply.status_code}) is not Manyway's. Check the URL and any proxy."
    return error_of(status, "unexpected_reply", detail)
