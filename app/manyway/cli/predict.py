"""`manyway predict`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from manyway.cli.connect import AsJson, DataDir, InputFile, ModelName, Read, Url, connect, read_options
from manyway.cli.terminal import progress_bar, say, show_json, show_table, tell, warn

_SHOWN_ROWS = 20


def predict(
    model: ModelName,
    file: InputFile,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, help="A .csv, .arrow or .json file for all answers."),
    ] = None,
    keep: Annotated[list[str] | None, typer.Option(help="A column to echo. May be repeated.")] = None,
    top_k: Annotated[int | None, typer.Option(help="Give this many likeliest classes.")] = None,
    coverage: Annotated[float | None, typer.Option(help="Add sets that hold the truth this often.")] = None,
    min_confidence: Annotated[float | None, typer.Option(help="Leave a less certain label empty.")] = None,
    explain: Annotated[int | None, typer.Option(help="Add this many reasons for each label.")] = None,
    read: Read = None,
    url: Url = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Classify the rows of a file."""
    options: dict[str, Any] = read_options(read)
    options.update(keep=keep, top_k=top_k, coverage=coverage, min_confidence=min_confidence, explain=explain)
    with connect(url, data_dir) as client, TemporaryDirectory() as folder:
        answers = output or Path(folder, "answers.json" if as_json else "answers.arrow")
        if answers == Path(folder, "answers.arrow"):
            options["probabilities"] = top_k is not None  # A column per class would not fit.
        with progress_bar("Predicting"):
            warnings = client.predict_to_file(model, file, answers, **options)
        warn(warnings)
        if output and as_json:
            show_json({"output": str(output), "warnings": warnings})
        elif output:
            say(f"Wrote {output}")
        elif as_json:
            _print_file(answers)
        else:
            _show_first_rows(answers)


def _print_file(path: Path) -> None:
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            typer.echo(chunk, nl=False)
    typer.echo()


def _show_first_rows(path: Path) -> None:
    import pyarrow as pa

    with pa.memory_map(str(path)) as file:
        table = pa.ipc.open_file(file).read_all()
        show_table(table.column_names, [list(row.values()) for row in table[:_SHOWN_ROWS].to_pylist()])
    if table.num_rows > _SHOWN_ROWS:
        tell(f"The first {_SHOWN_ROWS} of {table.num_rows:,} rows. --output or --json gives all.")
