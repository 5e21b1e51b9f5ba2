"""Gives each request an id, counts and times it, and logs it without its query or body."""

import logging
import os
import re
import time

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from manyway.api.http.errors import REQUEST_ID, handle_error
from manyway.api.http.metrics import Metrics

_GIVEN_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}

logger = logging.getLogger("manyway.requests")


class Observer:
    def __init__(self, app: ASGIApp, metrics: Metrics, log_everything: bool) -> None:
        self._app, self._metrics, self._log_everything = app, metrics, log_everything

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status, given = time.perf_counter(), 0, dict(scope["headers"]).get(b"x-request-id")
        scope[REQUEST_ID] = given.decode() if given and _GIVEN_ID.fullmatch(given) else os.urandom(8).hex()

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", scope[REQUEST_ID].encode())]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception as error:
            logger.exception("A request failed", extra={"request_id": scope[REQUEST_ID]})
            if not status:
                await (await handle_error(Request(scope), error))(scope, receive, send_with_id)
        return self._record(scope, status, time.perf_counter() - began)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # Only known routes and methods, so that the set of Prometheus labels stays bounded.
        route = "/predict" if scope["path"] == "/predict" else getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._metrics.count_request(method, route, status, seconds)
        is_routine = status < 400 and (method == "GET" or route.endswith(("/predict", "/infer")))
        if self._log_everything or not is_routine:
            fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 4)}
            logger.info("request", extra={"request_id": scope[REQUEST_ID], **fields})
