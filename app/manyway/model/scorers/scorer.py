"""All that a model may ask of the part that turns typed columns into class scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, Field
from scipy import sparse

from manyway.model.scorers.view import View
from manyway.spec import Label
from manyway.tables.encode.compression import Compression
from manyway.tables.encode.preprocessor import Preprocessor
from manyway.tables.schema.features import Features
from manyway.tables.schema.schema import Schema

if TYPE_CHECKING:
    from manyway.onnx_graph import Graph, Tensor


class Parameters(BaseModel):
    """A linear margin is weights · (x − offsets) / scales + intercept, once x is compressed."""

    classes: list[Label]
    features: list[str]
    codebook: list[list[int]] = Field(description="A row per machine, a column per class.")
    weights: list[list[float]] | None = Field(description="A row per machine; only for linear machines.")
    support_vectors: int | None = Field(description="Of kernel machines: the training rows that they hold.")
    trees: int | None = Field(None, description="Of boosted trees: how many there are.")
    intercepts: list[float]
    offsets: list[float]
    scales: list[float]
    compressed: list[Compression] = Field(
        default_factory=list, description="The skewed features; `feature` is a position in `features`."
    )
    members: "list[Parameters] | None" = Field(
        None, description="Of a blend, which has no machines of its own."
    )
    member_weights: list[float] | None = Field(None, description="Of a blend.")


@dataclass(frozen=True)
class Attribution:
    """The lead of each row's label over its runner-up, split among the features of one preprocessor."""

    method: str
    preprocessor: Preprocessor
    leads: np.ndarray  # (n_rows,)
    bases: np.ndarray  # (n_rows,): the lead that is there before any feature is known
    contributions: sparse.csr_array  # (n_rows, n_features)


class Scorer(ABC):
    @abstractmethod
    def scores(self, features: Features, threads: int = 1) -> np.ndarray:
        """(n_rows, n_classes)."""

    @abstractmethod
    def attribute(self, features: Features, contests: np.ndarray, threads: int = 1) -> list[Attribution]:
        """For a few rows. `contests` is (n_rows, 2): each row's label and runner-up. The parts add up."""

    @property
    @abstractmethod
    def filtered_view(self) -> View | None:
        """The view through the privacy filter, if there is one."""

    @property
    @abstractmethod
    def work_per_row(self) -> int:
        """About how many multiplications a row costs."""

    @property
    @abstractmethod
    def cells_to_explain(self) -> int:
        """About how many numbers explaining one row holds."""

    @abstractmethod
    def treatments(self, schema: Schema) -> dict[str, str]:
        """By column, what is done with it."""

    @abstractmethod
    def parameters(self, classes: list[Label]) -> Parameters: ...

    @abstractmethod
    def warm_up(self) -> None:
        """Load compiled code and build look-up tables now, so that no quick request has to."""

    @abstractmethod
    def check(self, schema: Schema, n_classes: int) -> None:
        """Raise a ValueError that names the first stored part that does not fit the others."""

    @abstractmethod
    def to_onnx(self, graph: "Graph", schema: Schema) -> "Tensor":
        """The scores, up to a constant for each row."""
