"""Each objective by its plain formula, in float64, so that one judge scores Manyway and its peers."""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.special import logsumexp
from sklearn.metrics.pairwise import pairwise_kernels

BINARY_LOSSES = {
    "squared_hinge": lambda margins: np.maximum(0, 1 - margins) ** 2,
    "hinge": lambda margins: np.maximum(0, 1 - margins),
    "logistic": lambda margins: np.logaddexp(0, -margins),
}


def _outputs(features, weights, intercepts):
    return features @ np.asarray(weights, np.float64) + intercepts


def _penalty(*parts):
    return 0.5 * sum(np.sum(np.square(part, dtype=np.float64)) for part in parts)


def _softmax_losses(scores, labels):
    return logsumexp(scores, axis=1) - scores[np.arange(len(labels)), labels]


def log_loss(scores, labels) -> float:
    return float(_softmax_losses(np.asarray(scores, np.float64), labels).mean())


def softmax_objective(features, labels, costs, weights, intercepts) -> float:
    """`weights` has a column per class, and `costs` is C, or C times each row's weight."""
    losses = _softmax_losses(_outputs(features, weights, intercepts), labels)
    return float(_penalty(weights) + np.sum(costs * losses))


def crammer_singer_objective(features, labels, costs, weights, intercepts) -> float:
    scores, own = _outputs(features, weights, intercepts), (np.arange(len(labels)), labels)
    scores[own] -= 1
    return float(_penalty(weights, intercepts) + np.sum(costs * (scores.max(axis=1) - scores[own])))


def codebook_objective(features, labels, costs, weights, intercepts, codebook, loss) -> float:
    total = _penalty(weights, intercepts)
    for first in range(0, len(codebook), 128):
        machines = slice(first, first + 128)
        signs = codebook[machines].T[labels]
        losses = BINARY_LOSSES[loss](signs * _outputs(features, weights[:, machines], intercepts[machines]))
        total += np.sum(costs * (losses * np.abs(signs)).sum(axis=1))
    return float(total)


def linear_objective(case, features, labels, weights, intercepts, codebook) -> float:
    if case.reduction == "softmax":
        return softmax_objective(features, labels, case.C, weights, intercepts)
    if case.reduction == "crammer_singer":
        return crammer_singer_objective(features, labels, case.C, weights, intercepts)
    return codebook_objective(features, labels, case.C, weights, intercepts, codebook, case.learner)


def kernel_values(kernel: dict, first, second) -> np.ndarray:
    """`kernel` holds the arguments of scikit-learn's SVC."""
    settings = {name: value for name, value in kernel.items() if name != "kernel"}
    rows = first.astype(np.float64), second.astype(np.float64)
    return pairwise_kernels(*rows, kernel["kernel"], filter_params=True, **settings)


def dual_objective(kernel: dict, rows, coefficients) -> float:
    """The sum of the machines' duals, which a solver maximises. `coefficients` has a column per machine."""
    by_machine, total = sparse.csr_array(coefficients.T), 0.0
    for start, stop in pairwise(by_machine.indptr):
        betas, support = by_machine.data[start:stop].astype(np.float64), rows[by_machine.indices[start:stop]]
        total += np.abs(betas).sum() - 0.5 * betas @ kernel_values(kernel, support, support) @ betas
    return float(total)
