"""One kernel machine's dual, a working set at a time (Joachims 1999; Wen et al. 2018).

With βᵢ = yᵢαᵢ: maximise Σ yᵢβᵢ − ½βᵀKβ subject to Σβᵢ = 0 and lowᵢ ≤ βᵢ ≤ highᵢ. The gradient is the
residual y − Kβ. A working set is solved by SMO with second-order pair selection (Fan, Chen and Lin 2005).
"""

from typing import Any, NamedTuple

import numpy as np

from manyway.engine.kernel.tiles import PANEL, Points, fill_rows
from manyway.engine.native.compiled import compiled, internal
from manyway.engine.native.simd import widen_loops

# The low bits of an order key, which bound the size of a working set.
_PLACE = 2047
# Stands in for a pair's curvature where that is not positive: τ of Fan, Chen and Lin 2005.
_TAU = 1e-12
# Empirical: a working set is solved to this share of `tol`, or of its first violation if that is more.
_INNER_TOL_SHARE, _INNER_VIOLATION_SHARE = 0.7, 0.2


class Dual(NamedTuple):
    """The dual variables, the gradient and the bounds, each (n_members,)."""

    betas: np.ndarray
    residuals: np.ndarray
    low: np.ndarray
    high: np.ndarray


class RowCache(NamedTuple):
    """Kernel rows in a ring, so that each batch of new rows is one block that a product can fill."""

    values: np.ndarray  # (n_slots, n_members)
    slot_of: np.ndarray  # (n_members,), −1 if absent
    member_in: np.ndarray  # (n_slots,), −1 if free
    head: np.ndarray  # (1,): the next slot to fill


