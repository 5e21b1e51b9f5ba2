"""How much each feature adds to the lead of a row's label over its runner-up.

The lead is the sum of the margins of the machines that set the two classes against each other, signed in
favour of the label. A contribution is a feature's departure from the baseline row times the lead's mean slope
on the straight way from there (integrated gradients). A linear machine has one slope, so that is exact.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from manyway.engine.kernel.machines import KernelMachines
from manyway.engine.linear.machines import LinearMachines
from manyway.matrix import Matrix
from manyway.model.scorers.pipeline import Classifier

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(12)
# Shares of the way from the baseline to the row, and their weights in the mean.
_STOPS = list(zip(((_NODES + 1) / 2).tolist(), (_NODE_WEIGHTS / 2).tolist(), strict=True))


@dataclass(frozen=True)
class Leads:
    sizes: np.ndarray  # (n_rows,)
    bases: np.ndarray  # (n_rows,): the same lead at the baseline row
    contributions: sparse.csr_array  # (n_rows, n_features)


def split_leads(classifier: Classifier, matrix: Matrix, contests: np.ndarray, threads: int = 1) -> Leads:
    """For a few preprocessed rows. `contests` is (n_rows, 2): each row's label and runner-up."""
    machines, baseline = classifier.machines, classifier.preprocessor.baseline
    margins = machines.margins(matrix, threads)
    signs = _signs(classifier.decoder.codebook, *contests.T)
    ways = departures(matrix, baseline)
    cells = sparse.coo_array(ways)
    if isinstance(machines, LinearMachines):
        slopes = _linear_slopes(machines, signs, cells)
    else:
        with np.errstate(over="ignore", invalid="ignore"):  # a high power of a far-off row can overflow
            slopes = np.nan_to_num(_kernel_slopes(machines, signs, baseline, ways, cells))
    shares = slopes.clip(-1e100, 1e100) * cells.data
    return Leads(
        sizes=(signs * margins).sum(axis=1),
        bases=signs @ machines.margins(_like(matrix, baseline[None]))[0],
        contributions=sparse.csr_array((shares, cells.coords), shape=cells.shape),
    )


def _signs(codebook: np.ndarray, labels: np.ndarray, runners_up: np.ndarray) -> np.ndarray:
    """(n_rows, n_machines). If no machine opposes the two, those that take in only one of them count."""
    differences = codebook.T[labels].astype(np.float64) - codebook.T[runners_up]
    return np.trunc(differences / np.abs(differences).max(axis=1, keepdims=True))


def departures(matrix: Matrix, baseline: np.ndarray) -> Matrix:
    repeated = _like(matrix, baseline[None].astype(np.float64))[np.zeros(matrix.shape[0], np.intp)]
    return matrix - repeated


def _like(matrix: Matrix, rows: np.ndarray) -> Matrix:
    return rows if isinstance(matrix, np.ndarray) else sparse.csr_array(rows)


def _linear_slopes(machines: LinearMachines, signs: np.ndarray, cells: sparse.coo_array) -> np.ndarray:
    rows, features = cells.coords
    most_involved = np.count_nonzero(signs, axis=1).max()
    slopes = np.zeros(cells.nnz)
    for involved in np.argsort(signs == 0, axis=1, kind="stable")[:, :most_involved].T:
        machine = involved[rows]
        slopes += machines.weights[features, machine] * signs[rows, machine]
    return slopes


def _kernel_slopes(
    machines: KernelMachines,
    signs: np.ndarray,
    baseline: np.ndarray,
    departures: Matrix,
    cells: sparse.coo_array,
) -> np.ndarray:
    """Along a straight way, a kernel value depends on a few inner products, which are computed once."""
    kernel, support = machines.kernel, machines.support
    start = baseline - machines.centre
    terms = sparse.coo_array(sparse.csr_array(signs) @ machines.coefficients.T)
    rows, vectors = terms.coords
    at_start = (support @ start.astype(support.dtype))[vectors].astype(np.float64)
    along = _entries(departures.astype(support.dtype) @ support.T, rows, vectors).astype(np.float64)

    def towards_support(pulls: np.ndarray) -> np.ndarray:
        mixture = sparse.csr_array((pulls.astype(support.dtype), terms.coords), shape=terms.shape)
        return _entries(mixture @ support, *cells.coords).astype(np.float64)

    if kernel.name != "rbf":
        power = sum(
            weight * (kernel.gamma * (at_start + share * along) + kernel.coef0) ** (kernel.degree - 1)
            for share, weight in _STOPS
        )
        return towards_support(terms.data * kernel.degree * kernel.gamma * power)

    # The squared distance to a support vector is constant + linear · share + square · share².
    constant = start @ start - 2 * at_start + _squared_norms(support)[vectors]
    linear, square = 2 * ((departures @ start)[rows] - along), _squared_norms(departures)[rows]
    pulls, late_pulls = np.zeros((2, terms.nnz))
    for share, weight in _STOPS:
        distances = np.maximum(constant + share * (linear + share * square), 0)
        pull = 2 * kernel.gamma * weight * terms.data * np.exp(-kernel.gamma * distances)
        pulls += pull
        late_pulls += share * pull
    total, late_total = (np.bincount(rows, each, len(signs))[cells.row] for each in (pulls, late_pulls))
    return towards_support(pulls) - total * start[cells.col] - late_total * cells.data


def _entries(matrix: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return (matrix if isinstance(matrix, np.ndarray) else matrix.toarray())[rows, columns]


def _squared_norms(matrix: Matrix) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return np.einsum("ij,ij->i", matrix, matrix)
    return matrix.power(2).sum(axis=1)
