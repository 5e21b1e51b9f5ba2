"""Class probabilities, up to a factor, from pairwise ones.

`pairwise[row, i, j]` is the probability of class i given that it is i or j, and 0 where i = j.
Each method takes it as (n_rows, n_classes, n_classes) and returns (n_rows, n_classes).
"""

import numpy as np
from scipy.special import expit, logit

_SMALLEST = 1e-12  # keeps probabilities positive and Hessians invertible


def price(pairwise: np.ndarray) -> np.ndarray:
    """Price et al. 1995."""
    n_classes = pairwise.shape[1]
    return 1 / ((1 / (pairwise + np.eye(n_classes))).sum(axis=2) - (n_classes - 1))


def hamamura(pairwise: np.ndarray) -> np.ndarray:
    """Hamamura et al. 2003."""
    logs = np.log(pairwise + np.eye(pairwise.shape[1])).sum(axis=2)
    return np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -600))


def hastie(pairwise: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """The Bradley–Terry fit of Hastie and Tibshirani 1998, by Newton's method, as theirs is slow."""
    identity = np.eye(pairwise.shape[1])
    sizes = (class_sizes[:, None] + class_sizes) * (1 - identity) / class_sizes.sum()
    strengths = logit(pairwise + identity / 2).mean(axis=2) / 2
    unconverged = np.arange(len(pairwise))
    for _ in range(200):
        own = strengths[unconverged]
        expected = expit(own[:, :, None] - own[:, None, :])
        curvatures = sizes * expected * (1 - expected)
        # The added constant pins the strengths' free common level.
        hessians = (
            identity * (curvatures.sum(axis=2, keepdims=True) + _SMALLEST) - curvatures + 1 / len(identity)
        )
        gradients = (sizes * (pairwise[unconverged] - expected)).sum(axis=2, keepdims=True)
        steps = np.linalg.solve(hessians, gradients)[:, :, 0]
        lengths = np.ptp(steps, axis=1)
        strengths[unconverged] += steps / np.maximum(1, lengths / 2)[:, None]
        if not len(unconverged := unconverged[lengths > 1e-4]):
            break
    return np.exp(strengths - strengths.max(axis=1, keepdims=True))


def wu_lin_weng(pairwise: np.ndarray) -> np.ndarray:
    """The second method of Wu, Lin and Weng 2004. On Σp = 1, adding 11ᵀ to Q moves no minimum."""
    systems = (
        np.eye(pairwise.shape[1]) * np.square(pairwise).sum(axis=1)[:, :, None] - pairwise * pairwise.mT + 1
    )
    return np.maximum(np.linalg.solve(systems, np.ones((*pairwise.shape[:2], 1)))[:, :, 0], _SMALLEST)
