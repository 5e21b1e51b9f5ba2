"""The options that commands share, and the client that they lead to."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyway.cli.startup import prepare
from manyway.cli.terminal import tell
from manyway.errors import ManywayError

if TYPE_CHECKING:
    from manyway.client import Client

Url = Annotated[
    str | None,
    typer.Option(help="A server to talk to; its key is MANYWAY_API_KEY.", show_default="MANYWAY_URL"),
]
DataDir = Annotated[
    Path | None, typer.Option(help="The folder to work on without a server.", show_default="./manyway-data")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ModelName = Annotated[str, typer.Argument(help="An id, name, name@3 or name@alias.")]
InputFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
Read = Annotated[
    list[str] | None,
    typer.Option(metavar="OPTION=VALUE", help="How to read the file, as in sheet=2. May be repeated."),
]


def read_options(pairs: list[str] | None) -> dict[str, list[str]]:
    options: dict[str, list[str]] = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise typer.BadParameter("write it as OPTION=VALUE.", param_hint="--read")
        options.setdefault(name, []).append(value)
    return options


@contextmanager
def connect(url: str | None, data_dir: Path | None, with_workers: bool = False) -> Iterator["Client"]:
    """An error inside the block ends the command with a message and an exit code."""
    if url and data_dir:
        raise typer.BadParameter("give --url or --data-dir, not both.")
    try:
        with _client(url, data_dir, with_workers) as client:
            yield client
    except ManywayError as error:
        tell(f"Error: {error.detail} ({error.code})")
        raise typer.Exit(1) from None
    except BrokenPipeError:
        raise  # Typer leaves quietly, as `| head` expects.
    except OSError as error:
        tell(f"Error: {error}")
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        tell("Interrupted.")
        raise typer.Exit(130) from None


def _client(url: str | None, data_dir: Path | None, with_workers: bool) -> AbstractContextManager["Client"]:
    # Imported late, so that --help is quick and a remote command never loads the service.
    if not data_dir and (url := url or os.environ.get("MANYWAY_URL")):
        from manyway.client import Client

        return Client(url)
    settings = prepare(data_dir=data_dir, workers=1)
    from manyway.cli.in_process import local_client

    return local_client(settings, with_workers)
