"""How a model reads each type of column: from a table in bulk, or from a few JSON values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from manyway.errors import InvalidInput
from manyway.matrix import Matrix
from manyway.tables.notation import Notation
from manyway.tables.rows import packed_numbers
from manyway.tables.schema.cells import NO, YES, distinct_cells, level_key, not_a_number, written_gaps
from manyway.tables.schema.words import USUAL_TOKENIZER, Corpus, Texts, Tokenizer
from manyway.tables.table import Table, is_matrix

UNSEEN = -1  # the code of a category that did not occur in training
_WIDEST_PADDING = 12  # digits; bounds the spellings that are listed for a code


@dataclass(frozen=True)
class MatrixColumn:
    name: str
    width: int

    def feature_names(self) -> list[str]:
        return [f"{self.name}[{position}]" for position in range(self.width)]

    def read(self, table: Table) -> Matrix:
        matrix = table.columns[self.name]
        width = matrix.shape[1] if is_matrix(matrix) else 1
        if not is_matrix(matrix) or width != self.width:
            raise InvalidInput(
                "wrong_row_length",
                f"Column {self.name!r} has {width} values per row, but the model takes {self.width}.",
            )
        refuse_infinity(matrix, self.feature_names, table.first_row)
        return matrix


@dataclass(frozen=True)
class CategoryColumn:
    name: str
    levels: tuple[str, ...]  # sorted; the first is "", for a missing cell
    matches_loosely: bool = False  # whether an unseen value is taken for the one level that it fits

    @classmethod
    def of(cls, table: Table, name: str) -> "CategoryColumn":
        values = distinct_cells(table.cells(name))[0]
        keys = {"", *map(table.notation.category, values), *written_gaps(values, table.notation)}
        return cls(name, tuple(sorted(keys)), matches_loosely=True)

    @cached_property
    def _code_of(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def read(self, table: Table) -> tuple[np.ndarray, list[str]]:
        """The (n_rows,) int32 codes, and the unseen categories."""
        values, positions = distinct_cells(table.cells(self.name))
        codes, unseen = self.read_values(values, table.notation)
        return np.array(codes, np.int32)[positions], unseen

    def read_values(self, values: Sequence[Any], notation: Notation) -> tuple[list[int], list[str]]:
        """Each value's position in `levels` or UNSEEN, and the unseen categories."""
        code_of = self._code_of
        keys = [v if isinstance(v, str) and v in code_of else self._level(v, notation) for v in values]
        codes = [code_of.get(key, UNSEEN) for key in keys]
        return codes, sorted({key for key in keys if key not in code_of}) if UNSEEN in codes else []

    def _level(self, value: Any, notation: Notation) -> str:
        key = notation.category(value)
        if not self.matches_loosely or (key and key in self._code_of):
            return key
        if not key:  # NA may be a level
            return self._fitting.get(level_key(value), "") if isinstance(value, str) else ""
        return self._fitting.get(level_key(key), key)

    @cached_property
    def _fitting(self) -> dict[str, str]:
        """The level for each `level_key` that fits exactly one."""
        fits: dict[str, list[str]] = {}
        for level in self.levels[1:]:
            fits.setdefault(level_key(level), []).append(level)
        yes, no = ([level for word in words for level in fits.get(word, ())] for words in (YES, NO))
        others = fits.keys() - {*YES, *NO}
        # N among N, E, S and W is no answer to a question, and nor is 1 among 0, 1 and 2.
        if not others or (yes and no and not any(len(key) == 1 or key.isdecimal() for key in others)):
            fits = dict.fromkeys(YES, yes) | dict.fromkeys(NO, no) | fits
        return {key: levels[0] for key, levels in fits.items() if len(levels) == 1}

    def other_spellings(self) -> set[str]:
        """The usual ones among those that may fit a level, for a reader that can only look text up."""
        if not self.matches_loosely:
            return set()
        cases = (str.lower, str.upper, str.capitalize, str.title)
        spellings = {case(text) for text in (*self.levels, *YES, *NO) for case in cases}
        codes = [text for text in (*self.levels, "0", "1") if text.isdecimal()]
        widest = min(max(map(len, codes)), _WIDEST_PADDING)
        for code in map(level_key, codes):
            spellings |= {code, f"{code}.0", *(code.zfill(width) for width in range(widest + 1))}
        return spellings


@dataclass(frozen=True)
class TextColumn:
    name: str
    tokenizer: Tokenizer = USUAL_TOKENIZER

    def read(self, table: Table) -> Texts:
        values, positions = distinct_cells(table.cells(self.name))
        return self.read_values(values, table.notation).take(positions)

    def read_values(self, values: Sequence[Any], notation: Notation) -> Texts:
        return Texts(Corpus(list(map(notation.text, values)), self.tokenizer), np.arange(len(values)))


def read_number_rows(rows: Sequence[Sequence[Any]], names: Sequence[str], notation: Notation) -> np.ndarray:
    """Rows of JSON values as (n_rows, len(names)) float64, with NaN for missing cells."""
    numbers = packed_numbers(rows, len(names))
    if numbers is None:
        numbers = np.array([[notation.number(value) for value in row] for row in rows])
    if place := first_infinity(numbers):
        row, position = place
        raise not_a_number(rows[row][position], names[position], row)
    return numbers


def refuse_infinity(matrix: Matrix, names: Callable[[], Sequence[str]], first_row: int) -> None:
    if place := first_infinity(matrix):
        raise not_a_number(matrix[place], names()[place[1]], first_row + place[0])


def first_infinity(matrix: Matrix) -> tuple[int, int] | None:
    """The row and column of an infinite value, if there is one."""
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    # A finite sum of squares is the quickest proof that there is none.
    if values.dtype.kind != "f" or math.isfinite(np.vdot(values, values)) or not np.isinf(values).any():
        return None
    rows, positions, _ = sparse.find(abs(matrix) == np.inf)
    return int(rows[0]), int(positions[0])
