"""Training time: Manyway in process and through HTTP, and the best peer."""

import io
import json
import os
import subprocess
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from pydantic import TypeAdapter

from benchmarks.cases import Case
from benchmarks.data import load
from benchmarks.objectives import linear_objective
from benchmarks.timing import THREADS, best_time
from manyway.engine.problem import Control, Problem
from manyway.spec import Strategy
from manyway.training.strategies import fit_recipe, make_recipe
from tests.server import Server

# A peer is given up on at this multiple of our time, but never within the first seconds.
PATIENCE, LEAST_PATIENCE_SECONDS = 25, 10


def compare_fits(cases: list[Case], server: Server, peer_python: str) -> Iterator[dict]:
    for case in cases:
        try:
            yield _compare(case, server, peer_python)
        except FileNotFoundError as missing:
            print(f"Skipped {case.name}: {missing}")


def _compare(case: Case, server: Server, peer_python: str) -> dict:
    data = load(case.data)
    problem = Problem(data.X, data.y, int(data.y.max()) + 1, np.ones(len(data.y)))
    strategy = TypeAdapter(Strategy).validate_python(case.strategy())
    recipe = make_recipe(strategy, problem.n_classes, 0, lambda: problem)
    seconds, fit = best_time(lambda: fit_recipe(recipe, problem, Control(threads=THREADS)))
    machines, decoder = fit.machines, recipe.decoder
    objective = linear_objective(
        case, data.X, data.y, machines.weights, machines.intercepts, decoder.codebook
    )

    request = {"dataset": _uploaded(server, case.data), "strategy": case.strategy(), "validation": "none"}
    http_seconds, _ = best_time(lambda: server.train(**request, preprocess={"scale": "none"}))

    limit = max(PATIENCE * seconds, LEAST_PATIENCE_SECONDS)
    peer = _ask_peer(
        peer_python, case=case, codebook=decoder.codebook.tolist(), optimum=objective, limit=limit
    )

    def accuracy(margins) -> float:
        return float(np.mean(decoder.scores(np.asarray(margins)).argmax(axis=1) == data.y_test))

    peer_seconds = peer["seconds"] if peer else limit
    return {
        "case": case.name,
        "ours s": seconds,
        "HTTP s": http_seconds,
        "peer s": peer_seconds,
        "ratio": peer_seconds / seconds,
        "HTTP ratio": peer_seconds / http_seconds,
        "our objective": objective,
        "peer objective": peer and peer["objective"],
        "our accuracy": accuracy(machines.margins(data.X_test)),
        "peer accuracy": peer and accuracy(peer["margins"]),
        "peer": f"{peer['peer']}, tol {peer['tol']:g}"
        if peer
        else "none finished: the ratio is a lower bound",
    }


@lru_cache(maxsize=1)
def _uploaded(server: Server, name: str) -> str:
    data, file = load(name), io.BytesIO()
    np.savez(file, X=data.X, y=data.y)
    return server.upload(file.getvalue(), "data.npz")


def _ask_peer(python: str, **request) -> dict | None:
    # NumPy and SciPy each bring a BLAS; with idle threads spinning, the two would slow the peer down.
    environment = os.environ | {"OPENBLAS_THREAD_TIMEOUT": "4"}
    command = [python, "-m", "benchmarks.peer_fit"]
    reply = subprocess.check_output(command, input=json.dumps(request), text=True, env=environment)
    return json.loads(reply)
