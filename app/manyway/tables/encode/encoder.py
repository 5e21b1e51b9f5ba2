"""What every column encoder does: it makes, names, explains, checks and exports its own features."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from manyway.tables.encode.compression import Compression
from manyway.tables.schema.features import Features
from manyway.tables.schema.schema import Schema

if TYPE_CHECKING:
    from manyway.onnx_graph import Graph, Tensor


@dataclass(frozen=True)
class Reason:
    """What a column, or a word of a text column, contributed to an answer."""

    column: str
    value: Any  # the cell, as JSON; None if it is missing, and for a word
    word: str | None
    contribution: float


class Encoder(ABC):
    """Turns one or more of the user's columns into `width` features. Arrays are (width,) unless stated."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The user's columns, with each entry of a matrix as one."""

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def feature_names(self) -> list[str]: ...

    @abstractmethod
    def treatments(self, schema: Schema) -> dict[str, str]:
        """By column, a sentence on what is done with it."""

    @abstractmethod
    def fill(self, features: Features, out: np.ndarray) -> None:
        """Write the features into `out`, which is (n_rows, width) and all zeros."""

    @abstractmethod
    def cells(self, features: Features) -> list[Any]:
        """The first row's cell in each of `columns`, as JSON."""

    @abstractmethod
    def check(self, schema: Schema) -> None:
        """Raise a ValueError unless the stored arrays fit each other and the schema."""

    @abstractmethod
    def to_onnx(self, graph: "Graph", schema: Schema) -> "Tensor":
        """Declare an input for each column, and give the features."""

    def prepare(self, features: Features, threads: int) -> None:
        """Do now, on several threads, slow work that `fill` would otherwise do on one."""
        return

    @property
    def extra_work(self) -> int:
        """What a row costs beyond the reading of its values, in multiplications."""
        return 0

    def sparse_blocks(self, features: Features, dtype: str) -> Iterable[sparse.csr_array]:
        """The features as blocks to be set side by side."""
        self.fill(features, block := np.zeros((features.n_rows, self.width), dtype))
        return [sparse.csr_array(block)]

    def unchanged(self, features: Features) -> np.ndarray | None:
        """The features without a copy, if the table holds them as they are."""
        return None

    @property
    def needs_sparse(self) -> bool:
        return False

    @property
    def is_categorical(self) -> bool:
        """Whether the features' values name levels, and have no order."""
        return False

    @property
    def column_of_feature(self) -> np.ndarray:
        """Positions in `columns`."""
        return np.zeros(self.width, np.intp)

    @property
    def baseline(self) -> np.ndarray:
        """The row that explanations start from."""
        return np.zeros(self.width)

    @property
    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """Offsets and scales, such that a feature is (value − offset) / scale, after any compression."""
        return np.zeros(self.width), np.ones(self.width)

    def compressions(self, start: int) -> list[Compression]:
        """Of the features that are compressed, where the encoder's first is number `start`."""
        return []

    def reasons(self, features: Features, positions: np.ndarray, contributions: np.ndarray) -> list[Reason]:
        """The contributions of some features of one row, summed by column."""
        cells = self.cells(features)
        touched, inverse = np.unique(self.column_of_feature[positions], return_inverse=True)
        totals = zip(touched.tolist(), np.bincount(inverse, contributions).tolist(), strict=True)
        return [Reason(self.columns[at], cells[at], None, total) for at, total in totals]
