"""A feature for each category, with the rare ones of a varied column pooled."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from manyway.stored import require, require_array, within
from manyway.tables.encode.encoder import Encoder
from manyway.tables.encode.numbers import onnx_is_value
from manyway.tables.notation import BOOLEANS, cell_text
from manyway.tables.schema.columns import UNSEEN, CategoryColumn
from manyway.tables.schema.declared_missing import blank_values
from manyway.tables.schema.features import Features
from manyway.tables.schema.numbers import ORDINARY, NumberColumn
from manyway.tables.schema.schema import Schema

if TYPE_CHECKING:
    from manyway.onnx_graph import Graph, Tensor

# Rules of thumb. Up to FEW_LEVELS, every level keeps a feature; beyond, one needs FEWEST_ROWS to be learned.
FEW_LEVELS, FEWEST_ROWS = 20, 3
MOST_LEVELS = 10_000  # bounds the model's size
_LONGEST_CASED_WORD = 8  # ONNX lists a word's 2^length spellings


@dataclass(frozen=True, eq=False)
class OneHot:
    name: str
    names: tuple[str, ...]  # of the features
    slots: np.ndarray  # (n_levels + 1,): the feature of each code from UNSEEN up, or −1 for none
    means: np.ndarray  # of the features


class CategoryEncoder(Encoder):
    """For all category columns at once, since a call for each would slow the answer to a single row."""

    def cells(self, features: Features) -> list[Any]:
        cells = []
        for column, code in zip(features.categories, features.codes[0].tolist(), strict=True):
            unseen = features.unseen.get(column.name, ())
            level = column.levels[code] if code >= 0 else unseen[0] if len(unseen) == 1 else None
            cells.append(None if level == ORDINARY else level or None)
        return cells

    def check(self, schema: Schema) -> None:
        require(self.columns == tuple(column.name for column in schema.coded), "the encoders")

    def _onnx_slots(
        self, graph: "Graph", schema: Schema, column: CategoryColumn, slots: np.ndarray
    ) -> "Tensor":
        """(n_rows, 1): slots[code + 1]. ONNX cannot tidy a string, so usual other spellings are listed."""
        if beside := next((each for each in schema.written_numbers if each.name == column.name), None):
            return _onnx_slots_beside(
                graph, beside, dict(zip(column.levels, slots[1:].tolist(), strict=True)), int(slots[0])
            )
        notation = schema.json_notation
        as_floats = (f"{level}.0" for level in column.levels if level.lstrip("-").isdecimal())
        in_any_case = (
            "".join(letters)
            for word in (*notation.missing, *BOOLEANS)
            if len(word) <= _LONGEST_CASED_WORD
            for letters in product(*zip(word, word.upper(), strict=False))
        )
        spellings = sorted(
            {*column.levels, *column.other_spellings(), *as_floats, *in_any_case, *notation.declared_missing}
        )
        codes, _ = column.read_values(blank_values(spellings, notation), notation)
        known = {text: code for text, code in zip(spellings, codes, strict=True) if code != UNSEEN}
        slot_of = {text: int(slots[code + 1]) for text, code in known.items()}
        return graph.look_up(graph.input(column.name, object), slot_of, int(slots[0])).unsqueeze()


def _onnx_slots_beside(
    graph: "Graph", column: NumberColumn, slot_of: dict[str, int], unseen: int
) -> "Tensor":
    """An odd value shows in the number itself. A word or a unit needs an input of its own, as text."""
    numbers, ordinary = graph.input(column.name, np.float64), np.array(slot_of[ORDINARY], np.int64)
    found: Any = ordinary
    if column.words or column.mixed_units:
        spellings = {
            case(level): slot for level, slot in slot_of.items() for case in (str.upper, str.capitalize, str)
        }
        found = graph.look_up(
            graph.input(f"{column.name}:word", object), spellings | {"": slot_of[ORDINARY]}, unseen
        )
    for value in column.odd_values:
        found = onnx_is_value(numbers, value).where(np.array(slot_of[cell_text(value)], np.int64), found)
    return found.unsqueeze()


@dataclass(frozen=True, eq=False)
class OneHots(CategoryEncoder):
    one_hots: tuple[OneHot, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(one_hot.name for one_hot in self.one_hots)

    @cached_property
    def width(self) -> int:
        return sum(len(one_hot.names) for one_hot in self.one_hots)

    def feature_names(self) -> list[str]:
        return [name for one_hot in self.one_hots for name in one_hot.names]

    def treatments(self, schema: Schema) -> dict[str, str]:
        return {
            one_hot.name: f"Read as a category: {len(one_hot.names):,} features of 0 or 1"
            + (", one of them for all rare levels." if one_hot.slots[0] >= 0 else ".")
            for one_hot in self.one_hots
        }

    def fill(self, features: Features, out: np.ndarray) -> None:
        out[self._hot_cells(features)] = 1

    def sparse_blocks(self, features: Features, dtype: str) -> Iterable[sparse.csr_array]:
        cells = self._hot_cells(features)
        return [sparse.csr_array((np.ones(len(cells[0]), dtype), cells), (features.n_rows, self.width))]

    @cached_property
    def column_of_feature(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.one_hots)), [len(one_hot.names) for one_hot in self.one_hots])

    @property
    def baseline(self) -> np.ndarray:
        return np.concatenate([one_hot.means for one_hot in self.one_hots])

    def check(self, schema: Schema) -> None:
        super().check(schema)
        for one_hot, column in zip(self.one_hots, schema.coded, strict=True):
            require_array(one_hot.slots, (len(column.levels) + 1,), "the categories", "i")
            require_array(one_hot.means, (len(one_hot.names),), "the categories")
            require(within(one_hot.slots, -1, len(one_hot.names) - 1), "the categories")

    def to_onnx(self, graph: "Graph", schema: Schema) -> "Tensor":
        blocks = [
            self._onnx_slots(graph, schema, column, one_hot.slots).apply(
                "Equal", np.arange(len(one_hot.names))
            )
            for column, one_hot in zip(schema.coded, self.one_hots, strict=True)
        ]
        return graph.join(blocks).cast()

    def _hot_cells(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        slots, starts = self._slots
        hot = slots[features.codes + starts]
        known = hot >= 0
        return known.nonzero()[0], hot[known]

    @cached_property
    def _slots(self) -> tuple[np.ndarray, np.ndarray]:
        """One look-up table from codes to features for all columns, and where each column has code 0."""
        tables, starts, first_feature, first_slot = [], [], 0, 0
        for one_hot in self.one_hots:
            tables.append(np.where(one_hot.slots < 0, -1, one_hot.slots + first_feature))
            starts.append(first_slot + 1)
            first_feature += len(one_hot.names)
            first_slot += len(one_hot.slots)
        return np.concatenate(tables), np.array(starts)


def fit_one_hots(features: Features, weights: np.ndarray) -> OneHots:
    columns = zip(features.categories, features.codes.T, strict=True)
    return OneHots(tuple(_fit_one_hot(column, codes, weights) for column, codes in columns))


def _fit_one_hot(column: CategoryColumn, codes: np.ndarray, weights: np.ndarray) -> OneHot:
    totals = np.bincount(codes + 1, weights, minlength=len(column.levels) + 1)[1:]
    own = np.flatnonzero(totals)
    n_seen = len(own)
    if n_seen > FEW_LEVELS:
        commonest = np.sort(np.argsort(-totals, kind="stable")[:MOST_LEVELS])
        # Weights that sum to 1 must not make every category rare.
        own = commonest[totals[commonest] >= FEWEST_ROWS * min(1.0, weights.mean()) * (1 - 1e-9)]
    names = [f"{column.name}={column.levels[code]}" if code else f"{column.name} is missing" for code in own]
    pooled = len(own) < n_seen
    slots = np.full(len(totals) + 1, len(own) if pooled else -1, np.int32)
    slots[own + 1] = np.arange(len(own))
    means = totals[own] / totals.sum()
    if pooled:
        names, means = [*names, f"{column.name} is rare"], np.append(means, 1 - means.sum())
    return OneHot(column.name, tuple(names), slots, means)
