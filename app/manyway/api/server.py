"""Serves the app with uvicorn."""

import gc
import socket
import sys
from contextlib import suppress

import uvicorn

from manyway.api.app import create_app
from manyway.service.jobs import Jobs
from manyway.service.service import Service
from manyway.settings import Settings

SHUTDOWN_SECONDS = 5


class _Server(uvicorn.Server):
    """Answers those who wait for a job before it stops, rather than cutting them off."""

    def __init__(self, config: uvicorn.Config, jobs: Jobs) -> None:
        super().__init__(config)
        self._jobs = jobs

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._jobs.dismiss_watchers()
        await super().shutdown(sockets)


def run_server(settings: Settings) -> None:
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
        gc.freeze()  # Spares each later collection a walk over everything imported.
        config = uvicorn.Config(
            app,
            host=settings.host,
            port=settings.port,
            workers=1,
            access_log=settings.access_log,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        with suppress(KeyboardInterrupt):
            _Server(config, service.jobs).run()
