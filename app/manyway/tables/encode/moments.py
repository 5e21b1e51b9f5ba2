"""Weighted means and deviations of columns, without a float64 copy of the matrix."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from manyway.matrix import Matrix, row_blocks

ROUNDING_NOISE = 4 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class Moments:
    """Of the cells that are present. A constant column has a deviation of exactly 0."""

    means: np.ndarray
    deviations: np.ndarray
    gap_shares: np.ndarray


def column_moments(numbers: Matrix, weights: np.ndarray) -> Moments:
    """`weights` are all positive. A column too large to square gets a deviation that is not finite."""
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(numbers, np.ndarray):
            origin = _first_present(numbers)
            sums, squares, absent = _dense_sums(numbers, weights, origin)
        else:
            origin = np.zeros(numbers.shape[1])
            sums, squares, absent = _sparse_sums(numbers, weights)
        present = np.maximum(weights.sum() - absent, weights.min())
        shifts = sums / present
        deviations = np.sqrt(np.maximum(squares / present - shifts**2, 0))
    means = origin + shifts
    deviations[deviations <= ROUNDING_NOISE * np.abs(means) + 1e-7 * np.abs(shifts)] = 0
    return Moments(means, deviations, absent / weights.sum())


def _first_present(numbers: np.ndarray) -> np.ndarray:
    """Measuring from a value of the column itself keeps a large offset from swamping its spread."""
    origin = numbers[0].astype(np.float64)
    for position in np.flatnonzero(np.isnan(origin)):
        column = numbers[:, position]
        origin[position] = column[np.isnan(column).argmin()]
    return np.nan_to_num(origin)


def _dense_sums(numbers: np.ndarray, weights: np.ndarray, origin: np.ndarray) -> np.ndarray:
    totals = np.zeros((3, numbers.shape[1]))
    sums, squares, absent = totals
    for rows in row_blocks(*numbers.shape):
        block = numbers[rows].astype(np.float64)
        block -= origin
        block_sums = weights[rows] @ block
        if np.isnan(block_sums).any():
            gaps = np.isnan(block)
            block[gaps] = 0
            absent += weights[rows] @ gaps
            block_sums = weights[rows] @ block
        sums += block_sums
        squares += weights[rows] @ np.square(block, out=block)
    return totals


def _sparse_sums(numbers: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    gaps = np.isnan(numbers.data)
    values = np.where(gaps, 0, numbers.data).astype(np.float64)
    layout = (numbers.indices, numbers.indptr)
    return np.array(
        [weights @ sparse.csr_array((data, *layout), numbers.shape) for data in (values, values**2, gaps)]
    )
