"""Authentication by API key, and what each key allows."""

import hmac
import re
from functools import lru_cache

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from manyway.api.http.errors import handle_error
from manyway.errors import Forbidden, ManywayError, Unauthorized
from manyway.settings import is_loopback

# These hold no user data, and a probe or a browser's address bar cannot send a key.
OPEN_PATHS = frozenset(
    {"/health", "/ready", "/v2/health/live", "/v2/health/ready", "/", "/docs", "/openapi.json"}
)
PREDICT_ONLY = "manyway.predict_only"  # in a request's scope
_PREDICTION = re.compile(r"/predict|/v2/models/.+/infer")
_HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d*)?")


class Access:
    def __init__(self, app: ASGIApp, key: str | None, predict_key: str | None) -> None:
        self._app, self._key, self._predict_key = app, key, predict_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (
            scope["type"] == "http"
            and scope["path"] not in OPEN_PATHS
            and not scope["path"].startswith("/static/")
        ):
            try:
                (self._check_key if self._key else _check_local)(scope)
            except ManywayError as refusal:
                return await (await handle_error(Request(scope), refusal))(scope, receive, send)
        return await self._app(scope, receive, send)

    def _check_key(self, scope: Scope) -> None:
        scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        is_full, is_for_predicting = (
            key and scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), key.encode())
            for key in (self._key, self._predict_key)
        )
        if is_full:
            return
        if not is_for_predicting:
            raise Unauthorized("unauthorized", "Send this server's API key as Authorization: Bearer KEY.")
        if scope["method"] != "POST" or not _PREDICTION.fullmatch(scope["path"]):
            raise only_predicts()
        scope[PREDICT_ONLY] = True


def only_predicts() -> Forbidden:
    return Forbidden(
        "predict_only", "This key can only predict, on rows that it sends. Use the full API key."
    )


def _check_local(scope: Scope) -> None:
    """Without a key, any web page that the user opens could otherwise use the server."""
    headers = dict(scope["headers"])
    host, origin = headers.get(b"host", b"localhost").lower(), headers.get(b"origin")
    if not _names_loopback(host):
        raise Forbidden(
            "foreign_host",
            "Without a key the server answers only to localhost and loopback addresses. "
            "Set MANYWAY_API_KEY to use another name.",
        )
    is_own = origin is None or origin.lower().partition(b"://")[2] == host
    if not is_own or headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin"):
        raise Forbidden("cross_site", "A page of another site may not use this server.")


@lru_cache(16)
def _names_loopback(host: bytes) -> bool:
    match = _HOST.fullmatch(host.decode("latin-1"))
    return match is not None and is_loopback(match[1] or match[2])
