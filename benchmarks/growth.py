"""Time and memory at ten times the rows, features and classes."""

from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench
from benchmarks.cases import RBF, REST, SOFTMAX, Case
from benchmarks.data import clouds

USUAL = {"n_rows": 10_000, "n_features": 100, "n_classes": 10}


def measure_growth(bench: Bench) -> Iterator[dict]:
    cases = [Case("growth", *method) for method in (SOFTMAX, REST, RBF)]
    cases, usual = [case for case in cases if bench.wants(case.name)], {}
    for grown in (None, *USUAL) if cases else ():
        data = clouds(**{name: size * (10 if name == grown else 1) for name, size in USUAL.items()})
        dataset = bench.upload(data)
        for case in cases:
            megabytes, model = bench.worker_growth(partial(bench.one_fit, dataset, case.strategy()))
            seconds = bench.server.client.get(f"/models/{model}/metrics").json()["fit"]["seconds"]
            yield {
                "case": f"{case.reduction} {case.learner}".strip(),
                "rows × features, classes": f"{len(data.y):,} × {data.X.shape[1]:,}, {data.y.max() + 1}",
                "fit s": seconds,
                "times the first": seconds / usual.setdefault(case, seconds),
                "matrix MB": data.X.nbytes / 1e6,
                "peak MB": megabytes,
            }
