"""From a strategy to the race that decides it. A single method is a race of one."""

from dataclasses import dataclass, replace

import numpy as np

from manyway.model.report import LeaderboardEntry
from manyway.spec import Auto, TrainSpec
from manyway.training.clock import Clock
from manyway.training.executor import Executor
from manyway.training.fitting.candidates import list_candidates
from manyway.training.fitting.folds import Folds
from manyway.training.report.metrics import Z_95
from manyway.training.search.auto import AutoExplorer
from manyway.training.search.merit import standard_error
from manyway.training.search.race import Entry, Race
from manyway.training.validation.held_out import held_out_rows
from manyway.training.validation.plan import Plan
from manyway.training.validation.splits import sample_of_split

# With more rows to fit than the first number, `auto` explores on a sample of them.
MOST_ROWS_TO_EXPLORE, SAMPLE_FITTED, SAMPLE_HELD_OUT = 16_000, 8_000, 4_000
# Rows × support vectors × (features + 300): up to about a minute on two cores.
MOST_KERNEL_WORK = 2e12


@dataclass(frozen=True)
class SearchResult:
    race: Race
    winner: Entry
    leaderboard: list[LeaderboardEntry] | None
    warnings: list[str]


def run_search(spec: TrainSpec, folds: Folds, plan: Plan, executor: Executor, clock: Clock) -> SearchResult:
    race = scout = Race(
        folds,
        held_out_rows(folds.data, plan.splits, plan.groups),
        spec.metric,
        spec.seed,
        executor,
        clock,
    )
    n_splits, warnings = len(plan.splits), []
    if not isinstance(spec.strategy, Auto):
        candidates = list_candidates(spec.strategy)
        # Splits are handed out together where nobody can drop out between them.
        first = n_splits if len(candidates) == 1 else 1
        runners = race.enter(candidates, first, first / (n_splits + 1 / len(candidates)))
    elif len(plan.splits[0].fitted) <= MOST_ROWS_TO_EXPLORE:
        runners = AutoExplorer(race, lambda entry: True).finalists()
    else:
        scout = _race_on_sample(race, plan)
        finalists = _worth_their_cost(
            scout, AutoExplorer(scout, lambda entry: _is_affordable(scout, entry)).finalists()
        )
        in_time = [entry for entry in finalists if clock.allows(2 * scout.final_seconds(entry))]
        chosen = in_time or [min(scout.entries, key=scout.final_seconds)]
        runners = race.enter([entry.recipe.method for entry in chosen], 1, 1 / (n_splits + 1))
        if not _is_affordable(scout, leader := scout.standings()[0]) and scout.trails(
            finalists[0], leader, 2.0
        ):
            warnings.append(
                "A kernel model did better on a sample, but on all rows it would take long. To train it, "
                f"post this strategy: {leader.recipe.method.model_dump_json(exclude_none=True)}."
            )
    race.finish(runners, 0.8)
    winner = race.winner()
    if clock.cut_short:
        warnings.append("The search stopped early for `time_limit`; the model is the best found by then.")
    return SearchResult(race, winner, _leaderboard(race, scout, winner) if spec.is_search else None, warnings)


def _race_on_sample(race: Race, plan: Plan) -> Race:
    """Among the first split's fitted rows, so that its held-out rows stay untouched."""
    data = race.folds.data
    splits = [
        sample_of_split(plan.splits[0], data.labels, plan.groups, SAMPLE_FITTED, SAMPLE_HELD_OUT, race.seed)
    ]
    folds = Folds(data, race.folds.scale, splits, race.folds.filtered)
    return replace(race, folds=folds, rows=held_out_rows(data, splits, plan.groups), entries=[])


def _is_affordable(scout: Race, entry: Entry) -> bool:
    problem, n_rows = scout.folds.get(0, entry.recipe.family.view).problem, len(scout.folds.data.labels)
    n_sampled = len(problem.labels)
    n_support = entry.trials[0].rows_held * n_rows / n_sampled
    return n_rows * n_support * (problem.features.size / n_sampled + 300) <= MOST_KERNEL_WORK


def _worth_their_cost(scout: Race, finalists: list[Entry]) -> list[Entry]:
    """Of fits whose time grows faster than the rows, only the best is made, and only if it leads."""
    cheap = [entry for entry in finalists if entry.recipe.family.time_exponent == 1]
    return cheap[:2] if finalists[0] in cheap else [*cheap[:1], finalists[0]]


def _leaderboard(race: Race, scout: Race, winner: Entry) -> list[LeaderboardEntry]:
    standings = [(race, entry) for entry in sorted(race.standings(), key=lambda entry: entry is not winner)]
    if scout is not race:
        raced = [entry.recipe.method for entry in race.entries]
        standings += [(scout, entry) for entry in scout.standings() if entry.recipe.method not in raced]
    return [_describe(own_race, entry, entry is winner) for own_race, entry in standings]


def _describe(race: Race, entry: Entry, chosen: bool) -> LeaderboardEntry:
    is_loss = race.metric == "log_loss"
    merits = -race.merits(entry) if is_loss else race.merits(entry)
    # Rows that are all right have no spread, yet prove only so much.
    radius = Z_95 * max(standard_error(merits), 1 / len(merits))
    low, score, high = np.clip(
        merits.mean() + np.array([-radius, 0, radius]), 0, None if is_loss else 1
    ).tolist()
    return LeaderboardEntry(
        strategy=entry.recipe.method,
        score=score,
        interval=(low, high),
        rows=len(merits),
        fit_seconds=entry.fit_seconds,
        predict_seconds_per_row=sum(trial.predict_seconds for trial in entry.trials) / len(merits),
        chosen=chosen,
    )
