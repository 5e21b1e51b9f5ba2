"""Tokenising free text into words, word bigrams and character n-grams ("pieces"). Nothing is fitted here."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Tokenizer:
    """How text is split into words, and words into character n-grams. A model stores its own."""

    piece_sizes: tuple[int, ...] = (2, 3, 4, 5)  # n-gram lengths; a rule of thumb that covers most stems
    longest_word: int = 200  # characters that give n-grams; a rule of thumb to bound the work on junk
    # Characters that are words by themselves: by their script's name, their Unicode category, or as listed.
    lone_scripts: tuple[str, ...] = ("CJK", "HIRAGANA", "KATAKANA")
    lone_categories: tuple[str, ...] = ("So", "Sc")  # emoji and currency signs
    lone_characters: str = "?!"

    def words(self, text: str) -> list[str]:
        return _folded(text).translate(self._spacing).split()

    def pieces(self, word: str) -> list[str]:
        """The character n-grams of the word, with a space at each end."""
        padded = f" {word[: self.longest_word]} "
        return [padded[at : at + size] for size in self.piece_sizes for at in range(len(padded) - size + 1)]

    @cached_property
    def _spacing(self) -> "_Spacing":
        return _Spacing(self)


class _Spacing(dict[int, str]):
    """A table for `str.translate` after which spaces separate words. `\\w` would cut words at vowel signs."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def __missing__(self, code: int) -> str:
        character, rules = chr(code), self._tokenizer
        kind = unicodedata.category(character)
        unspaced = unicodedata.name(character, "").startswith(rules.lone_scripts)
        if unspaced or kind in rules.lone_categories or character in rules.lone_characters:
            spaced = f" {character} "
        else:
            spaced = character if kind[0] in "LMN" else " "
        # Caching only the Basic Multilingual Plane bounds the table's size.
        if code <= 0xFFFF:
            self[code] = spaced
        return spaced


USUAL_TOKENIZER = Tokenizer()


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@dataclass(frozen=True)
class EncoderId:
    """Which pretrained sentence encoder is meant."""

    name: str  # only for messages
    digest: str  # SHA-256 of all that decides its vectors
    width: int

    def __str__(self) -> str:
        return f"{self.name!r} (hash {self.digest[:12]})"


class TermCounts(NamedTuple):
    terms: list[str]  # sorted
    counts: sparse.csr_array  # (n_texts, n_terms), float32, with sorted indices


@dataclass(frozen=True, eq=False)
class Corpus:
    """The distinct texts of a column. They are split into terms when first needed, once for all folds."""

    texts: list[str]
    tokenizer: Tokenizer
    # By encoder's hash and by text. They travel with the rows, so a cluster needs no encoder.
    embeddings: dict[str, dict[str, np.ndarray]] = field(default_factory=dict, repr=False)

    @cached_property
    def hashes(self) -> np.ndarray:
        """(n_texts,) uint64, equal for texts that differ only in case or spacing."""
        plain = (" ".join(_folded(text).split()).encode(errors="replace") for text in self.texts)
        return np.frombuffer(b"".join(blake2b(text, digest_size=8).digest() for text in plain), "<u8")

    @cached_property
    def term_counts(self) -> tuple[TermCounts, TermCounts]:
        """Counts of words and bigrams, and of character n-grams. Each distinct word is split once."""
        words, rows, occurrences = _numbered([self.tokenizer.words(text) for text in self.texts])
        word_counts = _counted(rows, occurrences, (len(self.texts), len(words)))
        pieces, holders, held = _numbered([self.tokenizer.pieces(word) for word in words])
        piece_counts = word_counts @ _counted(holders, held, (len(words), len(pieces)))
        piece_counts.sort_indices()
        return self._with_pairs(words, rows, occurrences), TermCounts(pieces, piece_counts)

    def _with_pairs(self, words: list[str], rows: np.ndarray, occurrences: np.ndarray) -> TermCounts:
        # With words numbered in sorted order, a word's key is first × base and a bigram's key is
        # first × base + second + 1. The keys then sort as the terms' texts do.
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
    rows: np.ndarray  # (n_rows,): each row's position in the corpus

    def take(self, indices: np.ndarray | slice) -> "Texts":
        return Texts(self.corpus, self.rows[indices])

    def at(self, row: int) -> str:
        return self.corpus.texts[self.rows[row]]


def _numbered(lists: Sequence[list[str]]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The sorted vocabulary, and two (n_occurrences,) arrays: the index of the list and of the string."""
    flat = list(chain.from_iterable(lists))
    distinct = sorted(set(flat))
    position_of = {string: position for position, string in enumerate(distinct)}
    owners = np.repeat(np.arange(len(lists), dtype=np.int32), list(map(len, lists)))
    return distinct, owners, np.fromiter(map(position_of.__getitem__, flat), np.int32, len(flat))


def _counted(rows: np.ndarray, positions: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, positions.astype(np.int32))), shape)
