"""`boosted_trees` beside other boosters: the time to fit and to predict, and the test log loss."""

from collections.abc import Iterator

import numpy as np
from pyarrow import parquet

from benchmarks.bench import Bench
from benchmarks.data import SETS, load, table_file
from benchmarks.objectives import log_loss
from benchmarks.timing import BATCH_ROWS, THREADS, AtLeast, best_time, median_time, ratio
from manyway.engine.problem import Control, Problem
from manyway.local import table_of_frame
from manyway.matrix import Matrix
from manyway.model.learners.registry import family_for
from manyway.spec import BoostedTrees, TrainSpec
from manyway.training.data.training_set import read_training_set
from manyway.training.fitting.folds import Folds
from manyway.training.fitting.recipes import fit_recipe, make_recipe

RIVALS = ("LightGBM", "XGBoost")  # A ratio is to the faster of these.
BOOSTERS = (*RIVALS, "CatBoost")
MATRICES = ("letter", "fashion", "million", "million_binary")
# A peer is stopped at this multiple of our time, within these bounds.
PATIENCE, LEAST_SECONDS, MOST_SECONDS = 30, 20, 150


def compare_tree_fits(bench: Bench) -> Iterator[dict]:
    for name in bench.tables("trees"):
        yield _compare(name, bench)
    for name in MATRICES:
        if bench.wants(f"trees {name}", name):
            yield _compare(name, bench)


def compare_tree_predictions(bench: Bench) -> list[dict]:
    """They were timed along with the fits, so that nothing is fitted twice."""
    return bench.tree_predictions


def _compare(name: str, bench: Bench) -> dict:
    problem, rows, labels = _matrix(name) if name in SETS else _table(name)
    recipe = make_recipe(BoostedTrees(), problem.n_classes, 0, lambda view: problem)
    seconds, fit = best_time(lambda: fit_recipe(recipe, problem, Control(threads=THREADS)))
    dataset, target = (
        (bench.dataset(name), None) if name in SETS else (bench.upload_table(name, "train"), "target")
    )
    http_seconds, _ = best_time(lambda: bench.one_fit(dataset, "boosted_trees", target))
    limit = min(max(PATIENCE * seconds, LEAST_SECONDS), MOST_SECONDS)
    peers = {peer: bench.ask_peer("peer_trees.measure", peer, name, limit) for peer in bench.boosters}
    bench.tree_predictions.append({"case": name, **_predictions(fit.machines, rows, peers)})
    best = _fastest(peers, "fit")
    row = {
        "case": name,
        "rows × columns, classes": "{:,} × {:,}, {}".format(*problem.features.shape, problem.n_classes),
        "ours s": seconds,
        "HTTP s": http_seconds,
        "ratio": ratio(best, seconds),
        "HTTP ratio": ratio(best, http_seconds),
        **{f"{peer} s": _time(result, "fit") for peer, result in peers.items()},
        "our loss": log_loss(fit.machines.margins(rows, THREADS), labels),
        **{f"{peer} loss": result["loss"] for peer, result in peers.items()},
    }
    return row | {"unfinished": ", ".join(peer for peer, result in peers.items() if result["stopped"])}


def _predictions(machines, rows: Matrix, peers: dict[str, dict]) -> dict:
    batch, peer_batch, peer_row = (
        rows[:BATCH_ROWS],
        _fastest(peers, "batch", 1e3),
        _fastest(peers, "row", 1e6),
    )
    our_batch = 1e3 * best_time(lambda: machines.margins(batch, THREADS))[0]
    our_row = 1e6 * median_time(machines.margins, rows.__getitem__, rows.shape[0])
    return {
        "batch rows": f"{batch.shape[0]:,}",
        "ours ms": our_batch,
        "peer ms": peer_batch,
        "batch ratio": ratio(peer_batch, our_batch),
        "one row, ours µs": our_row,
        "one row, peer µs": peer_row,
        "row ratio": ratio(peer_row, our_row),
    }


def _time(result: dict, work: str, unit: float = 1) -> float:
    """A stopped peer has fewer trees than it wanted, so its predictions are too quick as well."""
    return (AtLeast if result["stopped"] else float)(unit * result[work])


def _fastest(peers: dict[str, dict], work: str, unit: float = 1) -> float | None:
    return min((_time(peers[peer], work, unit) for peer in RIVALS if peer in peers), default=None)


def _matrix(name: str) -> tuple[Problem, Matrix, np.ndarray]:
    X, y, X_test, y_test = load(name)
    return Problem(X, y, int(y.max()) + 1, np.ones(len(y))), X_test, y_test


def _table(name: str) -> tuple[Problem, Matrix, np.ndarray]:
    """As the tree family sees it: the problem, the test rows and their labels."""
    train, test = (parquet.read_table(table_file(name, part)) for part in ("train", "test"))
    data = read_training_set(TrainSpec(target="target"), table_of_frame(train))
    view, problem, _ = Folds(data, "none", []).get(None, family_for(BoostedTrees()).view)
    classes = [str(label) for label in data.classes]
    labels = np.array([classes.index(str(label)) for label in test["target"].to_pylist()])
    return problem, view.matrix(data.schema.read(table_of_frame(test))), labels
