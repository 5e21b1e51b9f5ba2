"""A sampled Hessian, ridge + Σ curvatureᵢ·xᵢxᵢᵀ, that is cheap to keep up to date.

Rows are drawn in proportion to curvature × squared norm, each against its own fixed random number. So one
sample overlaps the next, and only the rows whose weight has really moved are added or taken out.
"""

import numpy as np

from manyway.engine.native.blas import add_gram, cholesky
from manyway.engine.native.compiled import internal

# All of these constants are empirical.
_ROWS_PER_PRODUCT = 256  # rows gathered for one BLAS call
_MIN_SAMPLED_PER_FEATURE = 5
# The sampling threshold is kept while it is within these factors of the ideal one.
_KEEP_ABOVE, _KEEP_BELOW = 0.6, 1.5
# A row's weight is updated once it changes by this share of old + new.
_MIN_CHANGE = 0.15


def sampling_keys(n_rows: int) -> np.ndarray:
    return np.random.default_rng(0).random(n_rows)


@internal
def sample_size(n_rows: int, width: int, most_per_feature: int) -> int:
    """A few rows per feature, or as many as cost about one pass over the data."""
    return max(_MIN_SAMPLED_PER_FEATURE * width, min(10 * n_rows // width, most_per_feature * width))


@internal
def sample_weights(
    curvatures: np.ndarray,
    norms: np.ndarray,
    keys: np.ndarray,
    budget: int,
    threshold: float,
    out: np.ndarray,
) -> float:
    """Write unbiased weights for a sample of about `budget` rows to `out`. All arrays are (n_rows,).

    Returns the threshold: the curvature × squared norm above which a row is always drawn.
    The previous `threshold` is kept while it is about right, since moving it reweights every row.
    """
    mass, count = 0.0, 0
    for row in range(len(curvatures)):
        mass += curvatures[row] * norms[row]
        count += curvatures[row] > 0
    wanted = mass / budget if count > budget else 0.0
    if not _KEEP_ABOVE * wanted < threshold < _KEEP_BELOW * wanted:
        threshold = wanted
    for row in range(len(curvatures)):
        drawn = curvatures[row] * norms[row] > keys[row] * threshold
        raised = threshold / norms[row]
        out[row] = (raised if raised > curvatures[row] else curvatures[row]) if drawn else 0.0
    return threshold


@internal
def has_moved(old: float, new: float) -> bool:
    return abs(new - old) > _MIN_CHANGE * (new + old)


@internal
def update_gram(
    gram: np.ndarray, rows: np.ndarray, members: np.ndarray, current: np.ndarray, wanted: np.ndarray
) -> None:
    """Bring `gram`, which holds the members at weights `current`, close to the weights `wanted`."""
    n_moved = n_wanted = 0
    for index in range(len(members)):
        n_moved += has_moved(current[index], wanted[index])
        n_wanted += wanted[index] > 0
    if n_moved >= n_wanted:
        gram.fill(0)
        current.fill(0)
    block = np.empty((_ROWS_PER_PRODUCT, rows.shape[1]), rows.dtype)
    for sign in (1.0, -1.0):
        count = 0
        for index in range(len(members)):
            change = sign * (wanted[index] - current[index])
            if change > 0 and has_moved(current[index], wanted[index]):
                current[index] = wanted[index]
                root, member = rows.dtype.type(np.sqrt(change)), members[index]
                for column in range(rows.shape[1]):
                    block[count, column] = root * rows[member, column]
                count += 1
                if count == _ROWS_PER_PRODUCT:
                    add_gram(gram, block, count, sign)
                    count = 0
        add_gram(gram, block, count, sign)


@internal
def factor_hessian(gram: np.ndarray, ridge: np.ndarray, factor: np.ndarray) -> None:
    """The Cholesky factor of gram + diag(ridge), with the diagonal raised until it outweighs rounding."""
    size = len(gram)
    jitter = 4.0 * np.finfo(gram.dtype).eps
    largest = 0.0
    for index in range(size):
        largest = max(largest, gram[index, index])
    for attempt in range(40):
        for index in range(size):
            source, target = gram[index, index:], factor[index, index:]
            for column in range(len(source)):
                target[column] = source[column]
            target[0] += ridge[index] + jitter * (abs(source[0]) if attempt < 3 else largest)
        if cholesky(factor):
            return
        jitter *= 10.0
