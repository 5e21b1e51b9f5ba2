"""A table's cells, parsed once. Nothing is fitted here, so cross-validation folds can share them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from manyway.matrix import Matrix, row_blocks
from manyway.spec import TextMethod
from manyway.tables.schema.columns import CategoryColumn
from manyway.tables.schema.words import EncoderId, Texts


@dataclass(frozen=True, eq=False)
class Features:
    numbers: Matrix  # (n_rows, len(number_names)), any real dtype; finite, or NaN for a missing cell
    codes: np.ndarray  # (n_rows, len(categories)), int32: a position in the column's levels, or UNSEEN
    number_names: Sequence[str]
    categories: Sequence[CategoryColumn]
    unseen: Mapping[str, list[str]]  # by column, the categories that are not among its levels
    matrix_widths: Sequence[int] = ()  # widths of the matrix columns, which come first in `numbers`
    dates: Mapping[str, np.ndarray] = field(default_factory=dict)  # (n_rows,) each: Unix seconds, or NaN
    texts: Mapping[str, Texts] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    # How a view that is fitted on these rows reads their texts. A fitted view knows its own way.
    text_method: TextMethod = "tfidf"
    text_encoder: EncoderId | None = None

    @property
    def n_rows(self) -> int:
        return len(self.codes)

    def take(self, indices: np.ndarray | slice) -> "Features":
        return replace(
            self,
            numbers=self.numbers[indices],
            codes=self.codes[indices],
            dates={name: seconds[indices] for name, seconds in self.dates.items()},
            texts={name: texts.take(indices) for name, texts in self.texts.items()},
        )

    def row_hashes(self) -> np.ndarray:
        """(n_rows,) uint64, equal for equal rows whatever their format, dtype or sparsity."""
        width = self.numbers.shape[1]
        keys = _odd_keys(width + self.codes.shape[1])
        hashes = self.codes.astype(np.uint64) @ keys[width:]
        if isinstance(self.numbers, np.ndarray):
            for rows in row_blocks(*self.numbers.shape):
                hashes[rows] += _bits(self.numbers[rows]) @ keys[:width]
        else:
            entries = (_bits(self.numbers.data), self.numbers.indices, self.numbers.indptr)
            hashes += sparse.csr_array(entries, shape=self.numbers.shape) @ keys[:width]
        for seconds in self.dates.values():
            hashes = _scramble(hashes) + _bits(seconds)
        for texts in self.texts.values():
            hashes = _scramble(hashes) + texts.corpus.hashes[texts.rows]
        return _scramble(hashes)


def _bits(values: np.ndarray) -> np.ndarray:
    """One bit pattern for each value, and 0 for zero, so that sparse rows can skip it."""
    numbers = np.add(values, 0.0, dtype=np.float64)  # adding turns −0 into 0
    if values.dtype.kind == "f":
        numbers[np.isnan(numbers)] = np.nan
    bits = numbers.view(np.uint64)
    bits ^= bits >> 32
    return bits


def _odd_keys(count: int) -> np.ndarray:
    """(count,) multipliers from SplitMix64. They are odd, so multiplying modulo 2⁶⁴ loses no bits."""
    return _scramble(np.arange(1, count + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15) | 1


def _scramble(bits: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)
