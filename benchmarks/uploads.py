"""An upload through HTTP, until it is safe on disk, against only reading the file."""

from collections.abc import Iterator

import numpy as np

from benchmarks.bench import Bench
from benchmarks.data import clouds
from benchmarks.files import FORMATS, saved, table_of
from benchmarks.load import http_request, run_load
from benchmarks.timing import best_time

ROWS, FEWER_ROWS = 200_000, {"xlsx": 10_000, "arff": 50_000, "json": 50_000, "libsvm": 50_000}


def compare_uploads(bench: Bench) -> Iterator[dict]:
    return (_compare(name, bench) for name in FORMATS if bench.wants(f"upload {name}"))


def _compare(name: str, bench: Bench) -> dict:
    data = clouds(FEWER_ROWS.get(name, ROWS), 30, 10)
    content = saved(table_of(data.X.astype(np.float64).round(4), y=data.y), name)
    path = bench.folder / "upload"
    path.write_bytes(content)

    def read() -> None:
        with path.open("rb") as file:
            FORMATS[name].read(path if FORMATS[name].reader == "pyarrow" else file)

    request = http_request(f"/datasets?format={name}", content)
    seconds = min(run_load(bench.server.settings["port"], request, seconds=1.5).latencies)
    reader_seconds, _ = best_time(read)
    return {
        "case": f"{name}, {len(data.y):,} rows",
        "MB": len(content) / 1e6,
        "HTTP s": seconds,
        "reader s": reader_seconds,
        "times the reader": seconds / reader_seconds,
        "reader": FORMATS[name].reader,
    }
