"""Run the benchmarks and print a Markdown table."""

import argparse
import re
import tempfile
from collections.abc import Iterable

from benchmarks.cases import CASES
from benchmarks.fits import compare_fits
from manyway.engine.warm_up import warm_up
from tests.server import Server


def print_table(rows: Iterable[dict]) -> None:
    for number, row in enumerate(rows):
        if number == 0:
            print("\n| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        print("| " + " | ".join(_cell(column, value) for column, value in row.items()) + " |", flush=True)


def _cell(column: str, value: object) -> str:
    if isinstance(value, float):
        return (
            f"{value:.7g}"
            if "objective" in column
            else f"{value:.4f}"
            if "accuracy" in column
            else f"{value:.3g}"
        )
    return "" if value is None else str(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="a regular expression; runs the cases whose name it matches"
    )
    parser.add_argument("--peers", default=".venv-peers/bin/python", help="the Python that has the peers")
    options = parser.parse_args()
    warm_up()
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        print_table(
            compare_fits(
                [case for case in CASES if re.search(options.only, case.name)], server, options.peers
            )
        )


if __name__ == "__main__":
    main()
