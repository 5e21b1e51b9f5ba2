"""Fresh adversaries, each trained on some rows to guess the private label of others."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from manyway.engine.codes.decoders import Decoder
from manyway.engine.codes.encoders import one_vs_one, one_vs_rest
from manyway.engine.kernel.function import Kernel
from manyway.engine.kernel.svm import default_gamma, fit_kernel_machines
from manyway.engine.linear.softmax.fit import fit_softmax
from manyway.engine.privacy.neighbours import neighbour_probabilities
from manyway.engine.problem import Control, Problem
from manyway.matrix import Matrix

# Empirical limits on an audit's time. A k-d tree is slow in many dimensions, and pairs grow as classes².
_MOST_LINEAR_ROWS, _MOST_KERNEL_ROWS, _MOST_NEIGHBOURS = 50_000, 4_000, 200_000
_MOST_NEIGHBOUR_FEATURES, _MOST_CLASSES_IN_PAIRS = 16, 100


def guesses(known: Problem, rows: Matrix, control: Control) -> Iterator[tuple[str, np.ndarray]]:
    """Each adversary's family, `linear` or `nonlinear`, and its guess for each row."""
    known, rows = _standardised(known, rows)
    for C in (0.01, 1.0):
        fit = fit_softmax(known.sample(_MOST_LINEAR_ROWS), C, True, replace(control, tol=1e-3))
        yield "linear", fit.machines.margins(rows).argmax(axis=1)
    sample, in_pairs = known.sample(_MOST_KERNEL_ROWS), known.n_classes <= _MOST_CLASSES_IN_PAIRS
    decoder = (
        Decoder("min_margin", one_vs_one(known.n_classes))
        if in_pairs
        else Decoder("margin", one_vs_rest(known.n_classes))
    )
    fit = fit_kernel_machines(
        sample, decoder.codebook, Kernel("rbf", default_gamma(sample)), 3.0, replace(control, tol=0.03)
    )
    yield "nonlinear", decoder.scores(fit.machines.margins(rows, control.threads)).argmax(axis=1)
    if isinstance(rows, np.ndarray) and rows.shape[1] <= _MOST_NEIGHBOUR_FEATURES:
        found = neighbour_probabilities(known.sample(_MOST_NEIGHBOURS), rows)
        yield from (("nonlinear", probabilities.argmax(axis=1)) for probabilities in found)


def _standardised(known: Problem, rows: Matrix) -> tuple[Problem, Matrix]:
    """An adversary standardises first, so scaling a feature down hides nothing."""
    if not isinstance(rows, np.ndarray):
        return known, rows
    means, deviations = (measure(known.features, axis=0, dtype=np.float64) for measure in (np.mean, np.std))
    deviations = np.where(deviations > 1e-14 * np.abs(means), deviations, np.inf)
    scaled = [
        ((each - means) / deviations).clip(-1e6, 1e6).astype(np.float32) for each in (known.features, rows)
    ]
    return replace(known, features=scaled[0]), scaled[1]
