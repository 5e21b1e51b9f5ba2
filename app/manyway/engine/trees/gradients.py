"""A round's work on a part of the rows: sum gradients by leaf; then add the tree and draw the next sample.

A row's chance of being sampled rises with the size of its gradient, and its weight makes up for that, much as
in minimal variance sampling (Ibragimov and Gusev 2019). The sample decides only the splits: leaves take their
values from all rows.
"""

import numpy as np

from manyway.engine.native.compiled import borrowing, exp_negative, inlined, log_positive
from manyway.engine.native.simd import (
    LANES,
    add,
    divide,
    flat,
    load,
    maximum,
    multiply,
    multiply_add,
    splat,
    store,
    subtract,
    total,
)
from manyway.engine.trees.forest import ROWS_PER_BLOCK, add_leaf_values, find_leaves
from manyway.engine.trees.state import COLUMNS_PER_GROUP, HESSIAN, Loss, Rows, Sample, Tree

# Odds are taken against e^HALF_RANGE, so that `exp_negative` covers log-odds from −HALF_RANGE to +HALF_RANGE.
_HALF_RANGE = np.float32(30)
_EVEN_ODDS = np.float32(np.exp(-30.0))
_CELLS_PER_BLOCK = 2048  # scores and residuals of so many stay in the first cache through three passes
_LEAST_PROBABILITY = 1e-7  # float32 cannot tell a residual from 1 more finely


@inlined
def _uniform(seed: int, number: int) -> np.float32:
    """From 0 to 1, by the finaliser of SplitMix64: it needs no state that threads would share."""
    bits = np.uint64(seed) + np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.float32(np.int32(bits >> np.uint64(40))) * np.float32(2.0**-24)


@inlined
def _sizes(residuals: np.ndarray, place: int) -> np.ndarray:
    vector = load(residuals, place)
    return maximum(vector, subtract(splat(residuals, 0.0), vector))


@inlined
def _curvatures(sizes: np.ndarray) -> np.ndarray:
    """p(1 − p), from |p − target|."""
    return subtract(sizes, multiply(sizes, sizes))


@borrowing
def sum_leaves(rows: Rows, tree: Tree, n_rules: int, n_leaves: int, part: int) -> None:
    first, stop = rows.part_starts[part], rows.part_starts[part + 1]
    for start in range(first, stop, ROWS_PER_BLOCK):
        leaves = rows.leaves[start : min(start + ROWS_PER_BLOCK, stop)]
        find_leaves(tree.rules[:n_rules], tree.rule_columns[:n_rules], rows.bins, start, leaves)
    if part >= rows.n_fitted_parts:
        return
    sums, residuals, width = rows.leaf_sums[part], rows.residuals, rows.residuals.shape[1]
    stride = sums.shape[1]
    for place in range(0, n_leaves * stride, LANES):
        store(sums, place, splat(sums, 0.0))
    for row in range(np.uint64(first), np.uint64(stop)):
        weight, start = splat(sums, rows.weights[row]), rows.leaves[row] * stride
        for lane in range(0, width, LANES):
            place, at = np.int64(row) * width + lane, start + lane
            store(sums, at, multiply_add(weight, load(residuals, place), load(sums, at)))
            store(
                sums,
                at + width,
                multiply_add(weight, _curvatures(_sizes(residuals, place)), load(sums, at + width)),
            )
        store(sums, start + 2 * width, add(weight, load(sums, start + 2 * width)))


