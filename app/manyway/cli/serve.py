"""`manyway serve`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from manyway.cli.startup import prepare
from manyway.errors import ManywayError


def serve(
    host: Annotated[str | None, typer.Option(help="Address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="Port to listen on.", show_default="8000")] = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="Where data and models are kept.", show_default="./manyway-data")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Jobs that train at once.", show_default="one per core, up to 4")
    ] = None,
) -> None:
    """Run the service. Each option can also be set as MANYWAY_<OPTION>."""
    settings = prepare(host=host, port=port, data_dir=data_dir, workers=workers)
    from manyway.api.server import run_server
    from manyway.storage.faults import STORAGE_ERRORS

    # Uvicorn raises the signal again once it has stopped. Leave by an exception, so that workers are stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        run_server(settings)
    except (ManywayError, *STORAGE_ERRORS) as error:
        sys.exit(f"Cannot serve: {getattr(error, 'orig', error)}")
