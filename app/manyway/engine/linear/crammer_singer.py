"""Crammer–Singer: minimise ½Σₖ‖wₖ‖² + C·Σᵢ weightᵢ·maxₖ([k ≠ yᵢ] + wₖ·xᵢ − w_yᵢ·xᵢ).

Coordinate descent on the dual, a row at a time (Keerthi et al. 2008). A row's dual variables α, one per
class, lie on the simplex, and a step is a projected gradient step. Shrinking skips classes far below a row's
highest score, and rows left with one class, until the next check of the duality gap. The intercept is
penalised, as in LIBLINEAR.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from manyway.engine.linear.machines import LinearMachines
from manyway.engine.linear.precision import choose_precision
from manyway.engine.linear.visits import plan_visits
from manyway.engine.native.compiled import compiled, inlined, internal
from manyway.engine.native.rows import (
    PAIR,
    Csr,
    add_sparse_row,
    csr_parts,
    dense_if_cheaper,
    multiply_sparse_row,
    padded_rows,
    positive_squared_norms,
    sparse_rows,
)
from manyway.engine.native.simd import LANES, aligned_zeros, load, multiply_add, splat, store, total
from manyway.engine.problem import Control, Fit, Problem, share_done

_MAX_PASSES = 100_000
# Any factor below 2 converges; over-relaxation saves about a third of the passes.
_OVER_RELAXATION = 1.3
# Empirical: the duality gap overstates the distance to the optimum, so it may be this many times `tol`;
# and the next exact check comes when the gap has fallen to this share.
_GAP_SLACK, _GAP_SHARE_PER_CHECK = 4, 0.15


class _State(NamedTuple):
    """One of `dense` and `csr` is empty. Weights have a row per class if dense, a column if sparse."""

    dense: np.ndarray  # (n_rows, width)
    csr: Csr
    weights: np.ndarray
    labels: np.ndarray  # (n_rows,), as are the costs and squared norms
    costs: np.ndarray
    norms: np.ndarray
    classes: np.ndarray  # (n_rows, n_classes): each row's classes, the active ones first
    alphas: np.ndarray  # (n_rows, n_classes): the dual variables, in the same order
    n_active_classes: np.ndarray  # (n_rows,)


def fit_crammer_singer(problem: Problem, C: float, fit_intercept: bool, control: Control) -> Fit:
    features, costs = dense_if_cheaper(problem.features), C * problem.weights
    (n_rows, n_features), n_classes = features.shape, problem.n_classes
    dtype, tol = choose_precision(features, costs, n_classes, control.tol)
    is_dense = isinstance(features, np.ndarray)
    weights: np.ndarray
    if is_dense:
        rows = padded_rows(features, fit_intercept, dtype, control.threads)
        layouts = rows, csr_parts(sparse.csr_array((1, 1), dtype=dtype))
        weights = aligned_zeros(n_classes, rows.shape[1], dtype)
    else:
        rows = sparse_rows(features, fit_intercept, dtype)
        layouts = np.empty((0, 0), dtype), csr_parts(rows)
        weights = aligned_zeros(rows.shape[1], -(-n_classes // PAIR) * PAIR, dtype)
    labels = problem.labels.astype(np.int64)
    classes = np.tile(np.arange(n_classes, dtype=np.int16), (n_rows, 1))
    alphas = (classes == labels[:, None]).astype(np.float64)
    state = _State(
        *layouts, weights, labels, costs, positive_squared_norms(rows), classes, alphas, labels.copy()
    )

    members, passes, max_passes = np.flatnonzero(costs), 0, control.max_iter or _MAX_PASSES
    while True:
        loss, gap, order = _check(state, members)
        objective = loss + 0.5 * float(np.square(weights).sum(dtype=np.float64))
        converged = gap <= _GAP_SLACK * tol * objective
        if converged or passes >= max_passes:
            break
        control.progress(share_done(gap / objective, tol))
        wanted, shrink_margin = (
            max(_GAP_SHARE_PER_CHECK * gap, 3 * tol * objective),
            min(1.0, 0.5 * np.sqrt(gap / objective)),
        )
        passes += _descend(state, order, wanted, shrink_margin, min(20 + passes, max_passes - passes))
    by_feature = (weights.T if is_dense else weights[:, :n_classes]).astype(np.float64, order="C")
    intercepts = by_feature[n_features] if fit_intercept else np.zeros(n_classes)
    return Fit(LinearMachines(by_feature[:n_features], intercepts), objective, converged)


@inlined
def _score(state: _State, row: int, scores: np.ndarray, by_class: np.ndarray, wanted: np.ndarray) -> None:
    """For each active class, its output plus the margin by which it must lose."""
    weights, n_active_classes, width = state.weights, state.n_active_classes[row], state.weights.shape[1]
    for place in range(n_active_classes):
        label = state.classes[row, place]
        if len(state.dense):
            even = odd = splat(weights, 0.0)
            for column in range(0, width, LANES):
                cells = load(state.dense, row * width + column)
                even, odd = odd, multiply_add(cells, load(weights, label * width + column), even)
            by_class[label] = total(multiply_add(even, splat(weights, 1.0), odd))
        elif not wanted[label // PAIR]:
            wanted[label // PAIR], first = True, label // PAIR * PAIR
            multiply_sparse_row(state.csr, row, weights, first, by_class, first)
        scores[place] = by_class[label] + (label != state.labels[row])
    for place in range(n_active_classes):
        wanted[state.classes[row, place] // PAIR] = False


@inlined
def _add_row(state: _State, row: int, factors: np.ndarray) -> None:
    """Add the row to each active class by its factor, and clear the factors."""
    weights, width = state.weights, state.weights.shape[1]
    for label in state.classes[row, : state.n_active_classes[row]]:
        if factors[label] != 0 and len(state.dense):
            factor, factors[label] = splat(weights, factors[label]), 0
            for column in range(0, width, LANES):
                cells, offset = load(state.dense, row * width + column), label * width + column
                store(weights, offset, multiply_add(cells, factor, load(weights, offset)))
        elif factors[label] != 0:
            first = label // PAIR * PAIR
            add_sparse_row(state.csr, row, factors, first, weights)
            for lane in range(PAIR):
                factors[first + lane] = 0


@inlined
def _highest_and_gap(state: _State, row: int, scores: np.ndarray) -> tuple[float, float]:
    highest, expected = -np.inf, 0.0
    for place in range(state.n_active_classes[row]):
        highest = scores[place] if scores[place] > highest else highest
        expected += state.alphas[row, place] * scores[place]
    return highest, state.costs[row] * (highest - expected)


@inlined
def _shrink_classes(state: _State, row: int, scores: np.ndarray, floor: float) -> bool:
    """Deactivate classes with α = 0 that score below `floor`; says whether the row can still move."""
    classes, alphas, kept = state.classes, state.alphas, 0
    for place in range(state.n_active_classes[row]):
        if alphas[row, place] > 0 or scores[place] >= floor:
            classes[row, kept], classes[row, place] = classes[row, place], classes[row, kept]
            alphas[row, kept], alphas[row, place] = alphas[row, place], alphas[row, kept]
            kept += 1
    state.n_active_classes[row] = kept
    return kept > 1


@internal
def _scratch(state: _State) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size = state.classes.shape[1] + PAIR
    return np.empty(size), np.empty(size, state.weights.dtype), np.zeros(size, np.bool_)


@compiled
def _check(state: _State, members: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The exact loss and duality gap, and the rows still active after shrinking afresh from all classes."""
    scores, by_class, wanted = _scratch(state)
    order, n_active, loss, gap = members.copy(), 0, 0.0, 0.0
    for row in members:
        state.n_active_classes[row] = state.classes.shape[1]
        _score(state, row, scores, by_class, wanted)
        highest, row_gap = _highest_and_gap(state, row, scores)
        loss += state.costs[row] * (highest - by_class[state.labels[row]])
        gap += row_gap
        order[n_active] = row
        n_active += _shrink_classes(state, row, scores, highest - 1.0)
    return loss, gap, order[:n_active]


