"""The peers' best time on one case. Runs in the peers' own environment, with JSON in and out.

Each solver goes down a ladder of tolerances until it is within 0.1% of the optimum; a try is stopped once it
is clearly slower than the best so far. That search is long, so its shortlist is kept in the environment's
folder. Times are never kept: every run times the shortlist afresh.
"""

import json
import multiprocessing
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks.cases import Case
from benchmarks.data import load
from benchmarks.objectives import linear_objective
from benchmarks.peer_solvers import solvers
from benchmarks.timing import best_time

TOLERANCES = [
    100,
    30,
    10,
    3,
    1,
    0.3,
    0.1,
    3e-2,
    1e-2,
    3e-3,
    1e-3,
    3e-4,
    1e-4,
    3e-5,
    1e-5,
    1e-6,
    1e-7,
    1e-8,
    1e-10,
]
CLOSE_ENOUGH, CLEARLY_SLOWER = 1.001, 1.2
SHORTLISTS = Path(sys.prefix, "shortlists")


class Contest:
    def __init__(self, case: Case, codebook: np.ndarray, optimum: float, limit: float) -> None:
        self.case, self.codebook, self.data = case, codebook, load(case.data)
        self.target, self.limit = optimum * CLOSE_ENOUGH, limit
        self.solvers = solvers(case, self.data.X, self.data.y, codebook)
        self.finishers: list[dict] = []

    def climb_down(self, name: str, tolerances: list[float]) -> None:
        for tol in tolerances:
            result = self._attempt(name, tol)
            if result is None:
                return
            if result["objective"] <= self.target:
                self.finishers.append({"peer": name, "tol": tol, **result})
                self.limit = min(self.limit, CLEARLY_SLOWER * result["seconds"])
                return

    def _attempt(self, name: str, tol: float) -> dict | None:
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe()
        process = context.Process(target=self._fit, args=(self.solvers[name], tol, theirs))
        process.start()
        theirs.close()
        try:
            # The extra second is for a cold start, which the repeats leave out.
            return ours.recv() and ours.recv() if ours.poll(self.limit + 1) else None
        finally:
            process.kill()
            process.join()

    def _fit(self, solver, tol: float, pipe) -> None:
        warnings.simplefilter("ignore")
        began = time.perf_counter()
        weights, intercepts = solver(tol)
        seconds = time.perf_counter() - began
        pipe.send("fitted")
        objective = linear_objective(self.case, self.data.X, self.data.y, weights, intercepts, self.codebook)
        if objective <= self.target and seconds < 2:
            seconds = min(seconds, best_time(lambda: solver(tol))[0])
        pipe.send(
            {"seconds": seconds, "objective": objective, "margins": self.data.X_test @ weights + intercepts}
        )


def best_peer(case: Case, codebook: np.ndarray, optimum: float, limit: float) -> dict | None:
    contest, kept = Contest(case, codebook, optimum, limit), SHORTLISTS / f"{case.name}.json"
    ladders = json.loads(kept.read_text()) if kept.exists() else dict.fromkeys(contest.solvers, TOLERANCES)
    for name, tolerances in ladders.items():
        contest.climb_down(name, tolerances)
    if not contest.finishers:
        return None
    ranked = sorted(contest.finishers, key=lambda result: result["seconds"])
    if not kept.exists():
        close = [result for result in ranked if result["seconds"] <= contest.limit] or ranked
        SHORTLISTS.mkdir(exist_ok=True)
        kept.write_text(
            json.dumps({each["peer"]: TOLERANCES[TOLERANCES.index(each["tol"]) :] for each in close})
        )
    lowest = min(result["objective"] for result in ranked)
    return {**ranked[0], "margins": ranked[0]["margins"].tolist(), "objective": lowest}


if __name__ == "__main__":
    request = json.load(sys.stdin)
    case, codebook = Case(*request["case"]), np.array(request["codebook"])
    json.dump(best_peer(case, codebook, request["optimum"], request["limit"]), sys.stdout)
