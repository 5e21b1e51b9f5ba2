"""Kernel machines for a whole codebook, each the C-SVM of LIBSVM, with a free intercept.

Only the kernel rows that a working set asks for are computed, and at most `CACHE_BYTES` of them are kept.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np
from scipy import sparse

from manyway.engine.kernel.function import Kernel
from manyway.engine.kernel.machines import KernelMachines, centred
from manyway.engine.kernel.smo import Dual, RowCache, SmoState, advance
from manyway.engine.kernel.tiles import Points, as_points, fill_rows
from manyway.engine.linear.machines import LinearMachines
from manyway.engine.machines import Machines
from manyway.engine.native.rows import dense_if_cheaper, positive_squared_norms
from manyway.engine.native.threads import map_threads, split_evenly
from manyway.engine.problem import Control, Fit, Problem, share_done
from manyway.errors import InvalidInput
from manyway.matrix import Matrix, dense

CACHE_BYTES = 1 << 30  # for all the threads of one fit together
# The largest violation of optimality, as LIBSVM's `tol`. The default leaves about 1e-6 of the objective.
_DEFAULT_TOL, _TINY_TOL, _TINY_ROWS = 3e-3, 1e-5, 200
_STEPS_PER_ROW = 2000  # a default limit, which only stops a fit that fails to converge
_ROUNDS_BETWEEN_REPORTS = 32
# Empirical: a working set is a twelfth of the members, within these limits.
_MEMBERS_PER_WORKING_ROW, _MIN_WORKING_SET, _MAX_WORKING_SET = 12, 128, 512
# Empirical: the least members that are worth another thread, and features that are worth a shared cache.
_MEMBERS_PER_THREAD, _MIN_FEATURES_TO_SHARE = 1000, 48


class _Solution(NamedTuple):
    support: np.ndarray
    betas: np.ndarray
    intercept: float
    objective: float
    converged: bool
    seconds: float


class _Workspace:
    """Solves one machine after another, keeping kernel rows for as long as the members stay the same."""

    def __init__(self, points: Points, most_members: int, cache_bytes: int, threads: int) -> None:
        self._points, self._threads = points, threads
        n_slots = min(most_members, max(cache_bytes // points.terms.itemsize // most_members, 16))
        self._memory = np.empty(n_slots * most_members, points.terms.dtype)
        self._members = np.empty(0, np.intp)

    def solve(
        self,
        members: np.ndarray,
        signs: np.ndarray,
        weights: np.ndarray,
        Cs: Sequence[float],
        control: Control,
    ) -> list[_Solution]:
        """For each of the ascending `Cs`. One optimum is a feasible start for the next."""
        began = time.perf_counter()
        if abs(signs.sum()) == len(signs):
            return [_Solution(members[:0], signs[:0], float(np.sign(signs.sum())), 0.0, True, 0.0)] * len(Cs)
        if not np.array_equal(members, self._members):
            self._reset_cache(members)
        betas, residuals, solutions = np.zeros(len(signs)), signs.copy(), []
        for C in Cs:
            bounds = C * signs * weights
            intercept, converged = self._optimise(
                Dual(betas, residuals, np.minimum(bounds, 0), np.maximum(bounds, 0)), control
            )
            support, objective = np.flatnonzero(betas), 0.5 * float((betas * (signs + residuals)).sum())
            solutions.append(
                _Solution(
                    members[support],
                    betas[support],
                    intercept,
                    objective,
                    converged,
                    time.perf_counter() - began,
                )
            )
        return solutions

    def _optimise(self, dual: Dual, control: Control) -> tuple[float, bool]:
        """The intercept, and whether the optimum was reached."""
        members, tol = self._members, control.tol
        assert tol is not None
        max_steps = control.max_iter or _STEPS_PER_ROW * max(len(members), 500)
        n_rounds = _ROUNDS_BETWEEN_REPORTS if len(self._parts) == 1 else 1
        working, state = (
            np.empty(
                min(max(len(members) // _MEMBERS_PER_WORKING_ROW, _MIN_WORKING_SET), _MAX_WORKING_SET),
                np.int64,
            ),
            SmoState(),
        )
        while True:
            state = advance(
                dual, self._cache, self._points, members, working, state, tol, max_steps, n_rounds
            )
            if not state.n_working:
                return state.intercept, state.violation <= tol
            self._compute_rows(members[working[: state.n_missing]])
            control.progress(share_done(state.violation / 2, tol / 2))

    def _reset_cache(self, members: np.ndarray) -> None:
        n_members = len(members)
        n_slots = min(n_members, len(self._memory) // n_members)
        values = self._memory[: n_slots * n_members].reshape(n_slots, n_members)
        self._cache = RowCache(values, np.full(n_members, -1), np.full(n_slots, -1), np.zeros(1, np.int64))
        self._members, self._parts = (
            members,
            split_evenly(n_members, min(self._threads, n_members // _MEMBERS_PER_THREAD)),
        )

    def _compute_rows(self, wanted: np.ndarray) -> None:
        out = self._cache.values[self._cache.head[0] - len(wanted) :]
        map_threads(
            lambda part: fill_rows(self._points, wanted, self._members, part.start, part.stop, out),
            self._parts if len(wanted) else [],
            self._threads,
        )


def fit_kernel_machines(
    problem: Problem, codebook: np.ndarray, kernel: Kernel, C: float, control: Control
) -> Fit:
    return fit_kernel_path(problem, codebook, kernel, [C], control)[0][0]


def fit_kernel_path(
    problem: Problem, codebook: np.ndarray, kernel: Kernel, Cs: Sequence[float], control: Control
) -> list[tuple[Fit, float]]:
    """For each of the ascending `Cs`, the fit and the share of the time that it took to get that far."""
    features, weights = dense_if_cheaper(problem.features), problem.weights
    control = replace(control, tol=control.tol or (_TINY_TOL if len(weights) <= _TINY_ROWS else _DEFAULT_TOL))
    # By class, so that a machine reads whole blocks; shuffled within, so that ties fall at random.
    order = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    order = order[np.argsort(problem.labels[order], kind="stable")]
    centre, rows = _prepare_rows(kernel, features[order], control)
    points, labels, weights = as_points(kernel, rows), problem.labels[order], weights[order]

    most_members = int((np.abs(codebook) @ np.bincount(labels, minlength=problem.n_classes)).max(initial=1))
    # Where every machine sees every row and products dominate, one cache that all threads fill is quickest.
    shared = codebook.all() and rows.size >= _MIN_FEATURES_TO_SHARE * len(labels)
    n_spaces = 1 if shared else min(control.threads, len(codebook))
    spaces: SimpleQueue[_Workspace] = SimpleQueue()
    for _ in range(n_spaces):
        spaces.put(_Workspace(points, most_members, CACHE_BYTES // n_spaces, control.threads // n_spaces))

    def solve(machine: int) -> list[_Solution]:
        own = control.for_step(machine, len(codebook))
        signs = codebook[machine][labels]
        members, space = np.flatnonzero(signs), spaces.get()
        try:
            solutions = space.solve(members, signs[members].astype(np.float64), weights[members], Cs, own)
        finally:
            spaces.put(space)
        own.progress(1.0)
        return solutions

    by_C = list(zip(*map_threads(solve, range(len(codebook)), n_spaces), strict=True))
    seconds = [sum(solution.seconds for solution in solutions) + 1e-9 for solutions in by_C]
    return [
        (_assemble(kernel, centre, rows, solutions), spent / seconds[-1])
        for solutions, spent in zip(by_C, seconds, strict=True)
    ]


def default_gamma(problem: Problem) -> float:
    """1 / (features × variance), the variance being that of all cells, with rows weighted."""
    features, shares = problem.features, problem.weights / problem.weights.sum()
    mean = shares @ features.sum(axis=1, dtype=np.float64) / features.shape[1]
    if isinstance(features, np.ndarray):
        variance_sum = shares @ positive_squared_norms(features - features.dtype.type(mean))
    else:
        variance_sum = shares @ positive_squared_norms(features) - features.shape[1] * mean**2
    return float(np.clip(1 / variance_sum, 1e-30, 1e30)) if variance_sum > 1e-29 else 1.0


def _prepare_rows(kernel: Kernel, features: Matrix, control: Control) -> tuple[np.ndarray, Matrix]:
    """Centred where that changes no machine, and in float32 where its rounding does not show."""
    centre = np.zeros(features.shape[1], features.dtype)
    if isinstance(features, np.ndarray) and kernel.name != "polynomial":
        centre[:] = features[:: 1 + len(features) // 1024].mean(axis=0, dtype=np.float64)
    rows = centred(features, centre, features.dtype)
    sizes = kernel.gamma * positive_squared_norms(rows) + abs(kernel.coef0)
    # The solver squares differences of kernel values.
    if 2 * kernel.degree * np.log10(sizes.max()) > 250 and kernel.name != "rbf":
        raise InvalidInput(
            "kernel_overflow",
            "The kernel's values are too large to work with; scale the features, or lower gamma or degree.",
        )
    # Empirical limits on the mean and the largest k(x, x), within which float32 is precise enough.
    small = sizes.mean() < 30 ** (1 / kernel.degree) and sizes.max() < 1e4 ** (1 / kernel.degree)
    single = small and control.tol is not None and control.tol >= 1e-4
    return centre, rows.astype(np.float32 if single else np.float64, copy=False)


def _assemble(kernel: Kernel, centre: np.ndarray, rows: Matrix, solutions: Sequence[_Solution]) -> Fit:
    return Fit(
        _machines(kernel, centre, rows, solutions),
        sum(solution.objective for solution in solutions),
        all(solution.converged for solution in solutions),
    )


def _machines(kernel: Kernel, centre: np.ndarray, rows: Matrix, solutions: Sequence[_Solution]) -> Machines:
    """Each support vector once, with its coefficient in every machine."""
    starts = np.cumsum([0, *(len(solution.support) for solution in solutions)])
    betas = np.concatenate([solution.betas for solution in solutions])
    support, places = np.unique(
        np.concatenate([solution.support for solution in solutions]), return_inverse=True
    )
    coefficients = sparse.csc_array((betas, places, starts), shape=(len(support), len(solutions))).tocsr()
    intercepts = np.array([solution.intercept for solution in solutions])
    if kernel.name == "linear":
        weights = np.ascontiguousarray(dense(rows[support].T @ coefficients))
        return LinearMachines(weights, intercepts - centre @ weights)
    # A polynomial of a far-off row would overflow float32.
    dtype = rows.dtype if kernel.name == "rbf" else np.float64
    return KernelMachines(
        kernel, centre, rows[support].astype(dtype, copy=False), coefficients.astype(dtype), intercepts
    )
