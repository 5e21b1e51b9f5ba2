"""Class probabilities, up to a factor, from pairwise ones.

`beats[row, i, j]` is the probability of class i given that it is i or j, and 0 where i = j.
"""

import numpy as np
from scipy.special import expit, logit

_SMALLEST = 1e-12


def price(beats: np.ndarray) -> np.ndarray:
    """Price et al. 1995."""
    n_classes = beats.shape[1]
    return 1 / ((1 / (beats + np.eye(n_classes))).sum(axis=2) - (n_classes - 1))


def hamamura(beats: np.ndarray) -> np.ndarray:
    """Hamamura et al. 2003."""
    logs = np.log(beats + np.eye(beats.shape[1])).sum(axis=2)
    return np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -600))


def hastie(beats: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """The Bradley–Terry fit of Hastie and Tibshirani 1998, by Newton's method: their iteration can crawl."""
    identity = np.eye(beats.shape[1])
    sizes = (class_sizes[:, None] + class_sizes) * (1 - identity) / class_sizes.sum()
    strengths = logit(beats + identity / 2).mean(axis=2) / 2
    unsettled = np.arange(len(beats))
    for _ in range(200):
        own = strengths[unsettled]
        expected = expit(own[:, :, None] - own[:, None, :])
        bends = sizes * expected * (1 - expected)
        # The added constant pins the strengths' free common level.
        hessians = identity * (bends.sum(axis=2, keepdims=True) + _SMALLEST) - bends + 1 / len(identity)
        slopes = (sizes * (beats[unsettled] - expected)).sum(axis=2, keepdims=True)
        steps = np.linalg.solve(hessians, slopes)[:, :, 0]
        lengths = np.ptp(steps, axis=1)
        strengths[unsettled] += steps / np.maximum(1, lengths / 2)[:, None]
        if not len(unsettled := unsettled[lengths > 1e-4]):
            break
    return np.exp(strengths - strengths.max(axis=1, keepdims=True))


def wu_lin_weng(beats: np.ndarray) -> np.ndarray:
    """The second method of Wu, Lin and Weng 2004. On Σp = 1, adding 11ᵀ to Q moves no minimum."""
    systems = np.eye(beats.shape[1]) * np.square(beats).sum(axis=1)[:, :, None] - beats * beats.mT + 1
    return np.maximum(np.linalg.solve(systems, np.ones((*beats.shape[:2], 1)))[:, :, 0], _SMALLEST)
