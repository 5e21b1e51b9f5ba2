"""From a strategy to the race that decides it. A single method is a race of one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from manyway.model.report import LeaderboardEntry
from manyway.spec import Auto, Blend, TrainSpec
from manyway.training.clock import Clock
from manyway.training.executor import Executor
from manyway.training.fitting.candidates import list_candidates
from manyway.training.fitting.folds import Folds
from manyway.training.search.auto import AutoSearch, steering_metric
from manyway.training.search.choice import Choice, Chooser, best_of, weighed
from manyway.training.search.leaderboard import leaderboard
from manyway.training.search.race import Entry, Race
from manyway.training.validation.held_out import held_out_rows
from manyway.training.validation.plan import Plan


@dataclass(frozen=True)
class SearchResult:
    race: Race
    choice: Choice
    is_blend: bool
    chooser: Chooser | None  # None if the held-out rows had no say
    leaderboard: list[LeaderboardEntry] | None
    warnings: list[str]


def run_search(spec: TrainSpec, folds: Folds, plan: Plan, executor: Executor, clock: Clock) -> SearchResult:
    strategy, rows = spec.strategy, held_out_rows(folds.data, plan.splits, plan.groups)
    metric = steering_metric(spec.metric) if isinstance(strategy, Auto) else spec.metric
    race = scout = Race(folds, rows, metric, spec.seed, executor, clock)
    if isinstance(strategy, Blend):
        return _given_blend(strategy, race)
    warnings: list[str] = []
    if isinstance(strategy, Auto):
        search = AutoSearch(race, plan, spec.metric)
        scout, finalists, warnings = search.run()
        chooser: Chooser | None = search.choose
        finalists = race.in_time(finalists)
        choice = search.choose(finalists, np.arange(len(finalists[0].scores)))
    else:
        candidates, n_splits = list_candidates(strategy), len(plan.splits)
        # Splits are handed out together where nobody can drop out between them.
        first = n_splits if len(candidates) == 1 else 1
        race.enter(candidates, first, first / (n_splits + 1 / len(candidates)))
        race.finish(race.entries, 0.8)
        choice, chooser = {race.winner(): 1.0}, best_of(race) if len(race.entries) > 1 else None
    if len(choice) == 1:
        choice = dict.fromkeys(choice, 1.0)
    if clock.cut_short:
        warnings.append("The search stopped early for `time_limit`; the model is the best found by then.")
    board = leaderboard(race, scout, choice, spec.metric) if spec.is_search else None
    return SearchResult(race, choice, len(choice) > 1, chooser, board, warnings)


def _given_blend(blend: Blend, race: Race) -> SearchResult:
    race.enter(blend.members, len(race.folds.splits), 0.8)
    if blend.weights is not None:
        return SearchResult(race, dict(zip(race.entries, blend.weights, strict=True)), True, None, None, [])

    def choose(entries: Sequence[Entry], rows: np.ndarray) -> Choice:
        return weighed(race, entries, rows)

    return SearchResult(race, choose(race.entries, np.arange(len(race.rows.labels))), True, choose, None, [])
