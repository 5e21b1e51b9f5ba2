"""Softmax regression: minimise ½‖W‖² + C·Σ weightᵢ·cross-entropy(W·xᵢ + b, yᵢ), with b unpenalised.

The solver is L-BFGS on centred rows, preconditioned by one sampled Hessian block per class. Sparse rows of
moderate length go to the dual solver instead.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from manyway.engine.linear.lbfgs import minimise
from manyway.engine.linear.machines import LinearMachines
from manyway.engine.linear.precision import choose_precision
from manyway.engine.linear.softmax.dual import solve_softmax_dual, suits_dual
from manyway.engine.linear.softmax.objective import SoftmaxObjective
from manyway.engine.linear.softmax.preconditioners import choose_preconditioner
from manyway.engine.linear.span import in_span
from manyway.engine.native.rows import MAX_HESSIAN_SIZE, dense_if_cheaper, padded_rows, sparse_rows
from manyway.engine.native.threads import single_threaded_blas
from manyway.engine.problem import Control, Fit, Problem
from manyway.matrix import Matrix

_MAX_ITERATIONS = 5000
# The optimal intercept of a class without rows is −∞; this gives it a probability of about 1e-13.
_ABSENT_INTERCEPT = -30.0


def fit_softmax(
    problem: Problem, C: float, fit_intercept: bool, control: Control, start: LinearMachines | None = None
) -> Fit:
    features, labels, costs = dense_if_cheaper(problem.features), problem.labels, C * problem.weights
    if not costs.all():
        features, labels, costs = features[costs > 0], labels[costs > 0], costs[costs > 0]
    present = np.bincount(labels, minlength=problem.n_classes) > 0
    present |= not fit_intercept
    labels = (np.cumsum(present) - 1)[labels]
    n_classes, n_features = int(present.sum()), features.shape[1]
    dtype, tol = choose_precision(features, costs, n_classes, control.tol)
    control = replace(control, tol=tol, max_iter=control.max_iter or _MAX_ITERATIONS)

    intercepts = np.log(np.bincount(labels, costs)) if fit_intercept else np.zeros(n_classes)
    intercepts -= intercepts.mean()
    if sparse.issparse(features) and dtype == np.float32 and suits_dual(features, costs):
        rows = sparse_rows(features, False, dtype)
        weights, value, converged = solve_softmax_dual(
            rows, labels, costs, intercepts, fit_intercept, control
        )
    else:
        start = start and LinearMachines(start.weights[:, present], start.intercepts[present])
        is_wide = isinstance(features, np.ndarray) and len(labels) <= MAX_HESSIAN_SIZE < n_features
        solve = _solve_in_span if is_wide else partial(_solve_primal, start=start)
        with single_threaded_blas():
            weights, value, converged = solve(
                features, labels, costs, intercepts, fit_intercept, dtype, control
            )
    machines = LinearMachines(
        np.zeros((n_features, problem.n_classes)), np.where(present, 0.0, _ABSENT_INTERCEPT)
    )
    machines.weights[:, present], machines.intercepts[present] = weights, intercepts
    return Fit(machines, value, converged)


def _solve_in_span(
    features: Matrix,
    labels: np.ndarray,
    costs: np.ndarray,
    intercepts: np.ndarray,
    fit_intercept: bool,
    dtype: type,
    control: Control,
) -> tuple[np.ndarray, float, bool]:
    # A column of ones keeps centred rows independent; beside a free intercept, its weight comes out as 0.
    n_features = features.shape[1]
    rows, to_features = in_span(padded_rows(features, fit_intercept, dtype, control.threads), control.threads)
    weights, value, converged = _solve_primal(
        rows, labels, costs, intercepts, fit_intercept, dtype, control, None
    )
    weights = to_features(weights)
    intercepts += weights[n_features] if fit_intercept else 0
    return weights[:n_features], value, converged


def _solve_primal(
    features: Matrix,
    labels: np.ndarray,
    costs: np.ndarray,
    intercepts: np.ndarray,
    fit_intercept: bool,
    dtype: type,
    control: Control,
    start: LinearMachines | None,
) -> tuple[np.ndarray, float, bool]:
    """Weights (n_features, n_classes), objective and convergence. `intercepts` are improved in place."""
    assert control.tol and control.max_iter
    n_classes, n_features = len(intercepts), features.shape[1]
    centre = np.zeros(n_features, features.dtype)
    if sparse.issparse(features):
        rows = sparse_rows(features, fit_intercept, dtype)
    else:
        if fit_intercept:
            centre[:] = features[:: 1 + len(features) // 1024].mean(axis=0, dtype=np.float64)
        rows = padded_rows(features, fit_intercept, dtype, control.threads, centre)
    ridge, weights = np.ones(rows.shape[1]), np.zeros((n_classes, rows.shape[1]))
    if start is not None:
        weights[:, :n_features] = start.weights.T
    if fit_intercept:
        ridge[n_features] = 0
        weights[:, n_features] = intercepts if start is None else start.margins(centre[None])[0]
    weights -= weights.mean(axis=0)

    objective = SoftmaxObjective(rows, labels, costs, n_classes, ridge, control.threads)
    preconditioner = choose_preconditioner(rows, n_classes, ridge, control.threads)
    weights, value, converged = minimise(
        objective, preconditioner, weights, control.tol, control.max_iter, control.progress
    )
    if fit_intercept:
        intercepts[:] = weights[:, n_features] - weights[:, :n_features] @ centre
    return weights[:, :n_features].T, value, converged
