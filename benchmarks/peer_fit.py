"""The peers' best times. This runs in their own environment; see `peer_calls`.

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
import sklearnex.svm
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.cases import Case
from benchmarks.data import load
from benchmarks.objectives import dual_objective, kernel_values, linear_objective
from benchmarks.peer_solvers import solvers
from benchmarks.timing import THREADS, best_time

TOLERANCES = [first * 10.0**power for power in range(3, -10, -1) for first in (3, 1)]
CLOSE_ENOUGH, CLEARLY_SLOWER = 1e-3, 1.2
SHORTLISTS = Path(sys.prefix, "shortlists")
SVCS = {"intelex SVC": sklearnex.svm.SVC, "LIBSVM": SVC}


class Contest:
    def __init__(self, case: Case, codebook: np.ndarray, kernel: dict | None, optimum: float, limit: float):
        self.case, self.codebook, self.kernel, self.data = case, codebook, kernel, load(case.data)
        self.optimum, self.limit = optimum, limit
        self.solvers = solvers(case, self.data.X, self.data.y, codebook, kernel)
        self.finishers: list[dict] = []

    def excess(self, objective: float) -> float:
        return (objective / self.optimum - 1) * (-1 if self.kernel else 1)

    def climb_down(self, name: str, tolerances: list[float]) -> None:
        for tol in tolerances:
            result = self._attempt(name, tol)
            if result is None:
                return
            if "margins" in result:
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
            # The extra time is for a cold start, which the repeats leave out.
            return ours.recv() and ours.recv() if ours.poll(self.limit + 0.5) else None
        except EOFError:  # It refused this tolerance.
            return {}
        finally:
            process.kill()
            process.join()

    def _fit(self, solver, tol: float, pipe) -> None:
        warnings.simplefilter("ignore")
        began = time.perf_counter()
        weights, intercepts = solver(tol)
        seconds = time.perf_counter() - began
        pipe.send("fitted")
        X, y, X_test, _ = self.data
        if self.kernel:
            objective = dual_objective(self.kernel, X, weights)
        else:
            objective = linear_objective(self.case, X, y, weights, intercepts, self.codebook)
        if self.excess(objective) > CLOSE_ENOUGH:
            return pipe.send({})
        if seconds < 1.5:
            seconds = min(seconds, best_time(lambda: solver(tol))[0])
        if self.kernel:
            support = np.unique(weights.indices)
            X_test, weights = kernel_values(self.kernel, X_test, X[support]), weights.tocsr()[support]
        return pipe.send(
            {"seconds": seconds, "objective": objective, "margins": X_test @ weights + intercepts}
        )


def _ladder(name: str) -> list[float]:
    """From where the solver stops at once. Only intelex's L-BFGS measures a sum over all rows."""
    loosest = 3000 if name == "intelex lbfgs" else 1 if name in SVCS else 10
    return [tol for tol in TOLERANCES if tol <= loosest]


def best_fit(
    case: Case, codebook: np.ndarray, kernel: dict | None, optimum: float, limit: float
) -> dict | None:
    contest, kept = Contest(case, codebook, kernel, optimum, limit), SHORTLISTS / f"{case.name}.json"
    ladders = (
        json.loads(kept.read_text()) if kept.exists() else {name: _ladder(name) for name in contest.solvers}
    )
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
    return {**ranked[0], "objective": min((result["objective"] for result in ranked), key=contest.excess)}


def kernel_prediction(case: Case, kernel: dict) -> float:
    """intelex's seconds for the test rows. LIBSVM, on one thread and without BLAS, is far behind."""
    X, y, X_test, _ = load(case.data)
    fitted = sklearnex.svm.SVC(C=case.C, **kernel).fit(X, y)
    return best_time(lambda: fitted.predict(X_test))[0]


def grid_search(data: str, peer: str) -> tuple[float, float]:
    """Seconds and test accuracy of nine points on three folds."""
    X, y, X_test, y_test = load(data)
    grid = {"svc__C": [1, 10, 100], "svc__gamma": [factor / X.shape[1] for factor in (0.25, 1, 4)]}
    pipeline = make_pipeline(StandardScaler(), SVCS[peer](cache_size=1000))
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=THREADS if peer == "LIBSVM" else 1)
    return best_time(lambda: search.fit(X, y))[0], search.score(X_test, y_test)
