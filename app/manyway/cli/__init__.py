"""The `manyway` command."""

import typer

from manyway.cli.catalogue import export, import_, jobs, metrics, models
from manyway.cli.predict import predict
from manyway.cli.serve import serve
from manyway.cli.train import train

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (serve, train, predict, metrics, models, jobs, export):
    app.command()(command)
app.command("import")(import_)


@app.callback()
def _describe() -> None:
    """Multiclass classification as a service."""


def main() -> None:
    app(prog_name="manyway")
