"""How well fresh adversaries guess the private label of held-out rows, before and after the filter."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from manyway.engine.privacy.adversaries import guesses
from manyway.engine.privacy.fit import Design
from manyway.engine.problem import Control, Problem
from manyway.model.report import Adversaries, FilterReport, PrivacyReport
from manyway.model.scorers.view import View
from manyway.training.executor import Executor, Progress
from manyway.training.fitting.folds import Folds
from manyway.training.report.metrics import wilson_interval

MOST_JUDGED_ROWS = 6_000


class _Attack(NamedTuple):
    view: str
    knows_fitted_rows: bool
    family: str
    number: int


def audit(folds: Folds, design: Design, executor: Executor, progress: Progress) -> PrivacyReport:
    right: Counter[_Attack] = Counter()
    n_rows = n_commonest = 0
    for counts, labels in executor.map(_attack_split, folds, range(len(folds.splits)), progress):
        right.update(counts)
        n_rows, n_commonest = n_rows + len(labels), n_commonest + int(np.bincount(labels).max())

    def best(view: str, family: str) -> float:
        return (
            max(n for attack, n in right.items() if (attack.view, attack.family) == (view, family)) / n_rows
        )

    before, after, stored = (
        Adversaries(linear=best(view, "linear"), nonlinear=best(view, "nonlinear"))
        for view in ("unfiltered", "fold", "stored")
    )
    baseline = n_commonest / n_rows
    leaks_on_new_rows, leaks_on_own_rows = (
        wilson_interval(_strongest(each) * n_rows, n_rows)[0] > baseline for each in (after, stored)
    )
    private, fitted = folds.data.private, folds.filtered[None].filter
    assert private is not None and fitted is not None
    finding = f"No leak of {private.name!r} beyond chance was found"
    if leaks_on_new_rows or leaks_on_own_rows:
        finding = f"Some of {private.name!r} still leaks" + (
            "" if leaks_on_new_rows else " for training rows"
        )
    return PrivacyReport(
        baseline_accuracy=baseline,
        before=before,
        after=after,
        stored=stored,
        rows=n_rows,
        leaks=leaks_on_new_rows or leaks_on_own_rows,
        summary=(
            f"{finding}: from the filtered features the best adversary guesses it for "
            f"{_strongest(after):.1%} of held-out rows, against {baseline:.1%} by the commonest value and "
            f"{_strongest(before):.1%} without the filter. Through the stored filter, which was fitted on "
            f"these rows, it guesses {_strongest(stored):.1%}. An audit is evidence, not proof: another "
            "adversary, or one with more data or several rows of a person, may do better."
        ),
        filter=FilterReport(
            type="network" if design.network else "linear",
            dimensions=fitted.dimensions,
            linear_rounds=design.linear_rounds,
            nonlinear_rounds=design.nonlinear_rounds,
            cells=None if fitted.cells is None else len(fitted.cells.values),
        ),
    )


def _strongest(adversaries: Adversaries) -> float:
    return max(adversaries.linear, adversaries.nonlinear)


def _attack_split(folds: Folds, number: int, control: Control) -> tuple[Counter[_Attack], np.ndarray]:
    """Right guesses by attack, and the private labels of the rows judged."""
    split, data, own_view = folds.splits[number], folds.data, folds.filtered[number]
    assert data.private is not None
    codes, n_classes = data.private.codes, data.private.n_classes
    judged = np.random.default_rng(0).permutation(split.held_out)[: MOST_JUDGED_ROWS // len(folds.splits)]
    # The stored filter has seen these rows, so it is judged apart: its output for them is what gets shared.
    views = {"unfiltered": View(own_view.preprocessor), "fold": own_view, "stored": folds.filtered[None]}
    right: Counter[_Attack] = Counter()
    for step, (view, seen_through) in enumerate(views.items(), start=1):
        known, unseen = (
            Problem(seen_through.matrix(data.features.take(rows)), codes[rows], n_classes, np.ones(len(rows)))
            for rows in (split.fitted, judged)
        )
        # A filter has flattened its own rows best, so an adversary with other rows may learn more.
        halves = unseen.take(slice(0, None, 2)), unseen.take(slice(1, None, 2))
        for trained, tested in [(known, unseen), *([halves, halves[::-1]] if len(judged) > 1 else [])]:
            found = guesses(trained, tested.features, Control(threads=control.threads))
            for place, (family, guess) in enumerate(found):
                right[_Attack(view, trained is known, family, place)] += int((guess == tested.labels).sum())
        control.progress(step / len(views))
    return right, codes[judged]