@borrowing
def advance(
    rows: Rows, loss: Loss, sample: Sample, values: np.ndarray, rate: float, seed: int, part: int
) -> None:
    """Add the leaves' values to the scores. Then sample fitted rows, or add up the loss of held-out ones."""
    first, stop, width = rows.part_starts[part], rows.part_starts[part + 1], rows.scores.shape[1]
    is_fitted, step = part < rows.n_fitted_parts, max(1, _CELLS_PER_BLOCK // width)
    end_of_sample, gradient_total = first, 0.0
    for judge in range(rows.losses.shape[1]):
        rows.losses[part, judge] = 0.0
    for start in range(first, stop, step):
        end = min(start + step, stop)
        scores, residuals, labels = rows.scores[start:end], rows.residuals[start:end], rows.labels[start:end]
        add_leaf_values(values, width, rows.leaves[start:end], scores)
        if loss.is_softmax:
            _softmax_residuals(scores, labels, loss.targets, residuals)
        else:
            _logistic_residuals(scores, labels, loss, residuals)
        if is_fitted:
            end_of_sample, own_total = _draw(rows, loss, sample, rate, seed, start, end, end_of_sample)
            gradient_total += own_total
        else:
            _add_losses(rows, loss, start, end, rows.losses[part])
    if is_fitted:
        sample.sizes[part], sample.gradient_totals[part] = end_of_sample - first, gradient_total
        _copy_coarse_bins(rows.bins, sample, first, end_of_sample)


@borrowing
def _exponentiate(block: np.ndarray) -> None:
    """In place, from HALF_RANGE − log-odds to odds × EVEN_ODDS."""
    cells = flat(block)
    for place in range(len(cells)):
        cells[place] = exp_negative(max(cells[place], np.float32(0)))


@borrowing
def _softmax_residuals(scores: np.ndarray, labels: np.ndarray, targets: np.ndarray, out: np.ndarray) -> None:
    """Odds are against the row's own class, which saves finding the highest score."""
    width = scores.shape[1]
    for row in range(len(labels)):
        own = splat(scores, scores[row, np.uint32(labels[row])] + _HALF_RANGE)
        for place in range(row * width, (row + 1) * width, LANES):
            store(out, place, subtract(own, load(scores, place)))
    _exponentiate(out)
    for row in range(len(labels)):
        odds = load(out, row * width)
        for lane in range(LANES, width, LANES):
            odds = add(odds, load(out, row * width + lane))
        factor = splat(out, np.float32(1) / total(odds))
        for lane in range(0, width, LANES):
            probabilities = multiply(load(out, row * width + lane), factor)
            store(out, row * width + lane, subtract(probabilities, load(targets, labels[row] * width + lane)))


@borrowing
def _logistic_residuals(scores: np.ndarray, labels: np.ndarray, loss: Loss, out: np.ndarray) -> None:
    width = scores.shape[1]
    for place in range(0, scores.size, LANES):
        store(out, place, subtract(splat(out, _HALF_RANGE), load(scores, place)))
    _exponentiate(out)
    for row in range(len(labels)):
        for lane in range(0, width, LANES):
            odds, code = load(out, row * width + lane), labels[row] * width + lane
            residuals = subtract(divide(odds, add(odds, splat(out, _EVEN_ODDS))), load(loss.targets, code))
            store(out, row * width + lane, multiply(residuals, load(loss.included, code)))


@borrowing
def _add_losses(rows: Rows, loss: Loss, start: int, stop: int, totals: np.ndarray) -> None:
    for row in range(start, stop):
        first, end = (rows.labels[row], rows.labels[row] + 1) if loss.is_softmax else (0, loss.n_machines)
        own = 0.0
        for machine in range(first, end):
            own -= log_positive(max(1.0 - abs(rows.residuals[row, machine]), _LEAST_PROBABILITY))
        totals[rows.judges[row]] += rows.weights[row] * own


@borrowing
def _draw(
    rows: Rows, loss: Loss, sample: Sample, rate: float, seed: int, start: int, stop: int, first: int
) -> tuple[int, float]:
    """Sample some of these rows, from place `first` on. Gives the new end, and their gradients' size."""
    residuals, width, end, gradient_total = rows.residuals, rows.residuals.shape[1], first, 0.0
    for row in range(start, stop):
        sizes = _sizes(residuals, row * width)
        for lane in range(LANES, width, LANES):
            sizes = add(sizes, _sizes(residuals, row * width + lane))
        size = rows.weights[np.uint64(row)] * np.sqrt(total(sizes))
        gradient_total += size
        chance, drawn = size * np.float32(rate), _uniform(seed, row)
        # Written for every row and kept for some, since a branch here could not be predicted.
        sample.rows[np.uint64(end)], sample.sketches[np.uint64(end), 0] = row, chance
        end += drawn < chance
    for place in range(first, end):
        row = int(np.int64(sample.rows[place]))
        weight = rows.weights[row] / min(sample.sketches[place, 0], np.float32(1))
        curvatures = _curvatures(_sizes(residuals, row * width))
        for lane in range(LANES, width, LANES):
            curvatures = add(curvatures, _curvatures(_sizes(residuals, row * width + lane)))
        if loss.n_machines < LANES:
            sketch = multiply(load(residuals, row * width), load(sample.projection, 0))
            curvatures = multiply(curvatures, load(sample.projection, 0))
        else:
            sketch = _project(residuals[row], sample.projection)
        store(sample.sketches, place * LANES, multiply(sketch, splat(residuals, weight)))
        sample.sketches[place, HESSIAN] = weight * total(curvatures)
    return end, gradient_total


@inlined
def _project(residuals: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """Four sums, so that one need not wait for the last."""
    a = b = c = d = splat(projection, 0.0)
    for machine in range(0, len(residuals), 4):
        at, place = np.uint64(machine), machine * LANES
        a = multiply_add(splat(projection, residuals[at]), load(projection, place), a)
        b = multiply_add(splat(projection, residuals[at + np.uint64(1)]), load(projection, place + LANES), b)
        c = multiply_add(
            splat(projection, residuals[at + np.uint64(2)]), load(projection, place + 2 * LANES), c
        )
        d = multiply_add(
            splat(projection, residuals[at + np.uint64(3)]), load(projection, place + 3 * LANES), d
        )
    return add(add(a, b), add(c, d))


@borrowing
def _copy_coarse_bins(bins: np.ndarray, sample: Sample, first: int, stop: int) -> None:
    for chosen in range(len(sample.columns)):
        own, out = bins[sample.columns[chosen]], sample.bins[chosen // COLUMNS_PER_GROUP]
        shift, lane = np.uint64(sample.shifts[chosen]), np.uint64(chosen % COLUMNS_PER_GROUP)
        raised = np.uint64((1 << sample.shifts[chosen]) - 1 + sample.offsets[chosen])
        if shift == 0:
            for place in range(np.uint64(first), np.uint64(stop)):
                out[place, lane] = own[sample.rows[place]]
        else:
            for place in range(np.uint64(first), np.uint64(stop)):
                fine = np.uint64(own[sample.rows[place]])
                out[place, lane] = ((fine + raised) >> shift) * np.uint64(fine != 0)
