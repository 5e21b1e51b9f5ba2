"""Candidates go through the same splits, one split at a time, and those clearly behind drop out."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from manyway.spec import Method, Metric
from manyway.training.clock import Clock, OutOfTime
from manyway.training.executor import Executor
from manyway.training.fitting.folds import Folds
from manyway.training.fitting.recipes import Recipe, make_recipe, paths_along_C
from manyway.training.fitting.tasks import TrialTask, run_trials
from manyway.training.search.merit import row_merits, row_outcomes, standard_error
from manyway.training.validation.held_out import HeldOut, Trial, joined_scores

# Standard errors, of the difference on the same rows, by which a candidate must trail to drop out.
CLEARLY = 2.5
# Estimates of the final fit's time are rough, and the report needs some time too.
_SAFETY_FACTOR = 1.5


@dataclass(eq=False)
class Entry:
    recipe: Recipe
    trials: list[Trial] = field(default_factory=list)  # on the first so many splits
    outcomes: np.ndarray = field(default_factory=lambda: np.empty(0))  # of their held-out rows

    @property
    def fit_seconds(self) -> float:
        return sum(trial.fit_seconds for trial in self.trials) / len(self.trials)


@dataclass
class Race:
    folds: Folds
    rows: HeldOut
    metric: Metric
    seed: int
    executor: Executor
    clock: Clock
    entries: list[Entry] = field(default_factory=list)  # in order of preference, which settles ties

    def enter(self, methods: Iterable[Method], n_splits: int, share: float) -> list[Entry]:
        """Try new candidates on the first splits. Returns those that had the time."""
        n_classes = len(self.folds.data.classes)
        new = [Entry(make_recipe(method, n_classes, self.seed, self.folds.all_rows)) for method in methods]
        self._run(new, range(n_splits), share)
        # Only the first candidates may stay with fewer splits than asked, so that there is a result.
        new = [entry for entry in new if len(entry.trials) >= (n_splits if self.entries else 1)]
        self.entries += new
        return new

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

    def ranked(self, entries: Sequence[Entry], left_out: np.ndarray | None = None) -> list[Entry]:
        """Best first, on the rows that all of them have scored, apart from those `left_out`."""
        rows = np.arange(min(len(entry.outcomes) for entry in entries))
        rows = rows if left_out is None else rows[~left_out[rows]]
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

    def scores(self, entry: Entry) -> tuple[np.ndarray, HeldOut]:
        """The class scores of the rows that it has been tried on, and those rows."""
        rows = self.rows.take(slice(sum(len(trial.outputs) for trial in entry.trials)))
        return joined_scores(entry.recipe.decoder, entry.trials, rows), rows

    def final_seconds(self, entry: Entry) -> float:
        growth = len(self.folds.data.labels) / len(self.folds.splits[0].fitted)
        return _SAFETY_FACTOR * entry.fit_seconds * growth**entry.recipe.family.time_exponent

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
                entry.outcomes = row_outcomes(self.metric, *self.scores(entry), self.seed)

    def _run_paths(self, runs: list[tuple[list[Entry], int]], share: float, reserve: float | None) -> None:
        tasks = [TrialTask([entry.recipe for entry in path], split) for path, split in runs]
        progress = self.clock.stage(share, reserve)
        with suppress(OutOfTime):
            progress(0.0)
            for (path, _), trials in zip(
                runs, self.executor.map(run_trials, self.folds, tasks, progress), strict=True
            ):
                for entry, trial in zip(path, trials, strict=True):
                    entry.trials.append(trial)
