"""The linear family: a weight for each feature and machine."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from manyway.engine.linear.machines import LinearMachines
from manyway.engine.problem import Control, Fit, Problem
from manyway.matrix import Matrix
from manyway.model.learners.family import (
    Explorer,
    Family,
    base_of,
    departures,
    is_wide,
    values_per_row,
)
from manyway.spec import CrammerSinger, LinearSvm, Logistic, Method, OneVsRest, Softmax
from manyway.stored import Part, require, require_array

if TYPE_CHECKING:
    from manyway.onnx_graph import Tensor

# On embeddings of so few rows, a lightly penalised softmax beats one-vs-rest, and is affordable.
_FEW_ROWS = 2000


class LinearFamily(Family):
    settings_types = (Softmax, CrammerSinger, LinearSvm, Logistic)
    machines_type = LinearMachines
    parts = (Part("LinearMachines", LinearMachines, "weights intercepts"),)

    def resolve(self, settings: Any, problem: Callable[[], Problem]) -> Any:
        has_no_penalty = isinstance(settings, Softmax) and settings.C is None and settings.l2 is None
        return settings.but(C=1.0) if has_no_penalty else settings

    def fit_path(
        self, path: Sequence[Any], codebook: np.ndarray, problem: Problem, control: Control, start: Any
    ) -> Iterator[tuple[Fit, float]]:
        from manyway.model.learners.linear.fit import fit_path

        return fit_path(path, codebook, problem, control, start)

    def margins_are_log_odds(self, settings: Any) -> bool:
        return isinstance(settings, Logistic)

    def explore(self, explorer: Explorer) -> None:
        make, values, _ = self._first_choice(explorer)
        explorer.attempt([make(C) for C in values])
        features = explorer.features
        if features.text_encoder and features.n_rows <= _FEW_ROWS and is_wide(explorer.problem(self)):
            explorer.attempt([Softmax(C=10.0)])

    def refine(self, explorer: Explorer) -> None:
        make, values, step = self._first_choice(explorer)
        if explorer.is_in_reach(explorer.best([make(C) for C in values])):
            explorer.climb(make, values, step, (1e-4, 1e3))

    def _first_choice(self, explorer: Explorer) -> tuple[Callable[[float], Method], list[float], float]:
        """A method for each C, the first values of C, and the step between values."""
        if is_wide(explorer.problem(self)):
            return lambda C: OneVsRest(learner=LinearSvm(C=C)), [1.0, 0.33], 3.0
        return lambda C: Softmax(C=C), [1.0, 0.1], 10.0

    def expected_seconds(
        self, method: Method, problem: Problem, n_rows: int, work_per_row: int | None = None
    ) -> float:
        """Passes over the rows for each class, and for dense rows some Hessians."""
        n_values, n_classes = values_per_row(problem), problem.n_classes
        is_dense = isinstance(problem.features, np.ndarray)
        passes = n_rows * n_classes * (n_values + 30) * (1e-8 if is_dense else 5e-9)
        return 2e-3 + passes + is_dense * n_classes * min(n_values, n_rows, 2048) ** 3 * 4e-10

    def work_per_row(self, machines: LinearMachines, n_values: int) -> int:
        return n_values * len(machines.intercepts)

    def weights_per_machine(self, settings: Any, n_features: int) -> int:
        return n_features

    def explanation_method(self, machines: LinearMachines) -> str:
        return "exact"

    def split_leads(
        self, machines: LinearMachines, rows: Matrix, baseline: np.ndarray, signs: np.ndarray
    ) -> tuple[np.ndarray, sparse.csr_array]:
        """A contribution is the feature's weight in the lead times its departure from the baseline."""
        cells = sparse.coo_array(departures(rows, baseline))
        most_involved = np.count_nonzero(signs, axis=1).max()
        slopes = np.zeros(cells.nnz)
        for involved in np.argsort(signs == 0, axis=1, kind="stable")[:, :most_involved].T:
            machine = involved[cells.row]
            slopes += machines.weights[cells.col, machine] * signs[cells.row, machine]
        contributions = sparse.csr_array((slopes * cells.data, cells.coords), shape=cells.shape)
        return base_of(machines, rows, baseline, signs), contributions

    def parameters(self, machines: LinearMachines) -> dict[str, Any]:
        return {"weights": machines.weights.T.tolist()}

    def check(self, machines: LinearMachines, n_features: int) -> None:
        require_array(machines.intercepts, (None,), "the intercepts")
        require(len(machines.intercepts), "the intercepts")
        require_array(machines.weights, (n_features, len(machines.intercepts)), "the weights")

    def to_onnx(self, machines: LinearMachines, rows: "Tensor") -> "Tensor":
        return rows @ rows.graph.constant(machines.weights).cast() + machines.intercepts.astype(np.float64)
