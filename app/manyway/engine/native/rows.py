"""Dense rows laid out for the solvers, and products with a chosen subset of them."""

import numpy as np
from scipy import sparse

from manyway.engine.native.compiled import inlined, internal
from manyway.engine.native.simd import (
    LANES,
    aligned_zeros,
    load,
    multiply_add,
    splat,
    store,
    total,
    transposed,
)
from manyway.engine.native.threads import CELLS_PER_THREAD, map_threads, split_evenly
from manyway.matrix import Matrix, squared_norms

# The largest Hessian worth factoring; beyond it the solvers are matrix-free. Empirical.
MAX_HESSIAN_SIZE = 2048
# A float32 sum moves into float64 this often, which bounds its rounding error.
_ROWS_PER_PARTIAL_SUM = 512
# Above this share of non-zeros, dense products beat sparse ones. Empirical.
_MAX_SPARSE_DENSITY = 0.04
# Sparse rows meet two vectors at a time, which in float32 fill a cache line.
PAIR = 2 * LANES

# Where each row starts, and each entry's column and value.
Csr = tuple[np.ndarray, np.ndarray, np.ndarray]


def dense_if_cheaper(features: Matrix) -> Matrix:
    if isinstance(features, np.ndarray):
        return features
    n_rows, n_features = features.shape
    mostly_empty = features.nnz < _MAX_SPARSE_DENSITY * n_rows * n_features
    return features if mostly_empty or n_features >= MAX_HESSIAN_SIZE else features.toarray()


