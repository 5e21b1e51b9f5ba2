"""Training time: Manyway in process and through HTTP, and the best peer."""

from collections.abc import Iterator

import numpy as np
from pydantic import TypeAdapter

from benchmarks.bench import Bench
from benchmarks.cases import CASES, Case
from benchmarks.data import load
from benchmarks.objectives import dual_objective, linear_objective
from benchmarks.timing import THREADS, best_time, ratio
from manyway.engine.kernel.machines import KernelMachines
from manyway.engine.problem import Control, Problem
from manyway.spec import Strategy
from manyway.training.fitting.recipes import fit_recipe, make_recipe

# A peer is given up on at this multiple of our time; on a quick case it gets more.
PATIENCE, QUICK_PATIENCE, QUICK_SECONDS = 12, 50, 6


def compare_fits(bench: Bench) -> Iterator[dict]:
    return (_compare(case, bench) for case in CASES if bench.wants(f"fit {case.name}", case.data))


def compare_kernel_predictions(bench: Bench) -> Iterator[dict]:
    for case in CASES:
        is_usual = (case.reduction, case.learner) == ("one_vs_one", "rbf")
        if is_usual and bench.wants(f"kernel prediction {case.data}", case.data):
            yield _compare_prediction(case, bench)


def prepared(case: Case):
    """The decoder, and a function that fits the machines."""
    data = load(case.data)
    problem = Problem(data.X, data.y, int(data.y.max()) + 1, np.ones(len(data.y)))
    strategy = TypeAdapter(Strategy).validate_python(case.strategy())
    recipe = make_recipe(strategy, problem.n_classes, 0, lambda view: problem)
    return recipe.decoder, lambda: fit_recipe(recipe, problem, Control(threads=THREADS))


def _compare(case: Case, bench: Bench) -> dict:
    data, (decoder, fit_machines) = load(case.data), prepared(case)
    seconds, fit = best_time(fit_machines)
    machines, kernel = fit.machines, None
    if isinstance(machines, KernelMachines):
        kernel = _svc_arguments(machines)
        objective = dual_objective(kernel, machines.support, machines.coefficients)
    else:
        objective = linear_objective(
            case, data.X, data.y, machines.weights, machines.intercepts, decoder.codebook
        )
    dataset = bench.dataset(case.data)
    megabytes, (http_seconds, _) = bench.worker_growth(
        lambda: best_time(lambda: bench.one_fit(dataset, case.strategy()))
    )
    limit = max(PATIENCE * seconds, min(QUICK_PATIENCE * seconds, QUICK_SECONDS))
    peer = bench.ask_peer("peer_fit.best_fit", case, decoder.codebook, kernel, objective, limit)

    def accuracy(margins) -> float:
        return float(np.mean(decoder.scores(np.asarray(margins)).argmax(axis=1) == data.y_test))

    peer_seconds = peer["seconds"] if peer else bench.peer_python and limit
    return {
        "case": case.name,
        "ours s": seconds,
        "HTTP s": http_seconds,
        "peer s": peer_seconds,
        "ratio": ratio(peer_seconds, seconds),
        "HTTP ratio": ratio(peer_seconds, http_seconds),
        "our objective": objective,
        "peer objective": peer and peer["objective"],
        "our accuracy": accuracy(machines.margins(data.X_test)),
        "peer accuracy": peer and accuracy(peer["margins"]),
        "peak MB": megabytes,
        "peer": f"{peer['peer']}, tol {peer['tol']:g}"
        if peer
        else bench.peer_python and "stopped unfinished",
    }


def _compare_prediction(case: Case, bench: Bench) -> dict:
    rows, (decoder, fit_machines) = load(case.data).X_test, prepared(case)
    machines = fit_machines().machines
    seconds, _ = best_time(lambda: decoder.scores(machines.margins(rows, THREADS)).argmax(axis=1))
    peer_seconds = bench.ask_peer("peer_fit.kernel_prediction", case, _svc_arguments(machines))
    return {
        "case": f"{case.data}, {len(rows):,} rows",
        "ours s": seconds,
        "peer s": peer_seconds,
        "ratio": ratio(peer_seconds, seconds),
    }


def _svc_arguments(machines: KernelMachines) -> dict:
    kernel = machines.kernel
    if kernel.name == "rbf":
        return {"kernel": "rbf", "gamma": kernel.gamma}
    return {"kernel": "poly", "gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
