"""LIBSVM text, `label index:value …`. Index i is always `X[i]`, so that any two files line up."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from manyway.errors import InvalidInput
from manyway.tables.formats.source import Source
from manyway.tables.table import Column, Table, listed

# A rule of thumb: one stray index sets the width, and at this width a float64 weight vector is 128 MiB.
MOST_FEATURES = 1 << 24
_ENTRY = r"^\d{1,18}:[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:nan|inf))$"


@dataclass(frozen=True)
class _Words:
    """Tokens and their line numbers from 0, both of shape (n_tokens,)."""

    texts: pa.Array
    lines: np.ndarray

    def where(self, mask: pa.Array) -> "_Words":
        return _Words(self.texts.filter(mask), self.lines[mask.to_numpy(zero_copy_only=False)])

    def refuse(self, position: int, why: str) -> InvalidInput:
        word = listed([self.texts[position].as_py()])
        return InvalidInput("invalid_libsvm", f"Line {self.lines[position] + 1} has {word}, {why}.")


def read_libsvm(source: Source) -> Iterator[Table]:
    text = source.text().rstrip()
    lines = pc.split_pattern(
        pa.array([text.encode(errors="replace")], pa.large_string()), "\n" if "\n" in text else "\r"
    ).flatten()
    words = _split(pc.replace_substring_regex(lines, "#.*", "") if "#" in text else lines)
    if len(words.texts) == 0:
        return
    has_colon = pc.match_substring(words.texts, ":")
    labels, entries = words.where(pc.invert(has_colon)), words.where(has_colon)
    _check_labels(labels, words)
    if "qid:" in text:
        entries = entries.where(pc.invert(pc.starts_with(entries.texts, "qid:")))
    row_lines = _row_lines(lines, words, labelled=len(labels.texts) > 0)
    columns: dict[str, Column] = {"X": _matrix(entries, row_lines)}
    if len(labels.texts):
        columns["y"] = _label_column(labels, row_lines)
    yield Table(columns, (), "y" if "y" in columns else None, typed=False)


def _split(lines: pa.Array) -> _Words:
    lists = pc.ascii_split_whitespace(lines)
    words = _Words(lists.flatten(), pc.list_parent_indices(lists).to_numpy())
    return words.where(pc.not_equal(words.texts, ""))


def _row_lines(lines: pa.Array, words: _Words, labelled: bool) -> np.ndarray:
    """The (n_rows,) numbers of the lines that are rows. Without labels, an empty line is a row of zeros."""
    is_row = np.zeros(len(lines), bool)
    if not labelled:
        is_row |= ~pc.match_substring(lines, "#").to_numpy(zero_copy_only=False)
    is_row[words.lines] = True
    return np.flatnonzero(is_row)


def _check_labels(labels: _Words, words: _Words) -> None:
    first_words = words.texts.take(np.searchsorted(words.lines, labels.lines))
    stray = pc.not_equal(first_words, labels.texts).to_numpy(zero_copy_only=False)
    stray[1:] |= labels.lines[1:] == labels.lines[:-1]
    if stray.any():
        raise labels.refuse(int(stray.argmax()), "where an index:value pair such as 3:0.5 belongs")
    if (position := pc.index(pc.match_substring(labels.texts, ","), True).as_py()) >= 0:
        raise labels.refuse(position, "but a row takes one label; if this is a CSV, set the `format` option")


def _label_column(labels: _Words, row_lines: np.ndarray) -> pa.ChunkedArray:
    texts = pc.replace_substring_regex(labels.texts, r"^\+(\d)", r"\1").cast(pa.string())
    positions = np.full(len(row_lines), -1)
    positions[np.searchsorted(row_lines, labels.lines)] = np.arange(len(texts))
    return pa.chunked_array([texts.take(pa.array(positions, mask=positions < 0))])


def _matrix(entries: _Words, row_lines: np.ndarray) -> sparse.csr_array:
    halves = pc.split_pattern(entries.texts, ":", max_splits=1)
    try:
        indices = pc.list_element(halves, 0).cast(pa.uint64()).to_numpy()
        values = pc.list_element(halves, 1).cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:
        position = pc.index(pc.match_substring_regex(entries.texts, _ENTRY), False).as_py()
        raise entries.refuse(position, "which is not an index:value pair such as 3:0.5") from None
    width = int(indices.max(initial=0)) + 1
    if width > MOST_FEATURES:
        raise entries.refuse(
            int(indices.argmax()), f"but indices must be under {MOST_FEATURES:,}; number the features from 1"
        )
    starts = np.append(np.searchsorted(entries.lines, row_lines), len(indices)).astype(np.int32)
    matrix = sparse.csr_array((values, indices.astype(np.int32), starts), (len(row_lines), width))
    matrix.sort_indices()
    if not matrix.has_canonical_format:
        order = np.lexsort((indices, entries.lines))
        repeats = (np.diff(indices[order]) == 0) & (np.diff(entries.lines[order]) == 0)
        raise entries.refuse(
            int(order[repeats.argmax() + 1]), "whose index is repeated; give each index once"
        )
    return matrix
