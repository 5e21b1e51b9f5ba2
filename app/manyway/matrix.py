"""Rows of features, dense or sparse, as tables make them and the engine takes them."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array  # (n_rows, n_features)

CELLS_PER_BLOCK = 1 << 16  # half a megabyte in float64, which stays in the processor's cache


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def squared_norms(rows: Matrix) -> np.ndarray:
    """(n_rows,), in the rows' own float type."""
    if isinstance(rows, np.ndarray):
        return np.einsum("ij,ij->i", rows, rows)
    squares = sparse.csr_array((np.square(rows.data), rows.indices, rows.indptr), rows.shape)
    return squares @ np.ones(rows.shape[1], rows.dtype)


def row_blocks(
    n_rows: int, width: int, cells: int = CELLS_PER_BLOCK, fewest_rows: int = 1
) -> Iterator[slice]:
    """Consecutive rows, about `cells` cells at a time."""
    step = max(fewest_rows, cells // (width or 1))
    return (slice(start, start + step) for start in range(0, n_rows, step))
