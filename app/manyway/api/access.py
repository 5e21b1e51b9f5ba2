"""The API key check."""

import hmac

from starlette.types import ASGIApp, Receive, Scope, Send

from manyway.api.problems import problem_response
from manyway.service.replies import Problem

# These hold no user data, and a probe or a browser's address bar cannot send a key.
OPEN_PATHS = frozenset({"/health", "/docs", "/openapi.json"})


class RequireKey:
    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app = app
        self._key = key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in OPEN_PATHS or self._has_key(scope):
            await self._app(scope, receive, send)
            return
        problem = Problem.of(401, "unauthorized", "Send this server's API key as Authorization: Bearer KEY.")
        await problem_response(problem, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    def _has_key(self, scope: Scope) -> bool:
        scheme, _, key = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        return scheme.lower() == b"bearer" and hmac.compare_digest(key.strip(), self._key)
