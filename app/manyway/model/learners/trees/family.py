"""The tree family: gradient boosting on the table's own values."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from scipy import sparse

from manyway.engine.problem import Control, Fit, Problem
from manyway.engine.trees.machines import MOST_SPARSE_COLUMNS, TreeMachines, mean_of
from manyway.engine.trees.rules import MOST_LEAVES
from manyway.matrix import Matrix
from manyway.model.learners.family import Explorer, Family, Prospect, ViewFitter, is_wide, rounded
from manyway.model.learners.trees.check import check_trees
from manyway.model.learners.trees.onnx import onnx_margins
from manyway.spec import BoostedTrees, Method
from manyway.stored import Part
from manyway.tables.encode.views import fit_raw_view

if TYPE_CHECKING:
    from manyway.onnx_graph import Tensor

SCOUTING_RATE, LOW_RATE = 0.2, 0.05
QUICK_SECONDS, MOST_SCOUTING_SECONDS = 1.2, 5.0  # expected, for one fit on one core
MOST_POOLED = 5  # fold models in a final one; more add size and hardly any accuracy
MOST_POOLED_VALUES = 3_000_000  # 12 MB


class TreeFamily(Family):
    settings_types = (BoostedTrees,)
    machines_type = TreeMachines
    small_fit_rows = 50_000
    parts = (
        Part(
            "TreeMachines",
            TreeMachines,
            "columns edges edge_starts rules rule_columns rule_starts leaf_values leaf_weights leaf_starts "
            "intercepts",
        ),
    )

    @property
    def view(self) -> ViewFitter:
        return fit_raw_view

    def resolve(self, settings: BoostedTrees, problem: Callable[[], Problem]) -> BoostedTrees:
        if settings.learning_rate and settings.leaves and settings.column_share:
            return settings
        features, n_classes = problem().features, problem().n_classes
        n_rows, n_columns = features.shape
        if not isinstance(features, np.ndarray):
            n_columns = min(n_columns, MOST_SPARSE_COLUMNS)
        return settings.but(
            learning_rate=settings.learning_rate or usual_learning_rate(n_rows),
            leaves=settings.leaves or usual_leaves(n_rows, n_classes),
            column_share=settings.column_share or usual_column_share(n_columns),
        )

    def fit_path(
        self, path: Sequence[Any], codebook: np.ndarray, problem: Problem, control: Control, start: Any
    ) -> Iterator[tuple[Fit, float]]:
        for settings in path:
            began = time.perf_counter()
            yield _fit(settings, codebook, problem, control), time.perf_counter() - began

    def stops_early(self, settings: BoostedTrees) -> bool:
        return settings.rounds is None

    def finish(
        self,
        settings: Any,
        fits: Sequence[Fit],
        codebook: np.ndarray,
        problem: Problem,
        control: Control,
        is_same_view: bool,
    ) -> Fit:
        """The mean of the folds' models, which beats any one fit. A lone fold gets a fit on all rows too."""
        members = [cast(TreeMachines, fit.machines) for fit in fits]
        if len(fits) == 1 or not is_same_view:
            # With more rows, a little more can be learned.
            rounds = max(1, round(1.1 * float(np.mean([member.n_trees for member in members]))))
            whole = cast(TreeMachines, _fit(settings.but(rounds=rounds), codebook, problem, control).machines)
            members = [whole, *members] if is_same_view else [whole]
        # Any two folds have seen every row between them.
        n_pooled = int(np.clip(MOST_POOLED_VALUES // (1 + members[0].leaf_values.size), 2, MOST_POOLED))
        objective = float(np.mean([fit.objective for fit in fits]))
        return Fit(mean_of(members[:n_pooled]), objective, all(fit.converged for fit in fits))

    def margins_are_log_odds(self, settings: Any) -> bool:
        return True

    def explore(self, explorer: Explorer) -> None:
        """At a high rate, which is quick and still shows what trees can add.

        Not on words alone, where planes do better in a fraction of the time.
        """
        features, problem = explorer.features, explorer.problem(self)
        has_plain_numbers = isinstance(features.numbers, np.ndarray) and features.numbers.size
        if has_plain_numbers or features.categories or features.dates or not is_wide(problem):
            method = _scout(problem, 1)
            seconds = self.expected_seconds(method, problem, len(problem.labels))
            explorer.attempt([method], at_any_cost=seconds < MOST_SCOUTING_SECONDS)

    def refine(self, explorer: Explorer) -> None:
        """Larger trees, which suit tables whose columns act together."""
        if explorer.is_near_best(_scout(explorer.problem(self), 1)):
            explorer.attempt([_scout(explorer.problem(self), 3)])

    def finalise(self, explorer: Explorer, method: Any, prospect: Prospect) -> list[Method]:
        """At half the usual rate if that is quick, for 1% less loss in twice the time."""
        quick = QUICK_SECONDS if prospect.is_best else QUICK_SECONDS / 4
        rate = LOW_RATE if prospect.seconds * SCOUTING_RATE / LOW_RATE < quick else None
        leaves = min(round(method.leaves * math.sqrt(prospect.growth)), MOST_LEAVES)
        return explorer.attempt([method.but(leaves=leaves, learning_rate=rate)], at_any_cost=True)

    def expected_seconds(
        self, method: Any, problem: Problem, n_rows: int, work_per_row: int | None = None
    ) -> float:
        """A round passes over the rows' classes, and fills histograms of some columns."""
        n_classes, n_columns = problem.n_classes, min(problem.features.shape[1], MOST_SPARSE_COLUMNS)
        # Beyond ten classes, a tree serves only some of them well.
        n_rounds = (
            30 / (method.settings.learning_rate or usual_learning_rate(n_rows)) * max(1, n_classes / 10)
        )
        if work_per_row is not None:
            n_rounds = (10 + work_per_row / (100 + n_classes)) * math.sqrt(n_rows / len(problem.labels))
        n_chosen = n_columns * usual_column_share(n_columns)
        return n_rounds * (n_rows * (15 + 2 * n_classes) + (min(n_rows, 60_000) + 2000) * 3 * n_chosen) * 1e-9

    def cells_to_explain(self, machines: TreeMachines) -> int:
        return len(machines.leaf_weights)

    def explanation_method(self, machines: TreeMachines) -> str:
        return "tree_shap"

    def split_leads(
        self, machines: TreeMachines, rows: Matrix, baseline: np.ndarray, signs: np.ndarray
    ) -> tuple[np.ndarray, sparse.csr_array]:
        from manyway.engine.trees.shap import tree_shap

        return tree_shap(machines, rows, signs)

    def parameters(self, machines: TreeMachines) -> dict[str, Any]:
        return {"trees": machines.n_trees}

    def check(self, machines: TreeMachines, n_features: int) -> None:
        check_trees(machines, n_features)

    def to_onnx(self, machines: TreeMachines, rows: "Tensor") -> "Tensor":
        return onnx_margins(machines, rows)


def _scout(problem: Problem, size: int) -> BoostedTrees:
    leaves = min(size * usual_leaves(len(problem.labels), problem.n_classes), MOST_LEAVES)
    return BoostedTrees(learning_rate=SCOUTING_RATE, leaves=leaves)


def usual_learning_rate(n_rows: int) -> float:
    """On very many rows a leaf's step is sure, and a low rate only adds thousands of rounds."""
    return rounded(float(np.clip(0.1 * math.sqrt(n_rows / 100_000), 0.1, 0.3)))


def usual_leaves(n_rows: int, n_classes: int) -> int:
    """A leaf serves all classes, so more classes want more leaves. The factor suited a range of tables."""
    return int(np.clip(0.09 * math.sqrt(n_rows * min(n_classes, 16)), 6, MOST_LEAVES))


def usual_column_share(n_columns: int) -> float:
    """Half, but at least four; of many columns, a number that grows as their root, as in a random forest."""
    return rounded(min(1.0, max(4, min(n_columns / 2, 4 * math.sqrt(n_columns))) / n_columns))


def _fit(settings: Any, codebook: np.ndarray, problem: Problem, control: Control) -> Fit:
    from manyway.engine.trees.fit import fit_trees
    from manyway.engine.trees.run import Boosting

    # A machine for each class and no negative side is how a codebook stands for softmax.
    code = codebook if (codebook < 0).any() else None
    return fit_trees(problem, code, Boosting(**settings.model_dump(exclude={"type"})), control)
