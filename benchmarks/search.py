"""`auto`, through HTTP, against a grid search over a standardised SVC."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.data import load
from benchmarks.timing import best_time, ratio


def compare_searches(bench: Bench) -> Iterator[dict]:
    for name in ("digits", "usps", "letter"):
        if bench.wants(f"auto {name}", name):
            yield from _compare(name, bench)


def _compare(name: str, bench: Bench) -> Iterator[dict]:
    data, dataset = load(name), bench.dataset(name)
    seconds, model = best_time(lambda: bench.server.train(dataset=dataset))
    test = bench.upload(data._replace(X=data.X_test, y=data.y_test))
    accuracy = bench.server.client.post(f"/models/{model}/evaluate", json={"dataset": test}).json()[
        "accuracy"
    ]
    for peer in ("LIBSVM", "intelex SVC"):
        peer_seconds, peer_accuracy = bench.ask_peer("peer_fit.grid_search", name, peer) or (None, None)
        yield {
            "case": name,
            "HTTP s": seconds,
            "peer s": peer_seconds,
            "ratio": ratio(peer_seconds, seconds),
            "our accuracy": accuracy,
            "peer accuracy": peer_accuracy,
            "peer": peer,
        }
