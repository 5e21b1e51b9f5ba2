"""The dense, standardised rows that a filter is fitted on."""

import numpy as np

from manyway.engine.linear.machines import LinearMachines
from manyway.engine.privacy.starts import class_offsets, classifier_weights
from manyway.engine.problem import Problem
from manyway.matrix import dense

# Empirical: rows wider than the first are reduced to the second's number of principal axes.
MOST_FEATURES, MOST_AXES = 1024, 256
_WIDEST_RANGE = 10  # of a scaled feature; empirical


def input_layer(target: Problem, private: Problem, random: np.random.Generator) -> LinearMachines:
    """Very wide rows are cut down to their principal axes and the directions that predict either label."""
    rows = target.features
    if rows.shape[1] <= MOST_FEATURES:
        values = dense(rows)
        means, deviations = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
        # Else a few rows with a rare category could cheaply even out the private classes' means.
        deviations = np.maximum(deviations, np.ptp(values, axis=0) / _WIDEST_RANGE)
        factors = np.divide(1, deviations, out=np.zeros(len(means)), where=deviations > 1e-14 * np.abs(means))
        return LinearMachines(np.diag(factors), -means * factors)
    main_axes = rows.T @ (rows @ (rows.T @ random.normal(size=(rows.shape[0], MOST_AXES))))
    discriminative = [classifier_weights(target, 1.0), class_offsets(private).T]
    basis = np.linalg.qr(np.hstack([*discriminative, main_axes]))[0]
    outputs = rows @ basis
    basis /= outputs.std(axis=0).mean() or 1.0
    return LinearMachines(basis, -(rows @ basis).mean(axis=0))
