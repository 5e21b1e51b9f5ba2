"""Linear machines for a whole codebook, each minimising ½‖w‖² + C·Σ weightᵢ·loss(yᵢ·w·xᵢ).

As in LIBLINEAR, the intercept is the weight of a constant 1 and is penalised like any other.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from manyway.engine.coordinate import MACHINES_PER_BLOCK, solve_dual
from manyway.engine.hessian import sampling_keys
from manyway.engine.hinge import solve_hinge
from manyway.engine.losses import BINARY_LOSSES, HINGE
from manyway.engine.machines import LinearMachines, Matrix
from manyway.engine.newton import BinaryProblem, solve_newton
from manyway.engine.precision import Precision, choose_precision
from manyway.engine.problem import Control, Fit, Problem
from manyway.engine.rows import MAX_HESSIAN_SIZE, dense_if_cheaper, padded_rows, sparse_rows, squared_norms
from manyway.engine.threads import map_threads, single_threaded_blas, split_evenly

_NEWTON_ITERATIONS, _DUAL_PASSES = 1000, 10_000


class _Task(NamedTuple):
    features: Matrix
    labels: np.ndarray
    costs: np.ndarray
    loss: int
    intercept: bool
    precision: Precision


# Takes some rows of a codebook; gives their weights (a column each), objective and convergence.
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
        solve, blocks = _newton_solver(task, control), split_evenly(n_machines, n_machines)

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


def _newton_solver(task: _Task, control: Control) -> _Solver:
    rows = padded_rows(task.features, task.intercept, task.precision.dtype, control.threads)
    norms = squared_norms(rows)
    keys = sampling_keys(len(rows))
    limits = task.precision.tol, control.max_iter or _NEWTON_ITERATIONS

    def solve(codes: np.ndarray) -> tuple[np.ndarray, float, bool]:
        signs = codes[0].astype(np.float64)[task.labels]
        members = np.flatnonzero(signs * task.costs != 0)
        machine = BinaryProblem(
            rows, members, signs[members], task.costs[members], norms[members], keys[members]
        )
        lift = None
        if 0 < len(members) < 0.7 * rows.shape[1]:
            machine, lift = _in_span_of_rows(machine)
        weights = np.zeros(machine.rows.shape[1])
        if task.loss == HINGE:
            objective, converged = solve_hinge(machine, weights, *limits)
        else:
            outputs = np.zeros(len(members))
            objective, converged, _ = solve_newton(task.loss, machine, weights, outputs, *limits)
        return (lift(weights) if lift else weights)[:, None], objective, converged

    return solve


def _in_span_of_rows(machine: BinaryProblem) -> tuple[BinaryProblem, Callable[[np.ndarray], np.ndarray]]:
    """The same problem in an orthonormal basis of its few rows, and the way back for its weights."""
    wide = machine.rows[machine.members].astype(np.float64)
    factor, order, rank, _ = linalg.lapack.dpstrf(wide @ wide.T, lower=True)
    factor, order = np.tril(factor[:, : max(rank, 1)]), order - 1
    narrow = padded_rows(factor, False, machine.rows.dtype.type, threads=1)

    def lift(weights: np.ndarray) -> np.ndarray:
        shares = linalg.solve_triangular(factor[:rank, :rank], weights[:rank], lower=True, trans="T")
        return shares @ wide[order[:rank]]

    return machine._replace(rows=narrow, members=np.argsort(order)), lift


def _dual_solver(task: _Task, control: Control) -> _Solver:
    rows = sparse_rows(task.features, task.intercept, task.precision.dtype)
    limits = task.precision.tol, control.max_iter or _DUAL_PASSES
    return lambda codes: solve_dual(task.loss, rows, task.labels, task.costs, codes, *limits)
