"""Linear machines for a whole codebook, each minimising ½‖w‖² + C·Σ weightᵢ·loss(yᵢ·w·xᵢ).

As in LIBLINEAR, the intercept is the weight of a constant 1 and is penalised like any other.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from manyway.engine.linear.binary.coordinate import MACHINES_PER_BLOCK, solve_dual
from manyway.engine.linear.binary.hinge import solve_hinge
from manyway.engine.linear.binary.newton import BinaryProblem, solve_newton
from manyway.engine.linear.hessian import sampling_keys
from manyway.engine.linear.losses import BINARY_LOSSES, HINGE
from manyway.engine.linear.machines import LinearMachines
from manyway.engine.linear.precision import Precision, choose_precision
from manyway.engine.linear.span import has_small_span, in_span
from manyway.engine.native.rows import (
    MAX_HESSIAN_SIZE,
    dense_if_cheaper,
    padded_rows,
    positive_squared_norms,
    sparse_rows,
)
from manyway.engine.native.threads import map_threads, single_threaded_blas, split_evenly
from manyway.engine.problem import Control, Fit, Problem
from manyway.matrix import Matrix

# Default limits, which only stop a fit that fails to converge.
_NEWTON_ITERATIONS, _DUAL_PASSES = 1000, 10_000


class _Task(NamedTuple):
    features: Matrix
    labels: np.ndarray
    costs: np.ndarray
    loss: int
    intercept: bool
    precision: Precision


# Takes some rows of a codebook; gives their weights (width, n_machines), objective and convergence.
_Solver = Callable[[np.ndarray], tuple[np.ndarray, float, bool]]


def fit_linear_machines(
    problem: Problem, codebook: np.ndarray, loss: str, C: float, fit_intercept: bool, control: Control
) -> Fit:
    features, costs = dense_if_cheaper(problem.features), C * problem.weights
    n_machines, n_features = len(codebook), features.shape[1]
    precision = choose_precision(features, costs, n_machines, control.tol)
    task = _Task(features, problem.labels, costs, BINARY_LOSSES[loss], fit_intercept, precision)
    most_rows = (np.abs(codebook) @ np.bincount(problem.labels, minlength=problem.n_classes)).max()
    if sparse.issparse(features) or min(most_rows, n_features) > MAX_HESSIAN_SIZE:
        rounds = -(-n_machines // (MACHINES_PER_BLOCK * control.threads))
        solve, blocks = _dual_solver(task, control), split_evenly(n_machines, rounds * control.threads)
    else:
        with single_threaded_blas():
            solve = _newton_solver(task, control, shared_rows=most_rows == len(costs))
        blocks = split_evenly(n_machines, n_machines)

    weights = np.zeros((n_features + 1, n_machines))
    finished: list[slice] = []

    def solve_block(block: slice) -> tuple[float, bool]:
        found, objective, converged = solve(codebook[block])
        weights[: n_features + fit_intercept, block] = found[: n_features + fit_intercept]
        finished.append(block)
        control.progress(len(finished) / len(blocks))
        return objective, converged

    with single_threaded_blas():
        objectives, converged = zip(*map_threads(solve_block, blocks, control.threads), strict=True)
    return Fit(LinearMachines(weights[:-1], weights[-1]), sum(objectives), all(converged))


def _newton_solver(task: _Task, control: Control, shared_rows: bool) -> _Solver:
    rows, to_features = (
        padded_rows(task.features, task.intercept, task.precision.dtype, control.threads),
        None,
    )
    if shared_rows:
        rows, to_features = _reduced_to_span(rows, control.threads)
    norms = positive_squared_norms(rows)
    keys = sampling_keys(len(rows))
    limits = task.precision.tol, control.max_iter or _NEWTON_ITERATIONS

    def solve(codes: np.ndarray) -> tuple[np.ndarray, float, bool]:
        signs, own_to_features = codes[0].astype(np.float64)[task.labels], to_features
        members = np.flatnonzero(signs * task.costs != 0)
        machine = BinaryProblem(
            rows, members, signs[members], task.costs[members], norms[members], keys[members]
        )
        if not shared_rows and has_small_span(len(members), rows.shape[1]):
            own_rows, own_to_features = _reduced_to_span(rows[members], threads=1)
            machine = machine._replace(rows=own_rows, members=np.arange(len(members)))
        weights = np.zeros(machine.rows.shape[1])
        if task.loss == HINGE:
            objective, converged = solve_hinge(machine, weights, *limits)
        else:
            outputs = np.zeros(len(members))
            objective, converged, _ = solve_newton(task.loss, machine, weights, outputs, *limits)
        return (
            own_to_features(weights[:, None]) if own_to_features else weights[:, None],
            objective,
            converged,
        )

    return solve


def _reduced_to_span(
    rows: np.ndarray, threads: int
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray] | None]:
    if not has_small_span(*rows.shape):
        return rows, None
    narrow, to_features = in_span(rows, threads)
    return padded_rows(narrow, False, rows.dtype.type, threads), to_features


def _dual_solver(task: _Task, control: Control) -> _Solver:
    rows = sparse_rows(task.features, task.intercept, task.precision.dtype)
    norms, limits = positive_squared_norms(rows), (task.precision.tol, control.max_iter or _DUAL_PASSES)
    return lambda codes: solve_dual(task.loss, rows, norms, task.labels, task.costs, codes, *limits)
