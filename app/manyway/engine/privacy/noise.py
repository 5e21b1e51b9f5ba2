"""The locally private release: a row, moved into the unit ball, plus noise of density ∝ exp(−ε‖ξ‖/2)."""

import os

import numpy as np
from scipy.special import ndtri

_STEPS_PER_SCALE = 1024  # the output grid: fine beside the noise, coarse beside float64's last bits


def release(outputs: np.ndarray, epsilon: float) -> np.ndarray:
    """Whitened rows have a length of about √dimensions, so they are divided by that first."""
    bounded = np.nan_to_num(outputs).clip(-1e100, 1e100) / np.sqrt(outputs.shape[1])
    bounded /= np.maximum(1, np.linalg.norm(bounded, axis=1, keepdims=True))
    directions, scale = ndtri(_uniform(outputs.shape)), 2 / epsilon
    radii = -scale * np.log(_uniform(outputs.shape)).sum(axis=1, keepdims=True)
    noisy = bounded + radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    # The last bits of a floating-point sum can betray its terms (Mironov 2012).
    step = scale / _STEPS_PER_SCALE
    return np.round(noisy / step) * step + 0.0


def _uniform(shape: tuple[int, ...]) -> np.ndarray:
    """Strictly between 0 and 1, from the operating system: a seeded generator could be replayed."""
    bits = np.frombuffer(os.urandom(8 * int(np.prod(shape))), np.uint64) >> np.uint64(12)
    return ((bits + 0.5) / 2**52).reshape(shape)
