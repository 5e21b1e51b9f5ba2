"""The commands that look at stored models and jobs, and move models in and out."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from manyway.cli.connect import AsJson, DataDir, InputFile, ModelName, Url, connect
from manyway.cli.report import show_report, title, versioned_name
from manyway.cli.strategies import show_members
from manyway.cli.terminal import progress_bar, say, show_json, show_table

Limit = Annotated[int, typer.Option(min=1, help="List this many at most.")]


def metrics(model: ModelName, url: Url = None, data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Show how good a model is."""
    with connect(url, data_dir) as client:
        if as_json:
            return show_json(client.metrics(model))
        found = client.model(model)
        show_report(client.metrics(found))
        return show_members(found.spec["strategy"])


def models(
    name: Annotated[str | None, typer.Option(help="Only the versions of this name.")] = None,
    limit: Limit = 100,
    url: Url = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """List models, newest first."""
    with connect(url, data_dir) as client:
        found = client.models(name, limit)
    if as_json:
        return show_json(found)
    return show_table(
        ("Model", "Name", "Aliases", "Strategy", "Accuracy", "Created"),
        [
            (m.id, versioned_name(m), ", ".join(m.aliases) or None, m.strategy, m.accuracy, m.created_at)
            for m in found
        ],
    )


def jobs(
    status: Annotated[str | None, typer.Option(help="Only jobs in this state, such as failed.")] = None,
    limit: Limit = 100,
    url: Url = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """List training jobs, newest first."""
    with connect(url, data_dir) as client:
        found = client.jobs(status, limit)
    if as_json:
        return show_json(found)
    return show_table(
        ("Job", "Name", "Status", "Progress", "Created", "Error"),
        [
            (j.job_id, j.name, j.status, f"{j.progress:.0%}", j.created_at, j.error and j.error.code)
            for j in found
        ],
    )


def export(
    model: ModelName,
    output: Annotated[Path, typer.Argument(dir_okay=False, help="ONNX if it ends in .onnx.")],
    url: Url = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Write a model to a file."""
    format: Literal["manyway", "onnx"] = "onnx" if output.suffix.lower() == ".onnx" else "manyway"
    with connect(url, data_dir) as client, progress_bar("Exporting"):
        client.export_model(model, output, format)
    if as_json:
        show_json({"output": str(output), "format": format})
    else:
        say(f"Wrote {output}")


def import_(
    file: InputFile,
    name: Annotated[str | None, typer.Option(help="A name for the model.")] = None,
    url: Url = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Add a model that `export` wrote."""
    with connect(url, data_dir) as client, progress_bar("Importing"):
        model = client.import_model(file, name)
    if as_json:
        show_json(model)
    else:
        say(f"Imported {title(model)}")
