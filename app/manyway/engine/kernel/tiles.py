"""Kernel values, a tile at a time, for training and prediction alike.

Two vectors of points are packed side by side into a panel, and other points, dense or sparse, stream past.
All lanes do the same arithmetic, so a point's values never depend on its neighbours, as they would with BLAS.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from manyway.engine.kernel.function import Kernel
from manyway.engine.native.compiled import compiled, exp_negative, inlined, internal
from manyway.engine.native.rows import PAIR, Csr, csr_parts, multiply_sparse_row, write_transposed
from manyway.engine.native.simd import WIDE_LANES as LANES
from manyway.engine.native.simd import aligned_zeros, multiply_add, store, widen_loops
from manyway.engine.native.simd import wide_load as load
from manyway.engine.native.simd import wide_splat as splat
from manyway.engine.native.threads import map_threads, split_evenly
from manyway.matrix import Matrix, squared_norms

PANEL = 2 * LANES
# Points that stay in the cache while several panels go by, and the most panels at a time. Empirical,
# except that a chunk must be a multiple of six, for `_multiply_six`, and of eight, for `write_transposed`.
_CHUNK, _PANELS = 48, 128 // PANEL
_RBF = 0  # the `degree` that marks the RBF kernel


class Points(NamedTuple):
    """k(x, z) is exp, or a power, of factor·x·z + term(x) + term(z). One of `dense` and `csr` is empty."""

    dense: np.ndarray  # (n_points, n_features)
    csr: Csr
    terms: np.ndarray  # (n_points,)
    factor: float
    degree: int


def as_points(kernel: Kernel, rows: Matrix) -> Points:
    """For rows that are already centred and in the float type to compute in."""
    if kernel.name == "rbf":
        form = (-kernel.gamma * squared_norms(rows)).astype(rows.dtype), 2.0 * kernel.gamma, _RBF
    else:
        form = np.full(rows.shape[0], kernel.coef0 / 2, rows.dtype), float(kernel.gamma), kernel.degree
    if isinstance(rows, np.ndarray):
        no_entries = np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, rows.dtype)
        return Points(np.ascontiguousarray(rows), no_entries, *form)
    return Points(np.empty((0, rows.shape[1]), rows.dtype), csr_parts(rows), *form)


@internal
def _new_panels(streamed: Points, n_points: int) -> np.ndarray:
    """Empty panels, each with a line per feature and a last one for the terms."""
    n_panels = min(_PANELS, (n_points + PANEL - 1) // PANEL) if len(streamed.dense) else 1
    n_lines = streamed.dense.shape[1] + 1
    return aligned_zeros(n_panels * n_lines, PANEL, streamed.terms.dtype).reshape(n_panels, n_lines, PANEL)


@internal
def _pack(points: Points, chosen: np.ndarray, factor: float, panels: np.ndarray) -> None:
    """Write the chosen points, times `factor`, into the panels; a factor of 0 takes them out again."""
    starts, columns, values = points.csr
    for place, point in enumerate(chosen):
        panel, lane = panels[place // PANEL], place % PANEL
        panel[-1, lane] = points.terms[point]
        if not len(points.dense):
            for entry in range(starts[point], starts[point + 1]):
                panel[columns[entry], lane] = factor * values[entry]
        elif factor:
            for column in range(points.dense.shape[1]):
                panel[column, lane] = factor * points.dense[point, column]


@inlined
def _multiply_six(
    dense: np.ndarray, members: np.ndarray, first: int, panel: np.ndarray, tile: np.ndarray
) -> None:
    """Twelve running sums are what sixteen vector registers hold. Past the end, the last member repeats."""
    last = len(members) - 1
    a, b, c = (
        dense[members[first]],
        dense[members[min(first + 1, last)]],
        dense[members[min(first + 2, last)]],
    )
    d, e = dense[members[min(first + 3, last)]], dense[members[min(first + 4, last)]]
    f = dense[members[min(first + 5, last)]]
    a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = e0 = e1 = f0 = f1 = splat(panel, 0.0)
    for column in range(dense.shape[1]):
        low, high = load(panel, column * PANEL), load(panel, column * PANEL + LANES)
        cell = splat(panel, a[column])
        a0, a1 = multiply_add(cell, low, a0), multiply_add(cell, high, a1)
        cell = splat(panel, b[column])
        b0, b1 = multiply_add(cell, low, b0), multiply_add(cell, high, b1)
        cell = splat(panel, c[column])
        c0, c1 = multiply_add(cell, low, c0), multiply_add(cell, high, c1)
        cell = splat(panel, d[column])
        d0, d1 = multiply_add(cell, low, d0), multiply_add(cell, high, d1)
        cell = splat(panel, e[column])
        e0, e1 = multiply_add(cell, low, e0), multiply_add(cell, high, e1)
        cell = splat(panel, f[column])
        f0, f1 = multiply_add(cell, low, f0), multiply_add(cell, high, f1)
    for place, sums in enumerate((a0, a1, b0, b1, c0, c1, d0, d1, e0, e1, f0, f1)):
        store(tile, first * PANEL + place * LANES, sums)


@internal
def _fill_tile(points: Points, members: np.ndarray, panel: np.ndarray, tile: np.ndarray) -> None:
    """tile[place·PANEL + lane] = k(members[place], the panel's point in that lane)."""
    widen_loops()
    if len(points.dense):
        for first in range(0, len(members), 6):
            _multiply_six(points.dense, members, first, panel, tile)
    else:
        for place, member in enumerate(members):
            for first in range(0, PANEL, PAIR):
                multiply_sparse_row(points.csr, member, panel, first, tile, place * PANEL + first)
    one = splat(tile, 1.0)
    for place, member in enumerate(members):
        for half in (0, LANES):
            terms = multiply_add(
                one, splat(tile, points.terms[member]), load(panel, panel.size - PANEL + half)
            )
            store(tile, place * PANEL + half, multiply_add(one, terms, load(tile, place * PANEL + half)))
    size = len(members) * PANEL
    if points.degree == _RBF:
        for index in range(size):
            tile[index] = exp_negative(abs(tile[index]))
    elif points.degree > 1:
        bases = tile.copy()
        for _ in range(points.degree - 1):
            for index in range(size):
                tile[index] *= bases[index]


@compiled
def fill_rows(
    points: Points, wanted: np.ndarray, members: np.ndarray, first: int, stop: int, out: np.ndarray
) -> None:
    """out[i, j] = k(wanted[i], members[j]) for j from `first` to `stop`."""
    widen_loops()
    panels, tile = _new_panels(points, len(wanted)), aligned_zeros(_CHUNK, PANEL, out.dtype).ravel()
    for group in range(0, len(wanted), len(panels) * PANEL):
        packed = wanted[group : group + len(panels) * PANEL]
        _pack(points, packed, points.factor, panels)
        for start in range(first, stop, _CHUNK):
            chunk = members[start : min(start + _CHUNK, stop)]
            for place in range(0, len(packed), PANEL):
                _fill_tile(points, chunk, panels[place // PANEL], tile)
                write_transposed(
                    tile, PANEL, len(chunk), min(PANEL, len(packed) - place), out, group + place, start
                )
        _pack(points, packed, 0.0, panels)


@compiled
def _add_margins(
    support: Points, coefficients: Csr, queries: Points, first: int, stop: int, out: np.ndarray
) -> None:
    widen_loops()
    starts, machines, values = coefficients
    panels, tile = _new_panels(support, stop - first), aligned_zeros(_CHUNK, PANEL, values.dtype).ravel()
    all_support = np.arange(len(support.terms))
    for group in range(first, stop, len(panels) * PANEL):
        packed = np.arange(group, min(group + len(panels) * PANEL, stop))
        _pack(queries, packed, queries.factor, panels)
        sums = aligned_zeros(len(panels), out.shape[1] * PANEL, values.dtype)
        for start in range(0, len(all_support), _CHUNK):
            chunk = all_support[start : start + _CHUNK]
            for panel in range((len(packed) + PANEL - 1) // PANEL):
                _fill_tile(support, chunk, panels[panel], tile)
                own_sums = sums[panel]
                for place, member in enumerate(chunk):
                    low, high = load(tile, place * PANEL), load(tile, place * PANEL + LANES)
                    for entry in range(np.uint64(starts[member]), np.uint64(starts[member + 1])):
                        beta, offset = splat(tile, values[entry]), machines[entry] * PANEL
                        store(own_sums, offset, multiply_add(beta, low, load(own_sums, offset)))
                        store(
                            own_sums, offset + LANES, multiply_add(beta, high, load(own_sums, offset + LANES))
                        )
        for place, query in enumerate(packed):
            for machine in range(out.shape[1]):
                out[query, machine] += sums[place // PANEL, machine * PANEL + place % PANEL]
        _pack(queries, packed, 0.0, panels)


class Expansion:
    """Margins as sums of kernel values over the support vectors."""

    def __init__(self, kernel: Kernel, support: Matrix, coefficients: sparse.csr_array) -> None:
        self._kernel, self._support = kernel, as_points(kernel, support)
        self._coefficients, self._size = csr_parts(coefficients), support.size

    def add_margins(self, rows: Matrix, out: np.ndarray, threads: int) -> None:
        queries = as_points(self._kernel, rows)
        n_parts = min(threads, len(out) // PANEL, len(out) * self._size >> 22)
        map_threads(
            lambda part: _add_margins(self._support, self._coefficients, queries, part.start, part.stop, out),
            split_evenly(len(out), n_parts),
            threads,
        )
