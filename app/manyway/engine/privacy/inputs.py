"""The dense, standardised rows that the game is played on."""

import numpy as np

from manyway.engine.linear.machines import LinearMachines
from manyway.engine.privacy.starts import class_offsets, classifier_weights
from manyway.engine.problem import Problem

MOST_FEATURES, MOST_AXES = 1024, 256
_WIDEST_RANGE = 10


def input_layer(target: Problem, private: Problem, random: np.random.Generator) -> LinearMachines:
    """Very wide rows are cut down to their main axes and the directions that tell either label."""
    rows = target.features
    if rows.shape[1] <= MOST_FEATURES:
        dense = rows if isinstance(rows, np.ndarray) else rows.toarray()
        means, deviations = dense.mean(axis=0, dtype=np.float64), dense.std(axis=0, dtype=np.float64)
        # Else a few rows with a rare category could cheaply even out the private classes' means.
        deviations = np.maximum(deviations, np.ptp(dense, axis=0) / _WIDEST_RANGE)
        factors = np.divide(1, deviations, out=np.zeros(len(means)), where=deviations > 1e-14 * np.abs(means))
        return LinearMachines(np.diag(factors), -means * factors)
    main_axes = rows.T @ (rows @ (rows.T @ random.normal(size=(rows.shape[0], MOST_AXES))))
    telling = [classifier_weights(target, 1.0), class_offsets(private).T]
    basis = np.linalg.qr(np.hstack([*telling, main_axes]))[0]
    outputs = rows @ basis
    basis /= outputs.std(axis=0).mean() or 1.0
    return LinearMachines(basis, -(rows @ basis).mean(axis=0))
