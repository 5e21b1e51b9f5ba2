"""Choosing a filter's design on rows that the game does not see.

Left to run, the game fits its own rows ever better and new rows worse. So each further step must lower
ρ·(target loss) − (the best adversary's loss) on other rows, by more than its standard error.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.special import log_softmax

from manyway.engine.linear.softmax.fit import fit_softmax
from manyway.engine.native.threads import single_threaded_blas
from manyway.engine.privacy.fit import Design, Fitter, play
from manyway.engine.privacy.game import Position
from manyway.engine.privacy.neighbours import neighbour_probabilities
from manyway.engine.problem import Control, Problem

MOST_ROUNDS, PATIENCE = 128, 16
MOST_JUDGING_ROWS, MOST_KNOWN_ROWS = 3_000, 30_000
_COSTS = (1e-3, 1e-2, 1e-1, 1.0, 10.0)
_CELLS_PER_CLASS = (8, 4, 2, 1)
# In nats a row: an adversary that gains less on the class shares has found nothing worth a harder game.
_LEAK = 0.03
# A smaller fall in the losses does not pay for the rounds that every fold must then play.
_WORTHWHILE = 0.005
# Cells change no answer and only blur probabilities, so the loss that they add counts for this little.
_BLUR_COUNTS = 0.1

Labelled = tuple[Problem, Problem]  # the same rows with the target and with the private label


@dataclass(frozen=True)
class _Tried:
    design: Design
    position: Position
    target_losses: np.ndarray  # by judging row
    adversary_losses: np.ndarray

    def beats(self, other: "_Tried") -> bool:
        gains = self.design.rho * (other.target_losses - self.target_losses)
        gains += self.adversary_losses - other.adversary_losses
        return gains.mean() > _WORTHWHILE * (1 + self.design.rho) + gains.std() / np.sqrt(len(gains))


class _Judge:
    def __init__(self, fitted: Labelled, unseen: Labelled, seed: int, go_on: Callable[[], bool]) -> None:
        self._fitter, self._go_on = Fitter(*fitted, seed), go_on
        self._known = [side.sample(MOST_KNOWN_ROWS) for side in fitted]
        self._unseen = [side.sample(MOST_JUDGING_ROWS) for side in unseen]

    def start(self, design: Design) -> _Tried:
        return self.judge(design, self._fitter.start(design))

    def judge(self, design: Design, position: Position) -> _Tried:
        apply = self._fitter.filter_at(position, design.cells_per_class).apply
        known, unseen = apply(self._known[0].features), apply(self._unseen[0].features)
        target, private = (replace(side, features=known) for side in self._known)
        guesses = [
            _log_probabilities(private, unseen),
            *map(np.log, neighbour_probabilities(private, unseen)),
        ]
        rows, (goal, secret) = np.arange(len(unseen)), self._unseen
        target_losses = (
            -_log_probabilities(target, unseen)[rows, goal.labels] * goal.weights / goal.weights.mean()
        )
        return _Tried(
            design,
            position,
            target_losses,
            min((-each[rows, secret.labels] for each in guesses), key=np.mean),
        )

    def leaks(self, tried: _Tried) -> bool:
        counts = np.bincount(self._known[1].labels, minlength=self._known[1].n_classes) + 0.5
        gains = -np.log(counts / counts.sum())[self._unseen[1].labels] - tried.adversary_losses
        return gains.mean() > _LEAK + gains.std() / np.sqrt(len(gains)) and self._go_on()

    def played(self, best: _Tried, nonlinear: bool) -> _Tried:
        """Judged after 1, 2, 4, … rounds."""
        start, best_round = best, 0
        for number, position in enumerate(
            islice(play(start.position, start.design, nonlinear), MOST_ROUNDS), 1
        ):
            if number.bit_count() == 1:
                rounds: dict = {"nonlinear_rounds" if nonlinear else "linear_rounds": number}
                tried = self.judge(replace(start.design, **rounds), position)
                best, best_round = (tried, number) if tried.beats(best) else (best, best_round)
            if number >= max(PATIENCE, 4 * best_round) or not self._go_on():
                break
        return best


def choose_design(
    wanted: Design, may_be_network: bool, fitted: Labelled, unseen: Labelled, go_on: Callable[[], bool]
) -> Design:
    """`go_on` is asked after every round; once it says no, the best so far is taken."""
    with single_threaded_blas():
        judge = _Judge(fitted, unseen, wanted.seed, go_on)
        best = judge.start(replace(wanted, network=False, C=_COSTS[0]))
        for C in _COSTS[1:] if wanted.init == "erasure" else ():
            best = _better(best, judge.start(replace(best.design, C=C)))
        wanted = replace(wanted, C=best.design.C)
        best = latest = judge.played(judge.start(wanted), nonlinear=False)
        if judge.leaks(best):
            if may_be_network and not wanted.network:
                latest = judge.played(judge.start(replace(wanted, network=True)), nonlinear=False)
            latest = judge.played(latest, nonlinear=True)
            best = _better(best, latest)
        if latest.design.network and judge.leaks(latest):
            for count in _CELLS_PER_CLASS:
                tried = judge.judge(replace(latest.design, cells_per_class=count), latest.position)
                blur = _BLUR_COUNTS * (tried.target_losses - latest.target_losses)
                best = _better(best, replace(tried, target_losses=latest.target_losses + blur))
        return best.design


def _better(held: _Tried, challenger: _Tried) -> _Tried:
    return challenger if challenger.beats(held) else held


def _log_probabilities(known: Problem, rows: np.ndarray) -> np.ndarray:
    margins = fit_softmax(known, 1.0, True, Control(tol=1e-4)).machines.margins(rows)
    return np.maximum(log_softmax(margins, axis=1), -10.0)  # so that no one row decides
