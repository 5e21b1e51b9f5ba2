"""Columns that give the target away: each alone tells the class of nearly every held-out row."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

import numpy as np

from manyway.tables.schema.features import Features
from manyway.tables.table import listed
from manyway.training.data.training_set import TrainingSet

SAMPLE_ROWS = 3_000
FEWEST_ROWS = 30
FEWEST_MINORITY_ROWS = 6
WIDEST_MATRIX = 100
MOST_NUMBERS = 1_000
MOST_ERRORS = 0.02  # leaves room for chance in a sample of a column that is right 99% of the time
MOST_OF_BASELINE_ERRORS = 0.1
PIECES_PER_CLASS = 4


def leak_warnings(data: TrainingSet, seed: int) -> list[str]:
    rows = _sample(data.labels, seed)
    labels = data.labels[rows]
    baseline_errors = len(rows) - np.bincount(labels, minlength=1).max()
    if len(rows) < FEWEST_ROWS or baseline_errors < FEWEST_MINORITY_ROWS:
        return []
    most_errors = min(MOST_ERRORS * len(rows), MOST_OF_BASELINE_ERRORS * baseline_errors)
    # An id that recurs tells the class too, but only through a rule with a piece for each of its values.
    most_pieces = PIECES_PER_CLASS * len(np.unique(labels)) + len(rows) // 100
    leaks = [
        name
        for name, values, ordered in _columns(data.features, rows)
        if _tells(values, ordered, labels, most_errors, most_pieces)
    ]
    if not leaks:
        return []
    return [
        f"{'Column' if len(leaks) == 1 else 'Each of'} {listed(leaks, 10)} may give the target away: "
        "alone it tells the class of nearly every row. It is used; if it is not known before the target is, "
        "leave it out with `preprocess.ignore`."
    ]


def _sample(labels: np.ndarray, seed: int) -> np.ndarray:
    """Rows ordered by class, so that alternate ones make stratified halves. Only large classes are cut."""
    counts = np.bincount(labels)
    quota = max(2, SAMPLE_ROWS // int(np.count_nonzero(counts)))
    by_class = np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
    rng = np.random.default_rng(seed)
    chosen = [rng.choice(own, min(quota, len(own)), replace=False) for own in by_class if len(own) > 1]
    return np.concatenate([np.empty(0, np.intp), *chosen])


def _columns(features: Features, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Each column's name, its values in these rows, and whether they have an order."""
    edges = list(accumulate(features.matrix_widths, initial=0))
    narrow = [at for a, b in pairwise(edges) if b - a <= WIDEST_MATRIX for at in range(a, b)]
    positions = [*range(edges[-1], len(features.number_names)), *narrow][:MOST_NUMBERS]
    if positions:
        block = features.numbers[rows[:, None], np.array(positions)]
        numbers = (block if isinstance(block, np.ndarray) else block.toarray()).astype(np.float64)
        for position, values in zip(positions, numbers.T, strict=True):
            yield features.number_names[position], values, True
    for column, codes in zip(features.categories, features.codes[rows].T, strict=True):
        yield column.name, codes, False
    for name, seconds in features.dates.items():
        yield name, seconds[rows], True
    for name, texts in features.texts.items():
        yield name, texts.rows[rows], False


def _tells(
    values: np.ndarray, ordered: bool, labels: np.ndarray, most_errors: float, most_pieces: int
) -> bool:
    """Whether a short rule from values to classes, learned on either half, holds on the other."""
    first, second = slice(0, None, 2), slice(1, None, 2)
    errors = 0
    for known, held_out in ((first, second), (second, first)):
        levels, classes = _rule(values[known], labels[known], ordered)
        pieces = np.count_nonzero(np.diff(classes)) + 1 if ordered else len(levels)
        if pieces > most_pieces:
            return False
        nearest = _nearest(levels, values[held_out])
        right = classes[nearest] == labels[held_out]
        if not ordered:
            right &= levels[nearest] == values[held_out]
        errors += int(np.count_nonzero(~right))
    return errors <= most_errors


def _rule(values: np.ndarray, labels: np.ndarray, ordered: bool) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, sorted with NaN last, and the commonest class of each."""
    levels, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    base = int(labels.max()) + 1
    pairs, counts = np.unique(codes * base + labels, return_counts=True)
    pairs = pairs[np.lexsort((-counts, pairs // base))]
    classes = pairs[np.unique(pairs // base, return_index=True)[1]] % base
    if ordered:
        # A lone row between two values of one class is taken for a mislabelled one.
        lone = np.flatnonzero((sizes[1:-1] == 1) & (classes[:-2] == classes[2:]))
        classes[lone + 1] = classes[lone]
    return levels, classes


def _nearest(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The position of the level nearest to each value. NaN is nearest to itself."""
    above = np.searchsorted(levels, values).clip(max=len(levels) - 1)
    below = (above - 1).clip(min=0)
    above_is_nearer = levels[above] / 2 + levels[below] / 2 <= values
    return np.where(above_is_nearer | np.isnan(values), above, below)