@internal
def _select_largest(violations: np.ndarray, candidates: np.ndarray, n_candidates: int, wanted: int) -> int:
    """Move the `wanted` most violating candidates to the front (quickselect); returns how many there are."""
    first, last = 0, n_candidates - 1
    while first < last and wanted < n_candidates:
        pivot, left, right = violations[candidates[(first + last) // 2]], first, last
        while left <= right:
            while violations[candidates[left]] > pivot:
                left += 1
            while violations[candidates[right]] < pivot:
                right -= 1
            if left <= right:
                candidates[left], candidates[right] = candidates[right], candidates[left]
                left, right = left + 1, right - 1
        if wanted <= right:
            last = right
        elif wanted >= left:
            first = left
        else:
            break
    return min(wanted, n_candidates)


@internal
def _extremes(dual: Dual) -> tuple[float, float]:
    """The highest residual whose β can rise and the lowest whose β can fall; at the optimum they meet."""
    top, bottom = -np.inf, np.inf
    for member in range(len(dual.betas)):
        residual = dual.residuals[member]
        top = max(top, residual if dual.betas[member] < dual.high[member] else -np.inf)
        bottom = min(bottom, residual if dual.betas[member] > dual.low[member] else np.inf)
    return top, bottom


@internal
def _intercept(dual: Dual, top: float, bottom: float) -> float:
    """The intercept: the residual that members strictly between their bounds share at the optimum."""
    total, n_free = 0.0, 0
    for member in range(len(dual.betas)):
        free = (dual.low[member] < dual.betas[member]) & (dual.betas[member] < dual.high[member])
        total += dual.residuals[member] if free else 0.0
        n_free += free
    return min(max(total / n_free, min(top, bottom)), max(top, bottom)) if n_free else 0.5 * (top + bottom)


@internal
def _choose_working_set(
    dual: Dual, slot_of: np.ndarray, intercept: float, n_new: int, working: np.ndarray, n_working: int
) -> tuple[int, int]:
    """Rewrite `working`: the worst violators without a kernel row, the worst with one, then old members.

    Without the old members, each working set would undo the work of the last.
    """
    n_members, previous = len(dual.betas), working[:n_working].copy()
    violations, candidates = np.empty(n_members), np.empty((4, n_members), np.int64)
    counts, chosen = np.zeros(4, np.int64), np.zeros(n_members, np.bool_)
    for member in range(n_members):
        excess = dual.residuals[member] - intercept
        rises = (excess >= 0) & (dual.betas[member] < dual.high[member])
        if rises | ((excess <= 0) & (dual.betas[member] > dual.low[member])):
            kind = 2 * (slot_of[member] >= 0) + rises
            violations[member], candidates[kind, counts[kind]] = abs(excess), member
            counts[kind] += 1
    filled = n_missing = 0
    for kind in range(4):
        wanted = n_new // 2 if kind < 2 else max((len(working) // 2 - n_missing) // 2, len(working) // 8)
        for member in candidates[kind, : _select_largest(violations, candidates[kind], counts[kind], wanted)]:
            working[filled], chosen[member] = member, True
            filled += 1
        n_missing = filled if kind < 2 else n_missing
    for member in previous:
        free = dual.low[member] < dual.betas[member] < dual.high[member]
        if free and filled < len(working) and not chosen[member] and slot_of[member] >= 0:
            working[filled] = member
            filled += 1
    return filled, n_missing


@internal
def _order_key(value: float, place: int) -> Any:
    """An integer that orders like a value ≥ 0 and carries its place, so that arg max is a plain maximum."""
    return np.int32((np.float32(value).view(np.int32) & np.int32(~_PLACE)) | np.int32(place))


@internal
def _solve_block(block: np.ndarray, dual: Dual, top: float, bottom: float, tol: float, max_steps: int) -> int:
    """SMO on a working set whose kernel matrix is `block`, (size, size). Returns the steps taken."""
    widen_loops()
    size, real = len(block), block.dtype.type
    betas, low, high = dual.betas, dual.low, dual.high
    residuals, diagonal = np.empty(size, block.dtype), np.empty(size, block.dtype)
    can_rise, can_fall = np.empty(size, block.dtype), np.empty(size, block.dtype)
    span = real(2 * (top - bottom))
    for place in range(size):
        # Measured from the middle, residuals keep their precision as they close in.
        residuals[place], diagonal[place] = dual.residuals[place] - 0.5 * (top + bottom), block[place, place]
        can_rise[place], can_fall[place] = betas[place] < high[place], betas[place] > low[place]
    rising: Any = 0
    falling: Any = 0
    amount = real(0)
    for step in range(max_steps):
        key = np.int32(0)
        up, down = block[rising], block[falling]
        for place in range(size):
            residuals[place] -= amount * (up[place] - down[place])
            key = max(key, _order_key((residuals[place] + span) * can_rise[place], place))
        rising = key & _PLACE
        highest, up = residuals[rising], block[rising]
        key = widest = np.int32(0)
        for place in range(size):
            gap = (highest - residuals[place]) * can_fall[place]
            curvature = diagonal[rising] + diagonal[place] - up[place] - up[place]
            gain = gap * abs(gap) / (curvature if curvature > real(_TAU) else real(_TAU))
            key, widest = max(key, _order_key(gain, place)), max(widest, _order_key(gap, place))
        falling = key & _PLACE
        if not can_rise[rising] or (highest - residuals[widest & _PLACE]) * can_fall[widest & _PLACE] < tol:
            return step
        curvature = max(diagonal[rising] + diagonal[falling] - 2.0 * up[falling], _TAU)
        room_up, room_down = high[rising] - betas[rising], betas[falling] - low[falling]
        move = min((highest - residuals[falling]) / curvature, room_up, room_down)
        betas[rising] = high[rising] if move == room_up else betas[rising] + move
        betas[falling] = low[falling] if move == room_down else betas[falling] - move
        can_rise[rising], can_fall[rising] = betas[rising] < high[rising], True
        can_rise[falling], can_fall[falling] = True, betas[falling] > low[falling]
        amount = real(move)
    return max_steps


@internal
def _solve_working_set(dual: Dual, cache: RowCache, working: np.ndarray, tol: float, max_steps: int) -> int:
    widen_loops()
    size = len(working)
    block = np.empty((size, size), cache.values.dtype)
    part = Dual(np.empty(size), np.empty(size), np.empty(size), np.empty(size))
    for place, member in enumerate(working):
        part.betas[place], part.residuals[place] = dual.betas[member], dual.residuals[member]
        part.low[place], part.high[place] = dual.low[member], dual.high[member]
        row = cache.values[cache.slot_of[member]]
        for other in range(size):
            block[place, other] = row[np.uint64(working[other])]
    top, bottom = _extremes(part)
    steps = _solve_block(
        block,
        part,
        top,
        bottom,
        max(_INNER_TOL_SHARE * tol, _INNER_VIOLATION_SHARE * (top - bottom)),
        min(max_steps, 100 * size),
    )
    residuals = dual.residuals
    for place, member in enumerate(working):
        change, row = part.betas[place] - dual.betas[member], cache.values[cache.slot_of[member]]
        if change != 0:
            dual.betas[member] = part.betas[place]
            for other in range(len(residuals)):
                residuals[other] -= change * row[other]
    return max(steps, 1)


class SmoState(NamedTuple):
    """What one call of `advance` hands to the next."""

    n_working: int = 0  # 0 at the start and at the optimum
    n_missing: int = 0  # members at the working set's front, whose rows belong just before the cache's head
    n_computed: int = 0
    steps: int = 0
    violation: float = 0.0
    intercept: float = 0.0


@internal
def _make_room(cache: RowCache, n_new: int) -> int:
    """Free the next slots of the ring, and say where they start."""
    n_slots, head = len(cache.member_in), cache.head[0]
    if n_slots < len(cache.slot_of):
        head = head if head + n_new <= n_slots else 0
        for slot in range(head, head + n_new):
            if cache.member_in[slot] >= 0:
                cache.slot_of[cache.member_in[slot]], cache.member_in[slot] = -1, -1
    return head


@compiled
def advance(
    dual: Dual,
    cache: RowCache,
    points: Points,
    members: np.ndarray,
    working: np.ndarray,
    state: SmoState,
    tol: float,
    max_steps: int,
    n_rounds: int,
) -> SmoState:
    """Solve up to `n_rounds` working sets. The caller computes the missing rows of the last one chosen."""
    widen_loops()
    n_working, n_missing, n_computed, steps = state.n_working, 0, state.n_computed, state.steps
    first_member: Any = np.int64(0)  # a bare 0 would compile `fill_rows` a second time
    for round_number in range(n_rounds):
        if n_working:
            steps += _solve_working_set(dual, cache, working[:n_working], tol, max_steps - steps)
        top, bottom = _extremes(dual)
        intercept = _intercept(dual, top, bottom)
        if not top - bottom > tol or steps >= max_steps:
            return SmoState(0, 0, n_computed, steps, top - bottom, intercept)
        # The sizes are empirical.
        # Rows come in small batches at first, when few of the worst violators end as support vectors.
        n_new = min(
            32 + PANEL * (n_computed // (8 * PANEL)), len(working) // 4, max(2, len(cache.values) // 4)
        )
        head = _make_room(cache, n_new)
        n_working, n_missing = _choose_working_set(dual, cache.slot_of, intercept, n_new, working, n_working)
        wanted = np.empty(n_missing, np.int64)
        for place in range(n_missing):
            member = working[place]
            cache.slot_of[member], cache.member_in[head + place] = head + place, member
            wanted[place] = members[member]
        cache.head[0], n_computed = head + n_missing, n_computed + n_missing
        if n_missing and round_number < n_rounds - 1:
            fill_rows(points, wanted, members, first_member, len(members), cache.values[head:])
    return SmoState(n_working, n_missing, n_computed, steps, top - bottom, intercept)
