"""Serves the app with uvicorn."""

import asyncio
import gc
import socket
import sys
from contextlib import suppress

import uvicorn

from manyway.api.app import create_app
from manyway.jobs.scheduling import ask_for_short_slices
from manyway.logs import log_as_json
from manyway.service.service import Service
from manyway.settings import Settings

SHUTDOWN_SECONDS = 5


class _Server(uvicorn.Server):
    """Goes on answering while its jobs drain, and then answers those who still wait for one."""

    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.to_thread(self._service.jobs.pool.stop, self._service.settings.drain_seconds)
        self._service.jobs.dismiss_watchers()
        await super().shutdown(sockets)


def run_server(settings: Settings) -> None:
    log_as_json()
    with Service(settings) as service:
        api_key, is_new = service.api_key()
        if is_new:
            print(
                f"Made an API key, shown only this once and kept in {service.store.folder / 'api-key'}.\n"
                f"Send it with each request as  Authorization: Bearer {api_key}",
                file=sys.stderr,
                flush=True,
            )
        app = create_app(service, api_key)
        gc.freeze()  # Later garbage collections skip everything imported so far.
        config = uvicorn.Config(
            app,
            host=settings.host,
            port=settings.port,
            workers=1,
            access_log=False,
            log_config=None,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        ask_for_short_slices()  # After the pool starts, or workers would inherit short time slices.
        with suppress(KeyboardInterrupt):
            _Server(config, service).run()
