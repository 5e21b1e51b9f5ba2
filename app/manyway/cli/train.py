"""`manyway train`."""

import json
from typing import Annotated, Any

import typer

from manyway.cli.connect import AsJson, DataDir, InputFile, Read, Url, connect, read_options
from manyway.cli.report import show_report, title
from manyway.cli.strategies import show_members
from manyway.cli.terminal import progress_bar, say, show_json, warn


def train(
    file: InputFile,
    target: Annotated[str | None, typer.Option(help="The column to predict.")] = None,
    name: Annotated[str | None, typer.Option(help="A name for the model.")] = None,
    strategy: Annotated[
        str | None, typer.Option(help="Such as boosted_trees or softmax.", show_default="auto")
    ] = None,
    time_limit: Annotated[float | None, typer.Option(help="Seconds that the job may run.")] = None,
    spec: Annotated[str, typer.Option(help="Further fields of POST /train, as a JSON object.")] = "{}",
    read: Read = None,
    url: Url = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Train a model on a file and report how good it is. Ctrl-C cancels the job."""
    given: dict[str, Any] = {"target": target, "name": name, "strategy": strategy, "time_limit": time_limit}
    fields = _parse_spec(spec) | {field: value for field, value in given.items() if value is not None}
    options: dict[str, Any] = read_options(read)
    with connect(url, data_dir, with_workers=True) as client:
        with progress_bar("Uploading") as advance:
            dataset = client.upload(file, **options)
            warn(dataset.warnings)
            try:
                model = client.train(
                    dataset, on_progress=lambda job: advance(job.status.capitalize(), job.progress), **fields
                )
            finally:
                client.delete_dataset(dataset.id)
        report = client.metrics(model)
        if as_json:
            show_json({"model": model, "metrics": report})
        else:
            say(f"Trained {title(model)} with {model.strategy}")
            show_report(report)
            show_members(model.spec["strategy"])


def _parse_spec(text: str) -> dict[str, Any]:
    from manyway.spec import TrainRequest

    try:
        spec = json.loads(text)
    except ValueError as error:
        raise typer.BadParameter(f"it is not JSON: {error}.", param_hint="--spec") from None
    known = TrainRequest.model_fields.keys() - {"dataset"}
    if not isinstance(spec, dict) or spec.keys() - known:
        raise typer.BadParameter(
            f"give an object with any of {', '.join(sorted(known))}.", param_hint="--spec"
        )
    return spec