def padded_rows(
    features: np.ndarray, intercept: bool, dtype: type, threads: int, centre: np.ndarray | None = None
) -> np.ndarray:
    """A copy, less `centre`, with the intercept's column next and zeros up to a whole number of vectors."""
    n_rows, n_features = features.shape
    padded = aligned_zeros(n_rows, -(-(n_features + intercept) // LANES) * LANES, dtype)

    def fill(block: slice) -> None:
        if centre is None:
            padded[block, :n_features] = features[block]
        else:
            np.subtract(features[block], centre, out=padded[block, :n_features], casting="same_kind")
        padded[block, n_features : n_features + intercept] = 1

    map_threads(fill, split_evenly(n_rows, features.size // CELLS_PER_THREAD), threads)
    return padded


def positive_squared_norms(rows: Matrix) -> np.ndarray:
    """(n_rows,), in float64 and never quite zero, so that they can divide."""
    return squared_norms(rows).astype(np.float64) + 1e-30


def sparse_rows(features: Matrix, intercept: bool, dtype: type) -> sparse.csr_array:
    rows = sparse.csr_array(features, dtype=dtype)
    if intercept:
        rows = sparse.hstack([rows, sparse.csr_array(np.ones((rows.shape[0], 1), dtype))], format="csr")
    return rows


def csr_parts(rows: sparse.csr_array) -> Csr:
    """Writable, since read-only arrays would be compiled for anew."""
    return (
        rows.indptr.astype(np.int64),
        np.require(rows.indices, np.int32, "W"),
        np.require(rows.data, None, "W"),
    )


@inlined
def write_transposed(
    tile: np.ndarray, width: int, n_lines: int, n_lanes: int, out: np.ndarray, top: int, left: int
) -> None:
    """out[top + lane, left + line] = tile[line·width + lane]."""
    whole_lines, whole_lanes = n_lines // LANES * LANES, n_lanes // LANES * LANES
    for lane in range(0, whole_lanes, LANES):
        for line in range(0, whole_lines, LANES):
            at = line * width + lane
            first = (
                load(tile, at),
                load(tile, at + width),
                load(tile, at + 2 * width),
                load(tile, at + 3 * width),
            )
            at += 4 * width
            last = (
                load(tile, at),
                load(tile, at + width),
                load(tile, at + 2 * width),
                load(tile, at + 3 * width),
            )
            for step, vector in enumerate(transposed(first + last)):
                store(out, (top + lane + step) * out.shape[1] + left + line, vector)
    for lane in range(whole_lanes if whole_lines == n_lines else 0, n_lanes):
        for line in range(whole_lines if lane < whole_lanes else 0, n_lines):
            out[top + lane, left + line] = tile[line * width + lane]


@inlined
def _four_offsets(members: np.ndarray, first: int, count: int, width: int) -> tuple[int, int, int, int]:
    """Where four consecutive members start; past the end, the last one stands in."""
    last = count - 1
    return (
        members[first] * width,
        members[min(first + 1, last)] * width,
        members[min(first + 2, last)] * width,
        members[min(first + 3, last)] * width,
    )


@internal
def multiply_rows(rows: np.ndarray, members: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    """out = rows[members] @ vector. `out` has three spare places."""
    width = rows.shape[1]
    for first in range(0, len(members), 4):
        a, b, c, d = _four_offsets(members, first, len(members), width)
        sum_a = sum_b = sum_c = sum_d = splat(rows, 0.0)
        for column in range(0, width, LANES):
            part = load(vector, column)
            sum_a = multiply_add(load(rows, a + column), part, sum_a)
            sum_b = multiply_add(load(rows, b + column), part, sum_b)
            sum_c = multiply_add(load(rows, c + column), part, sum_c)
            sum_d = multiply_add(load(rows, d + column), part, sum_d)
        out[first], out[first + 1] = total(sum_a), total(sum_b)
        out[first + 2], out[first + 3] = total(sum_c), total(sum_d)


@internal
def add_rows(rows: np.ndarray, members: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    """out += factors @ rows[members], in float64 and skipping zero factors."""
    width = rows.shape[1]
    partial = np.zeros(width, rows.dtype)
    chosen = np.empty(_ROWS_PER_PARTIAL_SUM + 1, np.int64)
    scales = np.empty(_ROWS_PER_PARTIAL_SUM + 4, rows.dtype)
    for start in range(0, len(members), _ROWS_PER_PARTIAL_SUM):
        count = 0
        for index in range(start, min(start + _ROWS_PER_PARTIAL_SUM, len(members))):
            chosen[count], scales[count] = members[index], factors[index]
            count += factors[index] != 0
        scales[count] = scales[count + 1] = scales[count + 2] = 0
        for first in range(0, count, 4):
            a, b, c, d = _four_offsets(chosen, first, count, width)
            scale_a, scale_b = splat(rows, scales[first]), splat(rows, scales[first + 1])
            scale_c, scale_d = splat(rows, scales[first + 2]), splat(rows, scales[first + 3])
            for column in range(0, width, LANES):
                part = multiply_add(load(rows, a + column), scale_a, load(partial, column))
                part = multiply_add(load(rows, b + column), scale_b, part)
                part = multiply_add(load(rows, c + column), scale_c, part)
                store(partial, column, multiply_add(load(rows, d + column), scale_d, part))
        for column in range(width):
            out[column] += partial[column]
            partial[column] = 0


@inlined
def multiply_sparse_row(
    csr: Csr, row: int, lines: np.ndarray, first: int, out: np.ndarray, start: int
) -> None:
    """Write row @ lines[:, first : first + PAIR] at `start` of `out`."""
    (starts, columns, values), width = csr, lines.shape[1]
    low = high = splat(lines, 0.0)
    for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        value, offset = splat(lines, values[entry]), columns[entry] * width + first
        low = multiply_add(load(lines, offset), value, low)
        high = multiply_add(load(lines, offset + LANES), value, high)
    store(out, start, low)
    store(out, start + LANES, high)


@inlined
def add_sparse_row(csr: Csr, row: int, factors: np.ndarray, first: int, lines: np.ndarray) -> None:
    """Add the outer product of the row and factors[first : first + PAIR] to those columns of `lines`."""
    (starts, columns, values), width = csr, lines.shape[1]
    low, high = load(factors, first), load(factors, first + LANES)
    for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        value, offset = splat(lines, values[entry]), columns[entry] * width + first
        store(lines, offset, multiply_add(low, value, load(lines, offset)))
        store(lines, offset + LANES, multiply_add(high, value, load(lines, offset + LANES)))
