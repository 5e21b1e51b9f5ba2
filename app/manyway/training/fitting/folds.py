"""A job's rows by split, as each family of learners sees them."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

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

    def with_judges(self, number: int, fit_view: ViewFitter, parts: np.ndarray) -> Fold:
        """For a learner that stops early: all the split's rows, the held-out ones marked by their part.

        Its view must read no label, since it is fitted on those rows too. Then all folds share one.
        """
        split, n_rows = self.splits[number], len(self.data.labels)
        judges = np.full(n_rows, -1)
        judges[split.held_out] = parts
        if len(split.fitted) + len(split.held_out) == n_rows and number not in self.filtered:
            view, problem, _ = self.get(None, fit_view)
        else:
            rows = np.union1d(split.fitted, split.held_out)
            (view, problem), judges = (
                self._seen_through(self.filtered.get(number), fit_view, rows),
                judges[rows],
            )
        return Fold(view, replace(problem, judges=judges), problem.features[judges >= 0])

    def _prepare(self, number: int | None, fit_view: ViewFitter) -> Fold:
        split = None if number is None else self.splits[number]
        view, problem = self._seen_through(
            self.filtered.get(number), fit_view, split.fitted if split else None
        )
        if view.filter and view.filter.cells is not None:
            problem = problem.merged()
        return Fold(view, problem, view.matrix(self.data.features.take(split.held_out)) if split else None)

    def _seen_through(
        self, view: View | None, fit_view: ViewFitter, rows: np.ndarray | None
    ) -> tuple[View, Problem]:
        data = self.data
        features, labels, row_weights = data.features, data.labels, data.row_weights
        if rows is not None:
            features, labels, row_weights = features.take(rows), labels[rows], row_weights[rows]
        view = view or View(fit_view(features, self.scale, row_weights))
        weights = data.class_weights.apply(labels, row_weights)
        categorical = None if view.filter else view.preprocessor.categorical
        return view, Problem(view.matrix(features), labels, len(data.classes), weights, categorical)
