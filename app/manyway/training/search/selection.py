"""What the held-out rows say about the winner: its decoder, its calibration and an honest assessment."""

from dataclasses import dataclass, field, replace

import numpy as np

from manyway.model.calibrator import Calibrator, to_probabilities
from manyway.model.report import LeaderboardEntry
from manyway.training.fitting.recipes import Recipe
from manyway.training.report.evaluate import Assessment, assess_held_out_rows
from manyway.training.search.race import Entry, Race
from manyway.training.search.run import SearchResult
from manyway.training.validation.calibration import calibrate
from manyway.training.validation.held_out import N_PARTS, HeldOut, Trial, finished_decoder
from manyway.training.validation.plan import Plan


@dataclass(frozen=True)
class Selection:
    """Without validation there is only the recipe."""

    recipe: Recipe
    trials: list[Trial] = field(default_factory=list)
    rows: HeldOut | None = None
    calibrator: Calibrator | None = None
    assessment: Assessment | None = None
    leaderboard: list[LeaderboardEntry] | None = None
    warnings: list[str] = field(default_factory=list)


def select(result: SearchResult, plan: Plan) -> Selection:
    race, winner = result.race, result.winner
    scores, rows = race.scores(winner)
    calibration = calibrate(scores, rows, race.seed)
    for entry, own in _cross_select(race, winner).items():
        if entry is not winner:
            own_scores, own_rows = race.scores(entry)
            scores[own] = own_scores[own]
            if calibration and (fitted := calibrate(own_scores, own_rows, race.seed)):
                calibration.probabilities[own] = fitted.probabilities[own]
                calibration.cutoffs[:, own] = fitted.cutoffs[:, own]
            elif calibration:
                calibration.probabilities[own] = to_probabilities(own_scores[own], None)
    seconds = sum(trial.predict_seconds for trial in winner.trials)
    plan = replace(plan, splits=plan.splits[: len(winner.trials)])
    return Selection(
        replace(winner.recipe, decoder=finished_decoder(winner.recipe.decoder, winner.trials, rows)),
        winner.trials,
        rows,
        calibration.calibrator if calibration else None,
        assess_held_out_rows(race.folds.data.classes, plan, rows, scores, calibration, seconds),
        result.leaderboard,
        result.warnings,
    )


def _cross_select(race: Race, winner: Entry) -> dict[Entry, np.ndarray]:
    """Who answers for which held-out rows in the report.

    The winner's own score is too high, since it won partly by luck on those very rows. So each part of a
    split's rows is answered by the candidate that the other parts would choose among all tried on that split.
    """
    parts = race.rows.parts[: len(winner.outcomes)]
    answering, start = np.empty(len(parts), np.intp), 0
    for length in sorted({min(len(entry.outcomes), len(parts)) for entry in race.entries}):
        tried = [entry for entry in race.entries if len(entry.outcomes) >= length]
        for part in range(N_PARTS):
            chosen = race.ranked(tried, left_out=race.rows.parts == part)[0]
            answering[start:length][parts[start:length] == part] = race.entries.index(chosen)
        start = length
    return {race.entries[index]: np.flatnonzero(answering == index) for index in np.unique(answering)}
