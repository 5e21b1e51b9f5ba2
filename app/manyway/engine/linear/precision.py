"""Which float type and tolerance a linear fit gets, from the size and scale of its problem."""

from typing import NamedTuple

import numpy as np

from manyway.matrix import Matrix

# All of these constants are empirical. Tolerances are relative to the objective.
_DEFAULT_TOL = 2e-5
# Up to this many cells × machines, a tight solution costs no time to speak of.
_TINY_SIZE, _TINY_TOL = 30_000, 1e-10
# Past this ratio of curvature to penalty, float32 rounding in the Hessian drowns the penalty.
_FLOAT32_CONDITION = 3e8
_FLOAT32_MIN_TOL = 1e-6  # about eight times float32's precision


class Precision(NamedTuple):
    dtype: type
    tol: float


def choose_precision(features: Matrix, costs: np.ndarray, n_machines: int, tol: float | None) -> Precision:
    if tol is None:
        tol = _TINY_TOL if features.size * n_machines <= _TINY_SIZE else _DEFAULT_TOL
    sample = features[:: 1 + features.shape[0] // 256].astype(np.float64)
    condition = costs.sum() * (sample * sample).mean(axis=0).max(initial=0.0)
    return Precision(
        np.float64 if tol < _FLOAT32_MIN_TOL or condition > _FLOAT32_CONDITION else np.float32, tol
    )
