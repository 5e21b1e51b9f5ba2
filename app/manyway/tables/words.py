"""Free text as terms: words, pairs of words, and pieces of words. Nothing here is learned from the rows."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from manyway.tables.cells import MISSING, cell_text

PIECE_SIZES = (2, 3, 4, 5)
LONGEST_WORD = 200  # the rest of a longer one gives no pieces
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA")


class _Spacing(dict[int, str]):
    """A table for `str.translate` after which spaces separate words. `\\w` would cut words at vowel signs."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        kind = unicodedata.category(character)
        unspaced = unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)
        if unspaced or kind in ("So", "Sc") or character in "?!":
            spaced = f" {character} "
        else:
            spaced = character if kind[0] in "LMN" else " "
        if code <= 0xFFFF:
            self[code] = spaced
        return spaced


_SPACING = _Spacing()


def words_of(text: str) -> list[str]:
    """Each Chinese or Japanese character counts as a word, as does each emoji and currency sign."""
    return _folded(text).translate(_SPACING).split()


def pieces_of(word: str) -> list[str]:
    """The character n-grams of the word, with a space at each end."""
    padded = f" {word[:LONGEST_WORD]} "
    return [padded[start : start + size] for size in PIECE_SIZES for start in range(len(padded) - size + 1)]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


class TermCounts(NamedTuple):
    terms: list[str]  # sorted
    counts: sparse.csr_array  # (n_texts, n_terms), float32, with sorted indices


@dataclass(frozen=True, eq=False)
class Corpus:
    """The distinct texts of a column. They are split into terms when first needed, once for all folds."""

    texts: list[str]

    @classmethod
    def of(cls, cells: Iterable[Any]) -> "Corpus":
        return cls(["" if text.strip().lower() in MISSING else text for text in map(cell_text, cells)])

    @cached_property
    def hashes(self) -> np.ndarray:
        plain = (" ".join(_folded(text).split()).encode(errors="replace") for text in self.texts)
        return np.frombuffer(b"".join(blake2b(text, digest_size=8).digest() for text in plain), "<u8")

    @cached_property
    def term_counts(self) -> tuple[TermCounts, TermCounts]:
        """Of words with their pairs, and of pieces. Each distinct word is cut into pieces once."""
        words, rows, occurrences = _numbered([words_of(text) for text in self.texts])
        word_counts = _counted(rows, occurrences, (len(self.texts), len(words)))
        pieces, holders, held = _numbered([pieces_of(word) for word in words])
        piece_counts = word_counts @ _counted(holders, held, (len(words), len(pieces)))
        piece_counts.sort_indices()
        return self._with_pairs(words, rows, occurrences), TermCounts(pieces, piece_counts)

    def _with_pairs(self, words: list[str], rows: np.ndarray, occurrences: np.ndarray) -> TermCounts:
        # A term is the number first × base + second + 1, or first × base alone, which sorts as its text does.
        base, followed = len(words) + 1, np.flatnonzero(rows[1:] == rows[:-1])
        singles = occurrences.astype(np.int64) * base
        pairs = singles[followed] + occurrences[followed + 1] + 1
        keys, positions = np.unique(np.concatenate([singles, pairs]), return_inverse=True)
        endings = ["", *(f" {word}" for word in words)]
        terms = [words[key // base] + endings[key % base] for key in keys.tolist()]
        shape = (len(self.texts), len(terms))
        return TermCounts(terms, _counted(np.concatenate([rows, rows[followed]]), positions, shape))


@dataclass(frozen=True, eq=False)
class Texts:
    corpus: Corpus
    rows: np.ndarray  # each row's position in the corpus

    def take(self, indices: np.ndarray | slice) -> "Texts":
        return Texts(self.corpus, self.rows[indices])

    def at(self, row: int) -> str:
        return self.corpus.texts[self.rows[row]]


def _numbered(lists: Sequence[list[str]]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The distinct strings, sorted; and for each occurrence, its list and its position among them."""
    flat = list(chain.from_iterable(lists))
    distinct = sorted(set(flat))
    position_of = {string: position for position, string in enumerate(distinct)}
    owners = np.repeat(np.arange(len(lists), dtype=np.int32), list(map(len, lists)))
    return distinct, owners, np.fromiter(map(position_of.__getitem__, flat), np.int32, len(flat))


def _counted(rows: np.ndarray, positions: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, positions.astype(np.int32))), shape)
