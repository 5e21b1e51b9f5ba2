"""All that the rest of Manyway may ask of a kind of learner.

`settings` is the part of a spec that configures the learner, with no list left in it. `machines` is what a
fit gives. The server loads every family, so a family imports its solver only when it fits.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from manyway.engine.machines import Machines
from manyway.engine.problem import Control, Fit, Problem
from manyway.matrix import Matrix
from manyway.spec import Method, Scale, Spec
from manyway.stored import Part
from manyway.tables.encode.preprocessor import Preprocessor
from manyway.tables.encode.views import fit_scaled_view
from manyway.tables.schema.features import Features

if TYPE_CHECKING:
    from manyway.onnx_graph import Tensor

ViewFitter = Callable[[Features, Scale, np.ndarray], Preprocessor]


class Prospect(NamedTuple):
    """Of a method that has earned its place while exploring."""

    is_best: bool
    growth: float  # the rows of a real fit over those that it was tried on
    seconds: float  # expected, for one real fit


class Explorer(Protocol):
    """What `auto` lets a family do while it looks for its best settings."""

    @property
    def features(self) -> Features:
        """Of all training rows."""

    def problem(self, family: "Family") -> Problem:
        """The rows that candidates are fitted on, in the family's view."""

    def attempt(self, methods: Sequence[Method], at_any_cost: bool = False) -> list[Method]:
        """Fit and score them. Gives those that the family's budget and the time limit allowed."""

    def best(self, methods: Sequence[Method]) -> Method: ...

    def is_near_best(self, method: Method) -> bool:
        """Whether it has been tried, and does not clearly trail the best of all families."""

    def is_in_reach(self, method: Method) -> bool:
        """Whether better settings might still make it matter: it is near the best, or would add to it."""

    def climb(
        self,
        make: Callable[[float], Method],
        values: Sequence[float],
        step: float,
        limits: tuple[float, float],
    ) -> float | None:
        """Try `values` of a setting, then steps of a factor while the best is at an end. Gives the best."""


class Family(ABC):
    settings_types: ClassVar[tuple[type[Spec], ...]]
    machines_type: ClassVar[type]
    parts: ClassVar[tuple[Part, ...]]  # the stored form of its machines
    time_exponent: ClassVar[float] = 1  # a fit's time grows as this power of the rows
    small_fit_rows: ClassVar[int] = 5000  # up to here, folds gain more from a thread each than from sharing

    @property
    def view(self) -> ViewFitter:
        return fit_scaled_view

    # Fitting

    def resolve(self, settings: Any, problem: Callable[[], Problem]) -> Any:
        """The settings with their defaults spelled out. `problem` gives all training rows."""
        return settings

    @abstractmethod
    def fit_path(
        self, path: Sequence[Any], codebook: np.ndarray, problem: Problem, control: Control, start: Any
    ) -> Iterator[tuple[Fit, float]]:
        """A fit and its seconds for each of `path`: settings that differ only in a rising `C`.

        `start` is the machines of a warm start, or None.
        """

    def stops_early(self, settings: Any) -> bool:
        """If so, a fold's fit sees its held-out rows, as `Problem.judges`, and `finish` is called."""
        return False

    def finish(
        self,
        settings: Any,
        fits: Sequence[Fit],
        codebook: np.ndarray,
        problem: Problem,
        control: Control,
        is_same_view: bool,
    ) -> Fit:
        """The final fit of a learner that stops early, given its fits in validation."""
        raise NotImplementedError

    def margins_are_log_odds(self, settings: Any) -> bool:
        return False

    # What `auto` tries: every family explores, and then every family refines.

    @abstractmethod
    def explore(self, explorer: Explorer) -> None: ...

    def refine(self, explorer: Explorer) -> None:
        return

    def finalise(self, explorer: Explorer, method: Any, prospect: Prospect) -> list[Method]:
        """Attempt a method that earned its place, with the final model's settings. Gives what was tried."""
        return explorer.attempt([method], at_any_cost=True)

    # Costs

    @abstractmethod
    def expected_seconds(
        self, method: Any, problem: Problem, n_rows: int, work_per_row: int | None = None
    ) -> float:
        """For one core to fit `n_rows` like the problem's. `work_per_row` is of a fit to the problem."""

    def work_per_row(self, machines: Any, n_values: int) -> int:
        """About how many multiplications the margins of a row with so many values cost."""
        return machines.work_per_row

    def weights_per_machine(self, settings: Any, n_features: int) -> int:
        """The numbers that a fit must hold for each machine, whatever the rows."""
        return 0

    def cells_to_explain(self, machines: Any) -> int:
        """About how many numbers explaining one row goes through, beyond its values and margins."""
        return 0

    # Fitted machines

    @abstractmethod
    def explanation_method(self, machines: Any) -> str: ...

    @abstractmethod
    def split_leads(
        self, machines: Any, rows: Matrix, baseline: np.ndarray, signs: np.ndarray
    ) -> tuple[np.ndarray, sparse.csr_array]:
        """A base (n_rows,) and contributions (n_rows, n_features) that add up to Σ signs × margins.

        `signs` is (n_rows, n_machines), and `baseline` is the mean training row.
        """

    @abstractmethod
    def parameters(self, machines: Any) -> dict[str, Any]:
        """Its fields of `Parameters`."""

    @abstractmethod
    def check(self, machines: Any, n_features: int) -> None:
        """Raise a ValueError unless the stored arrays fit. Compiled code trusts them unseen."""

    @abstractmethod
    def to_onnx(self, machines: Any, rows: "Tensor") -> "Tensor":
        """The margins."""


def base_of(machines: Machines, rows: Matrix, baseline: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Σ signs × the baseline's margins."""
    return signs @ machines.margins(_like(rows, baseline[None]))[0]


def departures(rows: Matrix, baseline: np.ndarray) -> Matrix:
    """Each row less the baseline."""
    return rows - _like(rows, baseline[None].astype(np.float64))[np.zeros(rows.shape[0], np.intp)]


def _like(matrix: Matrix, rows: np.ndarray) -> Matrix:
    return rows if isinstance(matrix, np.ndarray) else sparse.csr_array(rows)


def values_per_row(problem: Problem) -> float:
    return problem.features.size / len(problem.labels)


def is_wide(problem: Problem) -> bool:
    """Whether the rows are sparse, with more features than a Hessian can be factored for, as text is."""
    return not isinstance(problem.features, np.ndarray) and problem.features.shape[1] > 2048


def rounded(setting: float) -> float:
    """To two digits, which read well in a spec."""
    return float(f"{setting:.2g}")
