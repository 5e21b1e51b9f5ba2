"""Histograms of a leaf's sample, and the best split that each allows.

A set of rows scores Σ(sum of a gradient component)² / (sum of Hessians + l2), which is what a Newton step
would gain on it. A split gains the scores of its two sides, less the leaf's own.
"""

import numpy as np

from manyway.engine.native.compiled import borrowing, inlined
from manyway.engine.native.simd import (
    LANES,
    add,
    divide,
    load,
    maximum,
    multiply,
    multiply_add,
    splat,
    store,
    subtract,
    total,
    transposed,
)
from manyway.engine.trees.rules import N_BINS
from manyway.engine.trees.state import COLUMNS_PER_GROUP, HESSIAN, N_COMPONENTS, Sample, Tree

# In units of the Hessian, to which a row in doubt adds about ¼ for each machine. Log loss on a range
# of tables hardly changes if any of these is halved or doubled.
SPLIT_L2, LEAST_HESSIAN = np.float32(3), np.float32(0.3)
LEVEL_SMOOTHING, LEAST_RANKED_HESSIAN = np.float32(30), np.float32(3)
# Places in a scratch line: sums of sketches for each cut, the whole leaf's sum, each cut's score, and keys.
_LONGEST = N_BINS + LANES
_SIDES, _WHOLE = 0, _LONGEST * LANES
_SCORES = _WHOLE + LANES
_KEYS = _SCORES + _LONGEST
SCRATCH = _KEYS + _LONGEST
_TOO_LIGHT = np.float32(1e30)  # per unit of Hessian that a side lacks, the cost that rules its cut out
_NOTHING = np.float32(1e-6)  # subtracting histograms leaves about this share in bins that are empty


@borrowing
def search_group(sample: Sample, tree: Tree, smaller: int, larger: int, group: int) -> None:
    """Each column's best gain in two new leaves. `larger` holds their parent's histograms, or is −1."""
    first = group * COLUMNS_PER_GROUP
    stop = min(first + COLUMNS_PER_GROUP, len(sample.columns))
    histograms = tree.histograms[tree.slots[smaller], first:stop]
    for lane in range(stop - first):
        for place in range(0, sample.n_bins[first + lane] * LANES, LANES):
            store(histograms[lane], place, splat(histograms, 0.0))
    places = tree.order[tree.bounds[smaller, 0] : tree.bounds[smaller, 1]]
    _fill(histograms, sample.bins[group], sample.sketches, places)
    for chosen in range(first, stop):
        n_bins, lane = sample.n_bins[chosen], chosen - first
        if larger >= 0:
            rest = tree.histograms[tree.slots[larger], chosen]
            for place in range(0, n_bins * LANES, LANES):
                store(rest, place, subtract(load(rest, place), load(histograms[lane], place)))
        for leaf in (smaller, larger):
            if leaf >= 0:
                tree.gains[group, leaf, lane] = best_split(sample, tree, leaf, chosen, group, np.bool_(False))


@borrowing
def _fill(histograms: np.ndarray, bins: np.ndarray, sketches: np.ndarray, places: np.ndarray) -> None:
    stride = histograms.shape[1]
    if len(histograms) < COLUMNS_PER_GROUP:
        for place in places:
            for lane in range(len(histograms)):
                at = lane * stride + bins[place, lane] * LANES
                store(histograms, at, add(load(histograms, at), load(sketches, place * LANES)))
        return
    for place in places:
        sketch = load(sketches, place * LANES)
        a, b, c, d = bins[place, 0], bins[place, 1], bins[place, 2], bins[place, 3]
        for at in (a * LANES, stride + b * LANES, 2 * stride + c * LANES, 3 * stride + d * LANES):
            store(histograms, at, add(load(histograms, at), sketch))


@borrowing
def best_split(sample: Sample, tree: Tree, leaf: int, chosen: int, worker: int, mark: np.bool_) -> float:
    """The gain. With `mark`, `tree.moves` is set to the bins that the split sends to the new leaf."""
    histogram, n_bins, scratch = (
        tree.histograms[tree.slots[leaf], chosen],
        sample.n_bins[chosen],
        tree.scratch[worker],
    )
    running = splat(scratch, 0.0)
    for place in range(0, n_bins * LANES, LANES):
        running = add(running, load(histogram, place))
        store(scratch, _SIDES + place, running)
    store(scratch, _WHOLE, running)
    hessian, squares = scratch[_WHOLE + HESSIAN], 0.0
    if hessian < 2 * LEAST_HESSIAN:
        return 0.0
    for component in range(N_COMPONENTS):
        squares += scratch[_WHOLE + component] ** 2
    moves = tree.moves[: n_bins if mark else 0]
    if sample.is_category[chosen] and n_bins > 3:
        score = _split_levels(histogram, n_bins, scratch, tree.ranking[worker], moves)
    else:
        score = _split_range(histogram, n_bins, scratch, moves)
    return score - squares / (hessian + SPLIT_L2)


