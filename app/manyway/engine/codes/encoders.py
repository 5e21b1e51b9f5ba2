"""Codebooks: a row per machine, a column per class, entries −1, 0 (left out) and +1.

A valid one has both signs in every row, no row that repeats or negates another, and for every two classes a
row that sets them against each other.
"""

import math
from itertools import product

import numpy as np

# Multiplications spent on judging random candidates: a few milliseconds.
_SEARCH_BUDGET, _MOST_CANDIDATES = 4e6, 2000


def one_vs_rest(n_classes: int) -> np.ndarray:
    codebook = 2 * np.eye(n_classes, dtype=np.int8) - 1
    # With two classes the second machine would only mirror the first.
    return codebook[:1] if n_classes == 2 else codebook


def one_vs_one(n_classes: int) -> np.ndarray:
    first, second = np.triu_indices(n_classes, 1)
    codebook = np.zeros((len(first), n_classes), dtype=np.int8)
    machines = np.arange(len(first))
    codebook[machines, first] = 1
    codebook[machines, second] = -1
    return codebook


def exhaustive(n_classes: int) -> np.ndarray:
    return _signs_of_bits(2 * np.arange(1, 2 ** (n_classes - 1)), n_classes)


def hadamard(n_classes: int) -> np.ndarray:
    """Sylvester's matrix, without its constant row."""
    rows = np.arange(1, 2 ** shortest_length(n_classes))
    parity = np.bitwise_count(rows[:, None] & np.arange(n_classes)) & 1
    return 1 - 2 * parity.astype(np.int8)


def shortest_length(n_classes: int) -> int:
    return (n_classes - 1).bit_length()


def count_distinct_rows(n_classes: int, sparse: bool) -> int:
    return (3**n_classes - 2 ** (n_classes + 1) + 1) // 2 if sparse else 2 ** (n_classes - 1) - 1


def usual_length(n_classes: int, sparse: bool) -> int:
    """About 10·ln(classes) machines for a dense code and 15·ln(classes) for a sparse one, if they exist."""
    return min(round((15 if sparse else 10) * math.log(n_classes)), count_distinct_rows(n_classes, sparse))


def random_code(n_classes: int, sparse: bool, length: int, seed: int) -> np.ndarray:
    """Of many random codes, the valid one whose closest classes are farthest apart (Allwein et al. 2000)."""
    random = np.random.default_rng(seed)
    pool = _pool_of_rows(n_classes, sparse, length, random)
    n_candidates = int(np.clip(_SEARCH_BUDGET / (length * n_classes**2), 4, _MOST_CANDIDATES))
    chosen = random.permuted(np.tile(np.arange(len(pool), dtype=np.int32), (n_candidates, 1)), axis=1)
    candidates = pool[chosen[:, :length]]
    # Many classes make the distance tables large, so those candidates are judged one at a time.
    batches = np.array_split(candidates, n_candidates if n_classes > 100 else 1)
    distances = np.concatenate([_smallest_distances(batch) for batch in batches])
    if distances.max() > 0:
        return candidates[distances.argmax()]
    # Short codes are seldom valid by chance. The bits of distinct numbers always are.
    bits = _signs_of_bits(random.permutation(n_classes), shortest_length(n_classes)).T
    return distinct_rows(np.vstack([bits, pool]))[:length]


def distinct_rows(codebook: np.ndarray) -> np.ndarray:
    """Without the rows that lack a sign, or that repeat or negate an earlier one."""
    codebook = codebook[has_both_signs(codebook)]
    return codebook[first_twins(codebook) == np.arange(len(codebook))]


def has_both_signs(codebook: np.ndarray) -> np.ndarray:
    return (codebook.max(axis=1) > 0) & (codebook.min(axis=1) < 0)


def first_twins(codebook: np.ndarray) -> np.ndarray:
    """For each row, the first row that equals it or its negation."""
    leading = codebook[np.arange(len(codebook)), np.argmax(codebook != 0, axis=1)]
    keys = np.ascontiguousarray(codebook * leading[:, None]).view(f"V{codebook.shape[1]}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first[inverse]


def compare_classes(codebook: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every two classes, their distance ½Σ|a − b| and the rows that oppose them. Takes stacks too."""
    signs = codebook.astype(np.float32)
    used = np.abs(signs)
    agreement, overlap = signs.mT @ signs, used.mT @ used
    sizes = used.sum(axis=-2)
    return (sizes[..., :, None] + sizes[..., None, :] - agreement - overlap) / 2, (overlap - agreement) / 2


def smallest_distance(codebook: np.ndarray) -> float:
    return float(_smallest_distances(codebook[None])[0])


def correctable_errors(codebook: np.ndarray) -> int:
    """How many machines can err before Hamming decoding does, whatever those without the class say."""
    sizes = np.count_nonzero(codebook, axis=0)
    leads = 2 * compare_classes(codebook)[1] + sizes[:, None] - sizes
    np.fill_diagonal(leads, np.inf)
    # An error takes at most 4 from the right class's lead.
    return max(0, math.ceil(leads.min() / 4) - 1)


def _smallest_distances(candidates: np.ndarray) -> np.ndarray:
    """Each candidate's smallest distance, or 0 if it is not valid."""
    first, second = np.triu_indices(candidates.shape[2], 1)
    distances, opposed = compare_classes(candidates)
    return (distances * (opposed > 0))[:, first, second].min(axis=1)


def _signs_of_bits(numbers: np.ndarray, n_bits: int) -> np.ndarray:
    return (1 - 2 * (numbers[:, None] >> np.arange(n_bits) & 1)).astype(np.int8)


def _pool_of_rows(n_classes: int, sparse: bool, length: int, random: np.random.Generator) -> np.ndarray:
    """At least `length` distinct rows, and a few times more where they exist."""
    if count_distinct_rows(n_classes, sparse) <= 4 * length:
        entries = (1, -1, 0) if sparse else (1, -1)
        return distinct_rows(np.array(list(product(entries, repeat=n_classes)), np.int8))
    pool = np.empty((0, n_classes), np.int8)
    while len(pool) < 2 * length:
        rows = random.choice(np.array([1, -1, 0, 0][: 4 if sparse else 2], np.int8), (4 * length, n_classes))
        if sparse:
            positive = random.integers(n_classes, size=len(rows))
            negative = (positive + random.integers(1, n_classes, size=len(rows))) % n_classes
            rows[np.arange(len(rows)), positive], rows[np.arange(len(rows)), negative] = 1, -1
        pool = distinct_rows(np.vstack([pool, rows]))
    return pool
