"""`auto`: every family of learners explores its settings, and those that earn their place are blended."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from manyway.model.learners.family import Prospect
from manyway.model.learners.registry import FAMILIES
from manyway.spec import Method, Metric
from manyway.training.fitting.folds import Folds
from manyway.training.search.choice import Choice, blended_scores, weighed
from manyway.training.search.explorer import RaceExplorer
from manyway.training.search.merit import Merit, row_merits, standard_error
from manyway.training.search.race import Entry, Race
from manyway.training.validation.held_out import held_out_rows
from manyway.training.validation.plan import Plan
from manyway.training.validation.splits import sample_of_split

# Exploring fits so many rows, or a sample of so many if there are far more; more classes need more.
SAMPLE_ROWS, SAMPLE_ROWS_PER_CLASS, MOST_SAMPLE_ROWS = 2500, 100, 8000
ENOUGH_TO_STEER = 1000  # held-out rows, which measure an accuracy to about a point and a half
# Expected seconds on one core: for each family's exploring; and for all the fits of a member whose time grows
# faster than the rows.
EXPLORING_SECONDS, MOST_MEMBER_SECONDS = 1.0, 120.0
# The share of the blend's loss that a member must take off: in any case; for fits that take as long as the
# best member's; and for each million multiplications, or twentieth of a millisecond, that it adds to a row.
PRICE, PRICE_OF_TIME, PRICE_OF_WORK = 0.0005, 0.003, 0.002
# Added to the loss, so that a member must do more than polish a table that is nearly all right.
LEAST_LOSS = 0.2


def steering_metric(metric: Metric) -> Merit:
    """Log loss tells two models apart on far fewer rows than accuracy does, and mostly agrees with it."""
    return "scaled_log_loss" if metric == "accuracy" else metric


@dataclass
class AutoSearch:
    race: Race
    plan: Plan
    metric: Metric

    def run(self) -> tuple[Race, list[Entry], list[str]]:
        """Gives the race that explored, the members that went through all splits, and warnings."""
        race = self.race
        scout = self._race_on_sample() or race
        explorer = RaceExplorer(scout, _steering_splits(scout), EXPLORING_SECONDS)
        for family in FAMILIES:
            family.explore(explorer)
        for family in FAMILIES:
            family.refine(explorer)
        promising = self._worth_fitting(scout, scout.furthest())
        members = self._worth_fitting(race, self._finalised(scout, promising))
        race.finish_together(list(members), 0.8)
        finalists = [entry for entry in race.furthest() if entry in members]
        return scout, finalists, self._warnings_of_cost(scout, promising)

    def choose(self, entries: Sequence[Entry], rows: np.ndarray) -> Choice:
        """A `Chooser`."""
        return self._choose(self.race, entries, rows, np.zeros(len(entries)))

    def _choose(
        self, race: Race, entries: Sequence[Entry], rows: np.ndarray, time_prices: np.ndarray
    ) -> Choice:
        """The blend, unless one entry is better by the metric; by accuracy, it must be clearly better."""
        shares = (
            PRICE + time_prices + PRICE_OF_WORK * np.array([race.final_work(each) for each in entries]) / 1e6
        )
        # Any weight gains half a unit of summed loss by chance.
        floor = 0.5 / max(1, len(rows))
        blend = weighed(race, entries, rows, lambda loss: floor + (loss + LEAST_LOSS) * shares)
        blend = {entry: weight for entry, weight in blend.items() if weight}
        if self.metric == "log_loss" or not len(rows):
            return blend
        judged = race.rows.take(rows)
        of_blend = row_merits(self.metric, blended_scores(blend, rows).argmax(axis=1), judged)
        leads = [
            row_merits(self.metric, each.scores[rows].argmax(axis=1), judged) - of_blend for each in entries
        ]
        margins = [own.mean() - (self.metric == "accuracy") * 2.5 * standard_error(own) for own in leads]
        return weighed(race, [entries[int(np.argmax(margins))]], rows) if max(margins) > 1e-12 else blend

    def _worth_fitting(self, race: Race, tried: Sequence[Entry]) -> Choice:
        """The members of the blend so far. Each must also pay for the time that its further fits take."""
        entries = [entry for entry in tried if not self._is_too_slow(race, entry)]
        entries = entries or [min(tried, key=lambda entry: self._seconds(race, entry))]
        seconds = np.array([self._seconds(race, entry) for entry in entries])
        best = entries.index(race.ranked(entries)[0])
        time_prices = PRICE_OF_TIME * seconds / (0.5 + seconds[best])
        time_prices[best] = 0
        return self._choose(race, entries, np.arange(len(entries[0].scores)), time_prices)

    def _is_too_slow(self, race: Race, entry: Entry) -> bool:
        return entry.recipe.family.time_exponent > 1 and self._seconds(race, entry) > MOST_MEMBER_SECONDS

    def _seconds(self, race: Race, entry: Entry) -> float:
        """Expected, for its fits on all splits and on all rows."""
        family, method = entry.recipe.family, entry.recipe.method
        problem, n_rows = race.folds.get(0, family.view).problem, len(self.plan.splits[0].fitted)
        seconds = family.expected_seconds(method, problem, n_rows, entry.trials[0].work_per_row)
        return seconds * (len(self.plan.splits) + 1)

    def _finalised(self, scout: Race, members: Choice) -> list[Entry]:
        """Their entries in the real race, with their final settings. The best goes first."""
        ranked, race = scout.ranked(list(members)), self.race
        in_time = [entry for entry in ranked if race.clock.allows(2 * scout.final_seconds(entry))]
        explorer = RaceExplorer(race, _steering_splits(race), EXPLORING_SECONDS / 2)
        growth = len(race.folds.splits[0].fitted) / len(scout.folds.splits[0].fitted)
        methods: list[Method] = []
        for entry in in_time or [min(scout.entries, key=scout.final_seconds)]:
            prospect = Prospect(
                not methods, growth, self._seconds(scout, entry) / (len(self.plan.splits) + 1)
            )
            methods += entry.recipe.family.finalise(explorer, entry.recipe.method, prospect)
        entries = [entry for entry in race.furthest() if entry in map(explorer.entry, methods)]
        return entries or race.furthest()

    def _warnings_of_cost(self, scout: Race, members: Choice) -> list[str]:
        leader = scout.standings()[0]
        if not (
            self._is_too_slow(scout, leader) and scout.trails(scout.ranked(list(members))[0], leader, 2.0)
        ):
            return []
        return [
            "Another model did better on a sample, but on all rows it would take long. To train it, "
            f"post this strategy: {leader.recipe.method.model_dump_json(exclude_none=True)}."
        ]

    def _race_on_sample(self) -> Race | None:
        """Among the first split's fitted rows, so that its held-out rows stay untouched."""
        race, plan, data = self.race, self.plan, self.race.folds.data
        n_rows = int(np.clip(SAMPLE_ROWS_PER_CLASS * len(data.classes), SAMPLE_ROWS, MOST_SAMPLE_ROWS))
        if len(plan.splits[0].fitted) < 2 * n_rows:
            return None
        splits = [sample_of_split(plan.splits[0], data.labels, plan.groups, n_rows, n_rows, race.seed)]
        folds = Folds(data, race.folds.scale, splits, race.folds.filtered)
        return replace(race, folds=folds, rows=held_out_rows(data, splits, plan.groups), entries=[])


def _steering_splits(race: Race) -> int:
    held_out = np.cumsum([len(split.held_out) for split in race.folds.splits])
    return min(int(np.searchsorted(held_out, ENOUGH_TO_STEER)) + 1, len(held_out))
