"""Serves the app with uvicorn."""

import gc
import sys

import uvicorn

from manyway.api.app import create_app
from manyway.service.service import Service
from manyway.settings import Settings

SHUTDOWN_SECONDS = 5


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
        uvicorn.run(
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
