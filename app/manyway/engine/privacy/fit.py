"""Fitting a filter of a given design."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from manyway.engine.linear.machines import LinearMachines
from manyway.engine.linear.softmax.fit import fit_softmax
from manyway.engine.native.threads import single_threaded_blas
from manyway.engine.privacy.filter import Cells, Filter, chained, predictions_and_gaps
from manyway.engine.privacy.game import Game, Position
from manyway.engine.privacy.inputs import input_layer
from manyway.engine.privacy.maps import pack, unpack
from manyway.engine.privacy.optimisers import OPTIMISERS
from manyway.engine.privacy.starts import linear_start, network_start
from manyway.engine.problem import Control, Problem

# Empirical limits on time: rows for the start and the cells, and rows for the minimax rounds.
MOST_ROWS, MOST_GAME_ROWS = 50_000, 6_000
_N_FOURIER_FEATURES = 96  # of the nonlinear adversary; empirical


@dataclass(frozen=True)
class Design:
    """All that is chosen rather than fitted, so that every fold fits the same kind of filter."""

    network: bool
    dimensions: int
    rho: float
    optimizer: str
    init: str
    seed: int
    C: float = 1.0  # of the classifier in the erasure start
    linear_rounds: int = 0  # against the linear adversary
    nonlinear_rounds: int = 0  # then against the nonlinear one
    cells_per_class: int = 0


class Fitter:
    """The rows that filters are fitted on. `target` and `private` label the same rows."""

    def __init__(self, target: Problem, private: Problem, seed: int) -> None:
        self._raw, private = target.sample(MOST_ROWS), private.sample(MOST_ROWS)
        self._first = input_layer(self._raw, private, np.random.default_rng(seed))
        rows = self._first.margins(self._raw.features)
        self._sides = replace(self._raw, features=rows), replace(private, features=rows)

    def start(self, design: Design) -> Position:
        random, samples = (
            np.random.default_rng(design.seed),
            [side.sample(MOST_GAME_ROWS) for side in self._sides],
        )
        dimensions = min(design.dimensions, samples[0].features.shape[1])
        settings = dimensions, design.C, random
        if design.network:
            layers = network_start(design.init, samples[0], self._sides[1], *settings)
        else:
            layers = [
                LinearMachines(
                    linear_start(design.init, self._sides[0], self._sides[1], *settings), np.zeros(dimensions)
                )
            ]
        widths = (len(layers[0].weights), *(len(layer.intercepts) for layer in layers))
        return Position(Game(samples[0], samples[1], widths, design.rho), pack(layers))

    def filter_at(self, position: Position, cells_per_class: int = 0) -> Filter:
        layers = unpack(position.parameters, position.game.widths)
        layers = (
            [*layers, position.whitening] if len(layers) > 1 else [chained(layers[0], position.whitening)]
        )
        smooth = Filter((chained(self._first, layers[0]), *layers[1:]))
        if not cells_per_class:
            return smooth
        outputs = replace(self._raw, features=smooth.apply(self._raw.features))
        return replace(smooth, cells=_cells(outputs, cells_per_class))


def play(position: Position, design: Design, nonlinear: bool) -> Iterator[Position]:
    fourier_features = None
    if nonlinear:
        random, width = np.random.default_rng(design.seed), position.game.widths[-1]
        frequencies = (
            random.normal(size=(width, _N_FOURIER_FEATURES))
            * np.geomspace(1, 8, _N_FOURIER_FEATURES)
            / np.sqrt(width)
        )
        fourier_features = LinearMachines(frequencies, random.uniform(0, 2 * np.pi, _N_FOURIER_FEATURES))
    return OPTIMISERS[design.optimizer](
        Position(replace(position.game, fourier_features=fourier_features), position.parameters)
    )


def fit_filter(target: Problem, private: Problem, design: Design, control: Control) -> Filter:
    with single_threaded_blas():
        fitter, done = Fitter(target, private, design.seed), 0
        position = fitter.start(design)
        for nonlinear, n_rounds in ((False, design.linear_rounds), (True, design.nonlinear_rounds)):
            for moved in islice(play(position, design, nonlinear), n_rounds):
                position, done = moved, done + 1
                control.progress(done / (design.linear_rounds + design.nonlinear_rounds))
        return fitter.filter_at(position, design.cells_per_class)


def _cells(outputs: Problem, per_class: int) -> Cells:
    """Quantise the outputs by predicted class and confidence. A cell's value is the mean of its rows."""
    head = fit_softmax(outputs, 1.0, True, Control()).machines
    assert isinstance(head, LinearMachines)
    predictions, gaps = predictions_and_gaps(head, outputs.features)
    # Cells halve in size towards the decision boundary, where the probabilities vary most.
    shares = 0.5 ** np.arange(per_class, 1, -1)
    cuts = np.zeros((outputs.n_classes, len(shares)))
    for prediction in np.unique(predictions):
        cuts[prediction] = np.quantile(gaps[predictions == prediction], shares)
    cells = Cells(head, cuts, np.zeros((outputs.n_classes * per_class, outputs.features.shape[1])))
    numbers = cells.numbers(outputs.features)
    for number in range(len(cells.values)):
        own = numbers == number if number in numbers else predictions == number // per_class
        cells.values[number] = outputs.features[own].mean(axis=0) if own.any() else 0
    return cells
