"""`auto`, through HTTP, on real tables, beside the peers' figures that are recorded with them."""

import csv
from collections.abc import Iterator
from statistics import fmean

from pyarrow import parquet

import manyway
from benchmarks.bench import Bench
from benchmarks.data import data_file, table_file
from benchmarks.timing import THREADS, best_time, median_time
from manyway.cli.strategies import members, method_name

PEERS = ("LightGBM", "AutoGluon")
FIGURES = {"accuracy": "accuracy", "loss": "log_loss"}
TOTALLED = ("job s", "size MB")


def compare_default_models(bench: Bench) -> Iterator[dict]:
    rows = []
    for name in bench.tables("default"):
        rows.append(_measure(name, bench))
        yield rows[-1]
    if rows:
        summary = {column: _summary(column, [row[column] for row in rows]) for column in rows[0]}
        yield summary | {"case": "mean; total s and MB"}


def _summary(column: str, values: list) -> float | None:
    if not all(isinstance(value, float) for value in values):
        return None
    return sum(values) if column in TOTALLED else fmean(values)


def _measure(name: str, bench: Bench) -> dict:
    client, path = bench.server.client, bench.folder / "default.manyway"
    train, test = bench.upload_table(name, "train"), bench.upload_table(name, "test")
    seconds, model = best_time(lambda: bench.server.train(dataset=train, target="target"))
    report = client.post(f"/models/{model}/evaluate", json={"dataset": test}).raise_for_status().json()
    path.write_bytes(client.get(f"/models/{model}/export").raise_for_status().content)
    rows = parquet.read_table(table_file(name, "test")).drop_columns("target").to_pylist()
    strategy, recorded = client.get(f"/models/{model}").json()["spec"]["strategy"], _recorded(name)
    row = {"case": name}
    for title, figure in FIGURES.items():
        row[f"our {title}"] = report[figure]
        row |= {f"{peer} {title}": recorded.get(f"{peer.lower()}_{figure}") for peer in PEERS}
    blended = [f"{weight:.2f} {method_name(member)}" for member, weight in members(strategy)]
    return row | {
        "job s": seconds,
        "size MB": path.stat().st_size / 1e6,
        "one row ms": 1e3
        * median_time(manyway.load(path, THREADS).predict_proba, rows.__getitem__, len(rows)),
        "members": " + ".join(blended) or method_name(strategy),
    }


def _recorded(name: str) -> dict[str, float]:
    path = data_file("tables/peers.csv")
    for row in csv.DictReader(path.read_text().splitlines() if path.exists() else []):
        if row.pop("table") == name:
            return {column: float(value) for column, value in row.items() if value}
    return {}
