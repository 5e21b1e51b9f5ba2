"""The features of a text column: tf-idf of its words and of their pieces, each block of unit length."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise, repeat
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from manyway.errors import not_exportable
from manyway.stored import require, require_array
from manyway.tables.encode.encoder import Encoder, Reason
from manyway.tables.schema.features import Features
from manyway.tables.schema.schema import Schema
from manyway.tables.schema.words import TermCounts, Texts, Tokenizer

if TYPE_CHECKING:
    from manyway.onnx_graph import Graph, Tensor

MOST_TERMS = 50_000  # in each block; it bounds the size of a model
FEW_ROWS = 16  # for so few, looking terms up one by one beats setting up matrices


@dataclass(frozen=True, eq=False)
class Vocabulary:
    terms: tuple[str, ...]  # sorted
    idf: np.ndarray

    @cached_property
    def position_of(self) -> dict[str, int]:
        return {term: position for position, term in enumerate(self.terms)}

    def encode_counts(self, counted: TermCounts, rows: np.ndarray) -> sparse.csr_array:
        if not self.terms:
            return sparse.csr_array((len(rows), 0), dtype=np.float32)
        counts = counted.counts[rows]
        found = np.fromiter(map(self.position_of.get, counted.terms, repeat(-1)), np.int32)[counts.indices]
        counts.data[found < 0] = 0
        known = sparse.csr_array((counts.data, found.clip(0), counts.indptr), (len(rows), len(self.terms)))
        known.eliminate_zeros()
        known.data = (1 + np.log(known.data)) * self.idf[known.indices]
        return with_unit_rows(known)

    def encode_terms(self, terms: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        """The positions and values of one row."""
        counts = Counter(map(self.position_of.get, terms, repeat(-1)))
        counts.pop(-1, None)
        ordered = sorted(counts)
        positions = np.array(ordered, np.int32)
        values = (1 + np.log(np.fromiter(map(counts.get, ordered), np.float32))) * self.idf[positions]
        return positions, values / np.sqrt(values @ values)


@dataclass(frozen=True, eq=False)
class TfIdf(Encoder):
    name: str
    words: Vocabulary
    pieces: Vocabulary

    @property
    def width(self) -> int:
        return len(self.words.terms) + len(self.pieces.terms)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def needs_sparse(self) -> bool:
        return True

    def treatments(self, schema: Schema) -> dict[str, str]:
        return {
            self.name: f"Read as free text: tf-idf of {len(self.words.terms):,} words and word pairs "
            f"and of {len(self.pieces.terms):,} character n-grams."
        }

    def feature_names(self) -> list[str]:
        words = [f"{self.name} has the words '{term}'" for term in self.words.terms]
        return words + [f"{self.name} has the characters '{term}'" for term in self.pieces.terms]

    def fill(self, features: Features, out: np.ndarray) -> None:
        out[:] = sparse.hstack(self.sparse_blocks(features, out.dtype.name)).toarray()

    def sparse_blocks(self, features: Features, dtype: str) -> list[sparse.csr_array]:
        texts = features.texts[self.name]
        if 0 < len(texts.rows) <= FEW_ROWS:
            return [self._encode_few(texts)]
        counted = zip((self.words, self.pieces), texts.corpus.term_counts, strict=True)
        return [vocabulary.encode_counts(counts, texts.rows) for vocabulary, counts in counted]

    def cells(self, features: Features) -> list[Any]:
        return [features.texts[self.name].at(0)]

    def reasons(self, features: Features, positions: np.ndarray, contributions: np.ndarray) -> list[Reason]:
        by_term = dict(zip(positions.tolist(), contributions.tolist(), strict=True))
        by_word = self._credit_words(features.texts[self.name], by_term)
        return [Reason(self.name, None, word, credit) for word, credit in by_word.items()]

    def check(self, schema: Schema) -> None:
        require(any(column.name == self.name for column in schema.texts), "the encoders")
        for vocabulary in (self.words, self.pieces):
            require_array(vocabulary.idf, (len(vocabulary.terms),), "the words")
            require((vocabulary.idf > 0).all(), "the words")

    def to_onnx(self, graph: "Graph", schema: Schema) -> "Tensor":
        raise not_exportable(
            f"Column {self.name!r} is a text column, which ONNX export does not cover",
            "train with it in `preprocess.ignore`",
        )

    def _credit_words(self, texts: Texts, contributions: dict[int, float]) -> dict[str | None, float]:
        """Share each feature's contribution among the first row's words that hold it; None gets the rest."""
        words = texts.corpus.tokenizer.words(texts.at(0))
        holders: dict[int, list[str | None]] = {}
        for position, word in self._holdings(words, texts.corpus.tokenizer):
            holders.setdefault(position, []).append(word)
        credit: dict[str | None, float] = dict.fromkeys(words, 0.0)
        for position, contribution in contributions.items():
            sharers = holders.get(position, [None] if contribution else [])
            for sharer in sharers:
                credit[sharer] = credit.get(sharer, 0.0) + contribution / len(sharers)
        return credit

    def _holdings(self, words: list[str], tokenizer: Tokenizer) -> Iterator[tuple[int, str]]:
        for term in _words_and_pairs(words):
            if term in self.words.position_of:
                yield from zip(repeat(self.words.position_of[term]), term.split())
        for word in words:
            for piece in filter(self.pieces.position_of.__contains__, tokenizer.pieces(word)):
                yield len(self.words.terms) + self.pieces.position_of[piece], word

    def _encode_few(self, texts: Texts) -> sparse.csr_array:
        positions, values, ends = [], [], [0]
        tokenizer = texts.corpus.tokenizer
        for row in range(len(texts.rows)):
            words = tokenizer.words(texts.at(row))
            word_positions, word_values = self.words.encode_terms(_words_and_pairs(words))
            piece_positions, piece_values = self.pieces.encode_terms(chain(*map(tokenizer.pieces, words)))
            positions += [word_positions, piece_positions + len(self.words.terms)]
            values += [word_values, piece_values]
            ends.append(ends[-1] + len(word_values) + len(piece_values))
        entries = (np.concatenate(values), np.concatenate(positions), np.array(ends, np.int32))
        return sparse.csr_array(entries, (len(texts.rows), self.width))


def fit_tf_idf(name: str, texts: Texts, weights: np.ndarray, with_pieces: bool = True) -> TfIdf:
    text_weights = np.bincount(texts.rows, weights, minlength=len(texts.corpus.texts))
    words, pieces = texts.corpus.term_counts
    return TfIdf(
        name, _fit_vocabulary(words, text_weights), _fit_vocabulary(pieces, text_weights * with_pieces)
    )


def _fit_vocabulary(counted: TermCounts, weights: np.ndarray) -> Vocabulary:
    frequencies = document_frequencies(counted.counts, weights)
    commonest = np.sort(np.argsort(-frequencies, kind="stable")[:MOST_TERMS])
    kept = commonest[frequencies[commonest] > 0]
    terms = tuple(map(counted.terms.__getitem__, kept.tolist()))
    return Vocabulary(terms, inverse_frequencies(frequencies[kept], weights).astype(np.float32))


def document_frequencies(counts: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """For each column, the weight of the rows that hold it."""
    held = (counts.data != 0).astype(np.float64)
    return weights @ sparse.csr_array((held, counts.indices, counts.indptr), counts.shape)


def inverse_frequencies(frequencies: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Smoothed as if one more row held every term."""
    one_row = min(1.0, weights[weights > 0].mean()) if weights.any() else 1.0
    return 1 + np.log((weights.sum() + one_row) / (frequencies + one_row))


def with_unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Divides each row by its length, in place."""
    sizes = np.diff(matrix.indptr)
    squares = np.add.reduceat(np.square(matrix.data), matrix.indptr[:-1][sizes > 0])
    matrix.data /= np.repeat(np.sqrt(np.where(squares > 0, squares, 1)), sizes[sizes > 0])
    return matrix


def _words_and_pairs(words: list[str]) -> list[str]:
    return [*words, *map(" ".join, pairwise(words))]
