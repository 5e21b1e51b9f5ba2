"""What the held-out rows say about the chosen model: its decoders, calibration and honest assessment."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from manyway.model.calibrator import Calibrator
from manyway.model.report import LeaderboardEntry
from manyway.training.fitting.recipes import Recipe
from manyway.training.report.evaluate import Assessment, assess_held_out_rows
from manyway.training.search.choice import Chooser, blended_scores
from manyway.training.search.race import Race
from manyway.training.search.run import SearchResult
from manyway.training.validation.calibration import calibrate
from manyway.training.validation.held_out import N_PARTS, HeldOut, Trial, finished_decoder
from manyway.training.validation.plan import Plan


class Member(NamedTuple):
    recipe: Recipe
    weight: float
    trials: list[Trial]


@dataclass(frozen=True)
class Selection:
    """Without validation there are only the members' recipes."""

    members: list[Member]  # one, unless it is a blend
    is_blend: bool
    rows: HeldOut | None = None
    calibrator: Calibrator | None = None
    assessment: Assessment | None = None
    leaderboard: list[LeaderboardEntry] | None = None
    warnings: list[str] = field(default_factory=list)


def select(result: SearchResult, plan: Plan) -> Selection:
    race, choice = result.race, result.choice
    first = next(iter(choice))
    span = slice(len(first.scores))
    rows, scores = race.rows.take(span), blended_scores(choice, span)
    stored = reported = calibrate(scores, rows, race.seed)
    if result.chooser:
        scores = _cross_selected(race, result.chooser, len(scores))
        reported = calibrate(scores, rows, race.seed)
    members = [
        Member(
            replace(entry.recipe, decoder=finished_decoder(entry.recipe.decoder, entry.trials, rows)),
            weight,
            entry.trials,
        )
        for entry, weight in choice.items()
    ]
    seconds = sum(entry.predict_seconds for entry in choice)
    plan = replace(plan, splits=plan.splits[: len(first.trials)])
    return Selection(
        members,
        result.is_blend,
        rows,
        stored.calibrator if stored else None,
        assess_held_out_rows(race.folds.data.classes, plan, rows, scores, reported, seconds),
        result.leaderboard,
        result.warnings,
    )


def _cross_selected(race: Race, choose: Chooser, n_rows: int) -> np.ndarray:
    """The scores that the report judges, (n_rows, n_classes).

    The model's own are too good, since it was chosen partly for its luck on those very rows. So each part
    of a split's rows is answered by what the other parts would choose among all that was tried on that split.
    """
    parts, start = race.rows.parts[:n_rows], 0
    scores = np.empty((n_rows, len(race.folds.data.classes)))
    for length in sorted({min(len(entry.scores), n_rows) for entry in race.entries}):
        tried = [entry for entry in race.entries if len(entry.scores) >= length]
        for part in range(N_PARTS):
            own = start + np.flatnonzero(parts[start:length] == part)
            if len(own):
                scores[own] = blended_scores(choose(tried, np.flatnonzero(parts[:length] != part)), own)
        start = length
    return scores
