"""The `manyway` command."""

import typer

from manyway.cli.serve import serve

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(serve)


@app.callback()
def _describe() -> None:
    """Multiclass classification as a service."""


def main() -> None:
    app(prog_name="manyway")