@inlined
def _simplex_threshold(points: np.ndarray, count: int) -> float:
    """θ such that the positive parts of points − θ sum to 1 (Michelot 1986)."""
    threshold, n_above = -np.inf, count + 1
    while True:
        mass, above = 0.0, 0
        for place in range(count):
            mass += points[place] if points[place] > threshold else 0.0
            above += points[place] > threshold
        if above >= n_above or above == 0:
            return threshold
        threshold, n_above = (mass - 1.0) / above, above


@compiled
def _descend(
    state: _State, order: np.ndarray, wanted_gap: float, shrink_margin: float, max_passes: int
) -> int:
    """Pass over the rows until the gap seen on the way is `wanted_gap`; returns the passes made."""
    scores, by_class, wanted = _scratch(state)
    points, random, n_active = scores.copy(), np.uint64(max_passes), len(order)
    factors = np.zeros(len(by_class), by_class.dtype)
    gaps, visits = np.zeros(len(state.labels)), np.zeros(2 * len(order), np.int64)
    for passes in range(1, max_passes + 1):
        random, n_visits = plan_visits(order[:n_active], gaps, random, visits)
        for row in visits[:n_visits]:
            _score(state, row, scores, by_class, wanted)
            highest, row_gap = _highest_and_gap(state, row, scores)
            gaps[row] = row_gap
            cost, n_active_classes = state.costs[row], state.n_active_classes[row]
            if row_gap > 0:
                rate = _OVER_RELAXATION / (cost * state.norms[row])
                for place in range(n_active_classes):
                    points[place] = state.alphas[row, place] + rate * (scores[place] - highest)
                threshold = _simplex_threshold(points, n_active_classes)
                for place in range(n_active_classes):
                    alpha = points[place] - threshold if points[place] > threshold else 0.0
                    factors[state.classes[row, place]] = cost * (state.alphas[row, place] - alpha)
                    state.alphas[row, place] = alpha
                _add_row(state, row, factors)
            _shrink_classes(state, row, scores, highest - shrink_margin)
        n_visited, n_active, gap = n_active, 0, 0.0
        for row in order[:n_visited]:
            order[n_active] = row
            n_active += state.n_active_classes[row] > 1
            gap += gaps[row]
        if gap <= wanted_gap:
            return passes
    return max_passes
