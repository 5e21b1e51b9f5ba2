"""What a report shows of a search's candidates."""

import numpy as np

from manyway.model.report import LeaderboardEntry
from manyway.spec import Metric
from manyway.training.report.metrics import Z_95
from manyway.training.search.choice import Choice, blended_scores, strategy_of
from manyway.training.search.merit import row_merits, row_outcomes, standard_error
from manyway.training.search.race import Race


def leaderboard(race: Race, scout: Race, choice: Choice, metric: Metric) -> list[LeaderboardEntry]:
    """The model first, then those that went furthest, best first. `scout` may have raced on a sample."""
    others = [(race, entry) for entry in race.entries if [entry] != list(choice)]
    if scout is not race:
        raced = [entry.recipe.method for entry in race.entries]
        others += [(scout, entry) for entry in scout.entries if entry.recipe.method not in raced]
    sign = 1 if metric == "log_loss" else -1
    described = [
        (own is not race, _describe(own, {entry: 1.0}, metric, chosen=False)) for own, entry in others
    ]
    described.sort(key=lambda pair: (pair[0], -pair[1].rows, sign * round(pair[1].score, 12)))
    return [_describe(race, choice, metric, chosen=True), *(entry for _, entry in described)]


def _describe(race: Race, choice: Choice, metric: Metric, chosen: bool) -> LeaderboardEntry:
    is_loss, span = metric == "log_loss", slice(min(len(entry.scores) for entry in choice))
    rows = race.rows.take(span)
    merits = row_merits(metric, row_outcomes(metric, blended_scores(choice, span), rows, race.seed), rows)
    merits = -merits if is_loss else merits
    # Rows that are all right have no spread, yet prove only so much.
    radius = Z_95 * max(standard_error(merits), 1 / len(merits))
    low, score, high = np.clip(
        merits.mean() + np.array([-radius, 0, radius]), 0, None if is_loss else 1
    ).tolist()
    return LeaderboardEntry(
        strategy=strategy_of(choice, is_blend=len(choice) > 1),
        score=score,
        interval=(low, high),
        rows=len(merits),
        fit_seconds=sum(entry.fit_seconds for entry in choice),
        predict_seconds_per_row=sum(entry.predict_seconds / len(entry.scores) for entry in choice),
        chosen=chosen,
    )
