"""Results go to stdout and everything else to stderr. Users' text is never markup or an escape."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

_PIPE_WIDTH = 10_000


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def say(text: str) -> None:
    print(printable(text))


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"Warning: {warning}")


def show_json(value: Any) -> None:
    print(json.dumps(value, default=lambda reply: reply.model_dump(mode="json", exclude_unset=True)))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table, rows = Table(box=None, pad_edge=False), list(rows)
    for at, header in enumerate(headers):
        is_number = any(isinstance(row[at], int | float) for row in rows)
        table.add_column(_cell(header), justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    # A pipe gets a whole row on each line.
    Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH).print(table)


def _cell(value: Any) -> Text:
    if isinstance(value, float):
        value = f"{value:.3f}"
    elif isinstance(value, datetime):
        value = f"{value.astimezone():%Y-%m-%d %H:%M}"
    return Text("-" if value is None else printable(str(value)))


@contextmanager
def progress_bar(activity: str) -> Iterator[Callable[[str, float], None]]:
    """Pulses until it is told an activity and the share of it that is done."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(activity, total=None)
        yield lambda activity, share: progress.update(task, description=activity, completed=share, total=1)
