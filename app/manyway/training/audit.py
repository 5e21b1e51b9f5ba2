"""How well fresh adversaries guess the private label of held-out rows, before and after the filter."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from manyway.engine.privacy.adversaries import guesses
from manyway.engine.privacy.fit import Design
from manyway.engine.problem import Control, Problem
from manyway.model.report import Adversaries, FilterReport, PrivacyReport
from manyway.training.executor import Executor, Progress
from manyway.training.fitting import Front, Workbench
from manyway.training.metrics import wilson_interval

MOST_JUDGED_ROWS = 6_000


class _Attack(NamedTuple):
    view: str
    knows_fitted_rows: bool
    family: str
    number: int


def audit(bench: Workbench, design: Design, executor: Executor, progress: Progress) -> PrivacyReport:
    right: Counter[_Attack] = Counter()
    n_rows = n_commonest = 0
    for counts, labels in executor.map(_attack_split, bench, range(len(bench.splits)), progress):
        right.update(counts)
        n_rows, n_commonest = n_rows + len(labels), n_commonest + int(np.bincount(labels).max())

    def best(filtered: bool, family: str) -> float:
        return (
            max(
                n
                for attack, n in right.items()
                if (attack.view != "unfiltered", attack.family) == (filtered, family)
            )
            / n_rows
        )

    before, after = (
        Adversaries(linear=best(each, "linear"), nonlinear=best(each, "nonlinear")) for each in (False, True)
    )
    strongest, baseline = max(after.linear, after.nonlinear), n_commonest / n_rows
    leaks = wilson_interval(strongest * n_rows, n_rows)[0] > baseline
    assert bench.examples.private is not None
    fitted = bench.fronts[None].filter
    assert fitted is not None
    finding = (
        f"Some of {bench.examples.private.name!r} still leaks"
        if leaks
        else f"No leak of {bench.examples.private.name!r} beyond chance was found"
    )
    return PrivacyReport(
        baseline_accuracy=baseline,
        before=before,
        after=after,
        rows=n_rows,
        leaks=leaks,
        summary=(
            f"{finding}: from the filtered features the best adversary guesses it for {strongest:.1%} of "
            f"held-out rows, against {baseline:.1%} by the commonest value and "
            f"{max(before.linear, before.nonlinear):.1%} without the filter. An audit is evidence, not "
            "proof: another adversary, or one with more data or several rows of a person, may do better."
        ),
        filter=FilterReport(
            type="network" if design.network else "linear",
            dimensions=fitted.dimensions,
            linear_rounds=design.linear_rounds,
            nonlinear_rounds=design.nonlinear_rounds,
            cells=None if fitted.cells is None else len(fitted.cells.values),
        ),
    )


def _attack_split(bench: Workbench, number: int, control: Control) -> tuple[Counter[_Attack], np.ndarray]:
    """Right guesses by attack, and the private labels of the rows judged."""
    split, examples, front = bench.splits[number], bench.examples, bench.fronts[number]
    assert examples.private is not None
    codes, n_classes = examples.private.codes, examples.private.n_classes
    judged = np.random.default_rng(0).permutation(split.held_out)[: MOST_JUDGED_ROWS // len(bench.splits)]
    # The stored filter has seen these rows, but it is the one that counts, and may have come out leakier.
    views = {"unfiltered": Front(front.preprocessor), "fold": front, "stored": bench.fronts[None]}
    right: Counter[_Attack] = Counter()
    for step, (view, seen_through) in enumerate(views.items(), start=1):
        known, unseen = (
            Problem(
                seen_through.matrix(examples.features.take(rows)), codes[rows], n_classes, np.ones(len(rows))
            )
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
