"""Codebooks: a row per machine, a column per class, entries −1, 0 (left out) and +1."""

import numpy as np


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
