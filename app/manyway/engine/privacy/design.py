"""Choosing a filter's design on validation rows.

Left to run, the minimax optimisation overfits its training rows. So each further step must lower
ρ·(target loss) − (the best adversary's loss) on validation rows, by more than its standard error.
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

# All of these constants are empirical.
MOST_ROUNDS, PATIENCE = 128, 16
MOST_VALIDATION_ROWS, MOST_KNOWN_ROWS = 3_000, 30_000
_C_GRID = (1e-3, 1e-2, 1e-1, 1.0, 10.0)
_CELLS_PER_CLASS = (8, 4, 2, 1)
# In nats a row: an adversary that gains less over the class prior does not call for a stronger filter.
_MIN_LEAK = 0.03
# A smaller fall in the losses does not pay for the rounds that every fold must then play.
_MIN_GAIN = 0.005
# Cells change no prediction and only coarsen probabilities, so the loss that they add is discounted.
_QUANTISATION_WEIGHT = 0.1

Labelled = tuple[Problem, Problem]  # the same rows with the target and with the private label


@dataclass(frozen=True)
class _Candidate:
    design: Design
    position: Position
    target_losses: np.ndarray  # (n_validation_rows,), as are the adversary's
    adversary_losses: np.ndarray

    def beats(self, other: "_Candidate") -> bool:
        gains = self.design.rho * (other.target_losses - self.target_losses)
        gains += self.adversary_losses - other.adversary_losses
        return gains.mean() > _MIN_GAIN * (1 + self.design.rho) + gains.std() / np.sqrt(len(gains))


class _Validator:
    def __init__(self, fitted: Labelled, unseen: Labelled, seed: int, go_on: Callable[[], bool]) -> None:
        self._fitter, self._go_on = Fitter(*fitted, seed), go_on
        self._known = [side.sample(MOST_KNOWN_ROWS) for side in fitted]
        self._unseen = [side.sample(MOST_VALIDATION_ROWS) for side in unseen]

    def start(self, design: Design) -> _Candidate:
        return self.evaluate(design, self._fitter.start(design))

    def evaluate(self, design: Design, position: Position) -> _Candidate:
        apply = self._fitter.filter_at(position, design.cells_per_class).apply
        known, unseen = apply(self._known[0].features), apply(self._unseen[0].features)
        target, private = (replace(side, features=known) for side in self._known)
        guesses = [
            _log_probabilities(private, unseen),
            *map(np.log, neighbour_probabilities(private, unseen)),
        ]
        rows, (held_target, held_private) = np.arange(len(unseen)), self._unseen
        target_losses = (
            -_log_probabilities(target, unseen)[rows, held_target.labels]
            * held_target.weights
            / held_target.weights.mean()
        )
        return _Candidate(
            design,
            position,
            target_losses,
            min((-each[rows, held_private.labels] for each in guesses), key=np.mean),
        )

    def leaks(self, candidate: _Candidate) -> bool:
        counts = np.bincount(self._known[1].labels, minlength=self._known[1].n_classes) + 0.5
        gains = -np.log(counts / counts.sum())[self._unseen[1].labels] - candidate.adversary_losses
        return gains.mean() > _MIN_LEAK + gains.std() / np.sqrt(len(gains)) and self._go_on()

    def best_round_from(self, best: _Candidate, nonlinear: bool) -> _Candidate:
        """Early stopping, validated after 1, 2, 4, … rounds."""
        start, best_round = best, 0
        for number, position in enumerate(
            islice(play(start.position, start.design, nonlinear), MOST_ROUNDS), 1
        ):
            if number.bit_count() == 1:
                rounds: dict = {"nonlinear_rounds" if nonlinear else "linear_rounds": number}
                candidate = self.evaluate(replace(start.design, **rounds), position)
                best, best_round = (candidate, number) if candidate.beats(best) else (best, best_round)
            if number >= max(PATIENCE, 4 * best_round) or not self._go_on():
                break
        return best


def choose_design(
    wanted: Design, may_be_network: bool, fitted: Labelled, unseen: Labelled, go_on: Callable[[], bool]
) -> Design:
    """`go_on` is asked after every round; once it says no, the best so far is taken."""
    with single_threaded_blas():
        validator = _Validator(fitted, unseen, wanted.seed, go_on)
        best = validator.start(replace(wanted, network=False, C=_C_GRID[0]))
        for C in _C_GRID[1:] if wanted.init == "erasure" else ():
            best = _better(best, validator.start(replace(best.design, C=C)))
        wanted = replace(wanted, C=best.design.C)
        best = latest = validator.best_round_from(validator.start(wanted), nonlinear=False)
        if validator.leaks(best):
            if may_be_network and not wanted.network:
                latest = validator.best_round_from(
                    validator.start(replace(wanted, network=True)), nonlinear=False
                )
            latest = validator.best_round_from(latest, nonlinear=True)
            best = _better(best, latest)
        if latest.design.network and validator.leaks(latest):
            for count in _CELLS_PER_CLASS:
                candidate = validator.evaluate(replace(latest.design, cells_per_class=count), latest.position)
                added = _QUANTISATION_WEIGHT * (candidate.target_losses - latest.target_losses)
                best = _better(best, replace(candidate, target_losses=latest.target_losses + added))
        return best.design


def _better(held: _Candidate, challenger: _Candidate) -> _Candidate:
    return challenger if challenger.beats(held) else held


def _log_probabilities(known: Problem, rows: np.ndarray) -> np.ndarray:
    margins = fit_softmax(known, 1.0, True, Control(tol=1e-4)).machines.margins(rows)
    return np.maximum(log_softmax(margins, axis=1), -10.0)  # so that no one row decides
