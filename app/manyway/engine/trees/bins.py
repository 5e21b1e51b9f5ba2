"""Values as bytes: 0 for a gap, else 1 + the number of the column's edges below the value."""

import numpy as np
from scipy import sparse

from manyway.engine.native.compiled import compiled, inlined
from manyway.engine.native.threads import map_threads, split_evenly
from manyway.engine.trees.rules import N_BINS
from manyway.matrix import Matrix

MOST_EDGES = N_BINS - 2
_ROWS_FOR_EDGES = 1 << 15  # over a hundred for each bin
_ROWS_PER_BLOCK = 128  # their cells stay in the cache while one column after another is read
_CELLS_PER_THREAD = 1 << 16


def find_edges(features: Matrix, columns: np.ndarray, threads: int) -> list[np.ndarray]:
    """For each of the columns. They depend on no label, so every fold of a table finds the same."""
    n_rows = features.shape[0]
    if n_rows > _ROWS_FOR_EDGES:
        features = features[np.sort(np.random.default_rng(0).choice(n_rows, _ROWS_FOR_EDGES, replace=False))]
    by_column = features if isinstance(features, np.ndarray) else sparse.csc_array(features[:, columns])

    def edges_of(part: slice) -> list[np.ndarray]:
        block = (
            by_column[:, columns[part]] if isinstance(by_column, np.ndarray) else by_column[:, part].toarray()
        )
        return list(map(_quantile_edges, np.sort(np.ascontiguousarray(block.T), axis=1).astype(np.float64)))

    parts = split_evenly(len(columns), 1 + len(columns) * features.shape[0] // (4 * _CELLS_PER_THREAD))
    return [edges for found in map_threads(edges_of, parts, threads) for edges in found]


@compiled
def _quantile_edges(ordered: np.ndarray) -> np.ndarray:
    """Midway between neighbouring values. A common value takes one bin, and leaves the rest to the others."""
    n_values, n_distinct = 0, 1
    while n_values < len(ordered) and not np.isnan(ordered[n_values]):
        n_distinct += n_values > 0 and ordered[n_values] != ordered[n_values - 1]
        n_values += 1
    edges, n_edges, start = np.empty(MOST_EDGES), 0, 0
    for place in range(1, n_values):
        below, above = ordered[place - 1], ordered[place]
        if below == above or n_edges == MOST_EDGES:
            continue
        n_distinct -= 1
        bins_left = MOST_EDGES - n_edges
        share = (n_values - start) // (bins_left + 1)
        is_common = ordered[min(place + share, n_values - 1)] == above
        if n_distinct <= bins_left or place - start > share or is_common:
            middle = below / 2 + above / 2
            edges[n_edges] = middle if below <= middle < above else below
            n_edges, start = n_edges + 1, place
    return edges[:n_edges]


def search_table(edges: list[np.ndarray]) -> np.ndarray:
    """(n_columns, N_BINS): the edges, filled up with infinity, so that a binary search has no branch."""
    table = np.full((len(edges), N_BINS), np.inf)
    for line, own in zip(table, edges, strict=True):
        line[: len(own)] = own
    return table


def to_bins(features: Matrix, columns: np.ndarray, table: np.ndarray, threads: int = 1) -> np.ndarray:
    """(n_columns, n_rows), uint8."""
    n_rows = features.shape[0]
    bins = np.empty((len(columns), n_rows), np.uint8)
    if not isinstance(features, np.ndarray):
        cells = sparse.csc_array(features[:, columns])
        cells.sum_duplicates()
        starts, rows = cells.indptr.astype(np.int64), cells.indices.astype(np.int64)
        _bin_sparse(starts, rows, cells.data.astype(np.float64), table, bins)
        return bins
    # A read-only view of any array, so that one compiled version serves mapped files and all others.
    values = np.ascontiguousarray(features, np.float32 if features.dtype == np.float32 else np.float64).view()
    values.flags.writeable = False
    if bins.size < 2 * _CELLS_PER_THREAD:
        _bin_dense(values, columns, table, 0, n_rows, bins)
    else:
        parts = split_evenly(n_rows, threads)
        map_threads(
            lambda part: _bin_dense(values, columns, table, part.start, part.stop, bins), parts, threads
        )
    return bins


@inlined
def _bin_of(value: float, edges: np.ndarray) -> int:
    below = np.uint64(0)
    for step in (128, 64, 32, 16, 8, 4, 2, 1):
        below += np.uint64(step) * np.uint64(edges[below + np.uint64(step - 1)] < value)
    return int(np.int64(below) + 1) if value == value else 0


@compiled
def _bin_dense(
    values: np.ndarray, columns: np.ndarray, table: np.ndarray, first: int, stop: int, bins: np.ndarray
) -> None:
    for start in range(first, stop, _ROWS_PER_BLOCK):
        for place in range(len(columns)):
            column, edges, out = np.uint64(columns[place]), table[place], bins[place]
            for row in range(np.uint64(start), np.uint64(min(start + _ROWS_PER_BLOCK, stop))):
                out[row] = _bin_of(values[row, column], edges)


@compiled
def _bin_sparse(
    starts: np.ndarray, rows: np.ndarray, values: np.ndarray, table: np.ndarray, bins: np.ndarray
) -> None:
    for place in range(len(table)):
        of_zero = _bin_of(0.0, table[place])
        for row in range(bins.shape[1]):
            bins[place, row] = of_zero
        for entry in range(starts[place], starts[place + 1]):
            bins[place, rows[entry]] = _bin_of(values[entry], table[place])
