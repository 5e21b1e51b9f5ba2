"""Candidates go through the same splits, one split at a time, and those clearly behind drop out."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from manyway.spec import Method
from manyway.training.clock import Clock, OutOfTime
from manyway.training.executor import Executor
from manyway.training.fitting.folds import Folds
from manyway.training.fitting.recipes import Recipe, make_recipe, paths_along_C
from manyway.training.fitting.tasks import TrialTask, run_trials
from manyway.training.search.merit import Merit, row_merits, row_outcomes, standard_error
from manyway.training.validation.held_out import HeldOut, Trial, joined_scores

# Standard errors, of the difference on the same rows, by which a candidate must trail to drop out.
CLEARLY = 2.5
# Estimates of the final fit's time are rough, and the report needs some time too.
_SAFETY_FACTOR = 1.5


@dataclass(eq=False)
class Entry:
    recipe: Recipe
    trials: list[Trial] = field(default_factory=list)  # on the first so many splits
    scores: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # of their held-out rows, by class
    outcomes: np.ndarray = field(default_factory=lambda: np.empty(0))  # of those rows; see `row_outcomes`

    @property
    def predict_seconds(self) -> float:
        return sum(trial.predict_seconds for trial in self.trials)

    @property
    def fit_seconds(self) -> float:
        return sum(trial.fit_seconds for trial in self.trials) / len(self.trials)


@dataclass
class Race:
    folds: Folds
    rows: HeldOut
    metric: Merit
    seed: int
    executor: Executor
    clock: Clock
    entries: list[Entry] = field(default_factory=list)  # in order of preference, which settles ties

    def enter(self, methods: Iterable[Method], n_splits: int, share: float) -> list[Entry | None]:
        """Try new candidates on the first splits. None stands for one that there was no time for."""
        n_classes = len(self.folds.data.classes)
        new = [Entry(make_recipe(method, n_classes, self.seed, self.folds.all_rows)) for method in methods]
        self._run(new, range(n_splits), share)
        # Only the first candidates may stay with fewer splits than asked, so that there is a result.
        entered = [entry if len(entry.trials) >= (n_splits if self.entries else 1) else None for entry in new]
        self.entries += filter(None, entered)
        return entered

    def finish(self, runners: Sequence[Entry], share: float) -> None:
        """Take `runners` through the remaining splits."""
        n_splits = len(self.folds.splits)
        for split in range(len(runners[0].trials), n_splits):
            runners = [entry for entry in self.contenders(runners) if len(entry.trials) == split]
            if not runners:
                break
            if not self.clock.allows(
                self._reserve() + sum(entry.fit_seconds for entry in runners) * (n_splits - split)
            ):
                runners = runners[:1]
            self._run(runners, [split], share / (n_splits - split))

    def finish_together(self, members: Sequence[Entry], share: float) -> None:
        """Take all of them through the remaining splits, or through as many as there is time for."""
        splits = range(len(members[0].trials), len(self.folds.splits))
        if not self.clock.is_limited:
            self._run(members, splits, share)
            return
        for split in splits:
            if not self.clock.allows(
                sum(_SAFETY_FACTOR * each.fit_seconds + self.final_seconds(each) for each in members)
            ):
                break
            self._run(members, [split], share / (splits.stop - split))
            if any(len(entry.trials) == split for entry in members):
                break

    def furthest(self) -> list[Entry]:
        most = max(len(entry.trials) for entry in self.entries)
        return [entry for entry in self.entries if len(entry.trials) == most]

    def in_time(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those whose final fit would end within the time limit, or else the quickest."""
        allowed = [
            entry for entry in entries if self.clock.allows(self.final_seconds(entry) / _SAFETY_FACTOR)
        ]
        return allowed or [min(entries, key=self.final_seconds)]

    def ranked(self, entries: Sequence[Entry], rows: np.ndarray | None = None) -> list[Entry]:
        """Best first, on these rows or on those that all of them have scored."""
        rows = np.arange(min(len(entry.outcomes) for entry in entries)) if rows is None else rows
        preferred = [entry for entry in self.entries if entry in entries]
        if len(entries) == 1 or not len(rows):
            return preferred
        return sorted(preferred, key=lambda entry: -round(self.merits(entry, rows).mean(), 12))

    def contenders(self, entries: Sequence[Entry], errors: float = CLEARLY) -> list[Entry]:
        """Best first, without those that trail the best by more than so many standard errors."""
        leader, *others = self.ranked(entries)
        return [leader, *(entry for entry in others if not self.trails(entry, leader, errors))]

    def trails(self, entry: Entry, leader: Entry, errors: float) -> bool:
        rows = np.arange(min(len(entry.outcomes), len(leader.outcomes)))
        leads = self.merits(leader, rows) - self.merits(entry, rows)
        return leads.mean() > errors * standard_error(leads) + 1e-12

    def winner(self) -> Entry:
        """The best of those that went furthest, unless its final fit would pass the time limit."""
        standings = self.standings()
        in_time = (
            entry for entry in standings if self.clock.allows(self.final_seconds(entry) / _SAFETY_FACTOR)
        )
        quickest = min(standings, key=self.final_seconds)
        return next(
            in_time,
            quickest if 2 * self.final_seconds(quickest) < self.final_seconds(standings[0]) else standings[0],
        )

    def standings(self) -> list[Entry]:
        lengths = sorted({len(entry.trials) for entry in self.entries}, reverse=True)
        groups = ([entry for entry in self.entries if len(entry.trials) == length] for length in lengths)
        return [entry for group in groups for entry in self.ranked(group)]

    def merits(self, entry: Entry, rows: np.ndarray | None = None) -> np.ndarray:
        rows = np.arange(len(entry.outcomes)) if rows is None else rows
        return row_merits(self.metric, entry.outcomes[rows], self.rows.take(rows))

    def final_seconds(self, entry: Entry) -> float:
        return _SAFETY_FACTOR * entry.fit_seconds * self._growth**entry.recipe.family.time_exponent

    def final_work(self, entry: Entry) -> float:
        """About what one row will cost the final model, which has more rows or pools its folds."""
        is_pooled = entry.trials[0].fit is not None
        return entry.trials[0].work_per_row * (max(2, len(self.folds.splits)) if is_pooled else self._growth)

    @property
    def _growth(self) -> float:
        return len(self.folds.data.labels) / len(self.folds.splits[0].fitted)

    def _reserve(self) -> float:
        return self.final_seconds(self.standings()[0])

    def _run(self, entries: Sequence[Entry], splits: Sequence[int], share: float) -> None:
        paths = [
            [entries[index] for index in path] for path in paths_along_C([entry.recipe for entry in entries])
        ]
        runs = [(path, split) for split in splits for path in paths]
        if not self.entries and self.clock.is_limited:
            # Whatever the time, one fit has to finish; the limit holds from then on.
            self._run_paths(runs[:1], share / len(runs), reserve=None)
            self._run_paths(runs[1:], share, self.final_seconds(runs[0][0][0]))
        else:
            self._run_paths(runs, share, self._reserve() if self.clock.is_limited else None)
        for entry in entries:
            if entry.trials:
                rows = self.rows.take(slice(sum(len(trial.outputs) for trial in entry.trials)))
                entry.scores = joined_scores(entry.recipe.decoder, entry.trials, rows)
                entry.outcomes = row_outcomes(self.metric, entry.scores, rows, self.seed)

    def _run_paths(self, runs: list[tuple[list[Entry], int]], share: float, reserve: float | None) -> None:
        """Small fits run side by side, a thread each. Large ones take turns with all threads."""
        n_rows = len(self.folds.splits[0].fitted)
        ends = np.cumsum([0, *(len(split.held_out) for split in self.folds.splits)])
        with suppress(OutOfTime):
            for side_by_side in (False, True):
                own = [
                    run for run in runs if (n_rows <= run[0][0].recipe.family.small_fit_rows) == side_by_side
                ]
                tasks = [
                    TrialTask(
                        [entry.recipe for entry in path],
                        split,
                        self.rows.parts[ends[split] : ends[split + 1]],
                    )
                    for path, split in own
                ]
                progress = self.clock.stage(share * len(own) / max(1, len(runs)), reserve)
                if tasks:
                    progress(0.0)
                results = self.executor.map(run_trials, self.folds, tasks, progress, side_by_side)
                for (path, _), trials in zip(own, results, strict=True):
                    for entry, trial in zip(path, trials, strict=True):
                        entry.trials.append(trial)