@borrowing
def _best_cut(sides: np.ndarray, n_cuts: int, scratch: np.ndarray, l2: np.float32) -> tuple[float, int]:
    """The best score of a side and the rest of the leaf together, and which side it is. Eight at a time."""
    zero, scores = splat(scratch, 0.0), scratch[_SCORES:_KEYS]
    for first in range(0, n_cuts, LANES):
        at = first * LANES
        lanes = transposed(
            (
                load(sides, at), load(sides, at + 8), load(sides, at + 16), load(sides, at + 24),
                load(sides, at + 32), load(sides, at + 40), load(sides, at + 48), load(sides, at + 56),
            )
        )  # fmt: skip
        own = rest = zero
        for component in range(N_COMPONENTS):
            other = subtract(splat(scratch, scratch[_WHOLE + component]), lanes[component])
            own, rest = (
                multiply_add(lanes[component], lanes[component], own),
                multiply_add(other, other, rest),
            )
        own_hessian = maximum(lanes[HESSIAN], zero)
        rest_hessian = maximum(subtract(splat(scratch, scratch[_WHOLE + HESSIAN]), own_hessian), zero)
        penalty, floor = splat(scratch, l2), splat(scratch, LEAST_HESSIAN)
        score = add(divide(own, add(own_hessian, penalty)), divide(rest, add(rest_hessian, penalty)))
        lacking = maximum(maximum(subtract(floor, own_hessian), subtract(floor, rest_hessian)), zero)
        store(scores, first, maximum(subtract(score, multiply(lacking, splat(scratch, _TOO_LIGHT))), zero))
    # Floats that are not negative sort as their bits do. With the cut's number in the lowest bits, the
    # maximum of integers finds both, and vectorises.
    best = np.int32(0)
    for cut in range(n_cuts):
        best = max(best, np.int32(np.float32(scores[cut]).view(np.int32) & -N_BINS | cut))
    winner = int(best) & (N_BINS - 1)
    return scores[winner], winner


@borrowing
def _split_range(histogram: np.ndarray, n_bins: int, scratch: np.ndarray, moves: np.ndarray) -> float:
    """Bins above a cut move. Gaps go where they gain most, or with the heavier side if the leaf has none."""
    score, cut = _best_cut(scratch, n_bins - 1, scratch, SPLIT_L2)
    hessian = scratch[_WHOLE + HESSIAN]
    gaps_move = scratch[_SIDES + cut * LANES + HESSIAN] < hessian / 2 and cut > 0
    if histogram[HESSIAN] > _NOTHING * hessian:
        for place in range(0, n_bins * LANES, LANES):
            store(scratch, _SIDES + place, subtract(load(scratch, _SIDES + place), load(histogram, 0)))
        other_score, other_cut = _best_cut(scratch, n_bins - 1, scratch, SPLIT_L2)
        gaps_move = other_score > score
        if gaps_move:
            score, cut = other_score, other_cut
    for number in range(len(moves)):
        moves[number] = number > cut if number else gaps_move
    return score


@borrowing
def _split_levels(
    histogram: np.ndarray, n_bins: int, scratch: np.ndarray, ranking: np.ndarray, moves: np.ndarray
) -> float:
    """The best single level moves; or several, taken in the order of how far they lean as that level does."""
    score, level = _best_cut(histogram, n_bins, scratch, SPLIT_L2)
    n_ranked = _rank_levels(histogram, n_bins, level, scratch, ranking)
    n_moved = 0
    if n_ranked > 2:
        running = splat(scratch, 0.0)
        for rank in range(n_ranked):
            running = add(running, load(histogram, ranking[rank] * LANES))
            store(scratch, _SIDES + rank * LANES, running)
        # Choosing a set fits noise more easily than choosing a level, so it pays a higher penalty.
        l2 = SPLIT_L2 + LEVEL_SMOOTHING
        set_score, cut = _best_cut(scratch, n_ranked, scratch, l2)
        if set_score > score:
            score, n_moved = set_score, cut + 1
    if len(moves):
        for number in range(len(moves)):
            moves[number] = number == level and not n_moved
        for rank in range(n_moved):
            moves[ranking[rank]] = 1
    return score


@inlined
def _rank_levels(
    histogram: np.ndarray, n_bins: int, level: int, scratch: np.ndarray, ranking: np.ndarray
) -> int:
    """Sort the levels that weigh enough by their gradient along `level`'s, falling. Gives their count."""
    whole, hessian, keys = load(scratch, _WHOLE), scratch[_WHOLE + HESSIAN], scratch[_KEYS:]
    share = splat(scratch, histogram[level * LANES + HESSIAN] / hessian)
    # Against the leaf's mean, which leaves 0 in the Hessian's lane.
    direction = subtract(load(histogram, level * LANES), multiply(whole, share))
    mean, n_ranked = total(multiply(direction, whole)) / hessian, 0
    for number in range(n_bins):
        own = histogram[number * LANES + HESSIAN]
        if own > LEAST_RANKED_HESSIAN:
            key = (total(multiply(direction, load(histogram, number * LANES))) - mean * own) / (
                own + LEVEL_SMOOTHING
            )
            rank = n_ranked
            while rank and keys[rank - 1] < key:
                keys[rank], ranking[rank] = keys[rank - 1], ranking[rank - 1]
                rank -= 1
            keys[rank], ranking[rank] = key, number
            n_ranked += 1
    return n_ranked
