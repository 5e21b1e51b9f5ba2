"""A job's rows by split, as each family of learners sees them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from manyway.engine.problem import Problem
from manyway.matrix import Matrix
from manyway.model.learners.family import ViewFitter
from manyway.model.scorers.view import View
from manyway.spec import Scale
from manyway.tables.encode.views import fit_scaled_view
from manyway.training.data.training_set import TrainingSet
from manyway.training.validation.splits import Split

CELLS_KEPT = 1 << 24  # 64 MB of float32


class Fold(NamedTuple):
    view: View  # fitted on the rows of `problem`
    problem: Problem
    held_out: Matrix | None


@dataclass(frozen=True)
class Folds:
    """What the tasks of one job share. A fold is kept for later tasks while the folds are small."""

    data: TrainingSet
    scale: Scale
    splits: list[Split]
    # By split, the views through a privacy filter. Every family sees these in place of its own.
    filtered: dict[int | None, View] = field(default_factory=dict)
    _kept: dict[tuple[int | None, ViewFitter], Fold] = field(default_factory=dict, init=False)

    def get(self, split: int | None, fit_view: ViewFitter = fit_scaled_view) -> Fold:
        """A split of None means all rows."""
        key = split, fit_scaled_view if split in self.filtered else fit_view
        fold = self._kept.get(key)  # Read once, since a cluster's threads share this object.
        if fold is None:
            if sum(kept.problem.features.size for kept in list(self._kept.values())) > CELLS_KEPT:
                self._kept.clear()
            fold = self._kept[key] = self._prepare(*key)
        return fold

    def all_rows(self, fit_view: ViewFitter) -> Problem:
        return self.get(None, fit_view).problem

    def _prepare(self, number: int | None, fit_view: ViewFitter) -> Fold:
        data, split = self.data, None if number is None else self.splits[number]
        features, labels, row_weights = data.features, data.labels, data.row_weights
        if split:
            rows = split.fitted
            features, labels, row_weights = features.take(rows), labels[rows], row_weights[rows]
        view = self.filtered.get(number) or View(fit_view(features, self.scale, row_weights))
        weights = data.class_weights.apply(labels, row_weights)
        problem = Problem(
            view.matrix(features),
            labels,
            len(data.classes),
            weights,
            None if view.filter else view.preprocessor.categorical,
        )
        if view.filter and view.filter.cells is not None:
            problem = problem.merged()
        return Fold(view, problem, view.matrix(data.features.take(split.held_out)) if split else None)
