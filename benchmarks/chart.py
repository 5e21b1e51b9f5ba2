"""The ratios of the fits as a picture."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure


def draw_ratios(rows: list[dict], path: Path) -> None:
    rows = sorted(rows, key=lambda row: row["ratio"])
    figure = Figure((8, 1 + 0.19 * len(rows)), layout="constrained")
    axes, names = figure.subplots(), [row["case"] for row in rows]
    axes.scatter([row["ratio"] for row in rows], names, color="#1f5fbf", label="in process", zorder=3)
    axes.scatter(
        [row["HTTP ratio"] for row in rows], names, color="#d97706", marker="|", label="through HTTP"
    )
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlabel="the best peer's time over Manyway's", ylim=(-1, len(rows)))
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.tick_params(axis="y", labelsize=8)
    axes.grid(color="0.92")
    axes.legend(loc="lower right")
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
