"""Run the benchmarks and print Markdown tables."""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.chart import draw_ratios
from benchmarks.default_model import compare_default_models
from benchmarks.fits import compare_fits, compare_kernel_predictions
from benchmarks.growth import measure_growth
from benchmarks.search import compare_searches
from benchmarks.serving import compare_predictions, measure_waits
from benchmarks.timing import AtLeast
from benchmarks.trees import BOOSTERS, compare_tree_fits, compare_tree_predictions
from benchmarks.uploads import compare_uploads
from manyway.engine.warm_up import warm_up
from tests.server import TINY, Server

SECTIONS = {
    "Fits": compare_fits,
    "Kernel prediction": compare_kernel_predictions,
    "Trees": compare_tree_fits,
    "Tree prediction": compare_tree_predictions,
    "Default model": compare_default_models,
    "Search": compare_searches,
    "Growth": measure_growth,
    "Uploads": compare_uploads,
    "Serving": compare_predictions,
    "Waits": measure_waits,
}


def print_table(title: str, rows: Iterable[dict]) -> list[dict]:
    printed: list[dict] = []
    for row in rows:
        if not printed:
            print(f"\n## {title}\n\n| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        print("| " + " | ".join(_cell(column, value) for column, value in row.items()) + " |", flush=True)
        printed.append(row)
    return printed


def _cell(column: str, value: object) -> str:
    if not isinstance(value, float):
        return str(value or "")
    if isinstance(value, AtLeast):
        return f"≥ {_cell(column, float(value))}"
    if "objective" in column:
        return f"{value:.7g}"
    if "accuracy" in column or "loss" in column:
        return f"{value:.4f}"
    return f"{value:,.0f}" if value >= 100 or ("MB" in column and "size" not in column) else f"{value:.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the names of the cases to run")
    parser.add_argument("--peers", default=".venv-peers/bin/python", help="the peers' Python; empty for none")
    parser.add_argument(
        "--boosters",
        nargs="*",
        type=str.lower,
        choices=[name.lower() for name in BOOSTERS],
        help="the peers of the trees; all unless given",
    )
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the fits' ratios in")
    options = parser.parse_args()
    boosters = [name for name in BOOSTERS if options.boosters is None or name.lower() in options.boosters]
    warm_up()
    with tempfile.TemporaryDirectory() as folder, Server(folder, workers=1) as server:
        server.train(**TINY)
        bench = Bench(
            server, Path(folder), options.peers or None, options.only, boosters if options.peers else []
        )
        tables = {title: print_table(title, section(bench)) for title, section in SECTIONS.items()}
    if options.chart:
        draw_ratios(tables["Fits"], options.chart)


if __name__ == "__main__":
    main()
