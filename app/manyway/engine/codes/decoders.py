"""From the machines' margins to a score per class; the highest score is the label.

Distances and losses are negated, and probabilities become their logarithms. Margins are (n_rows, n_machines).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit, log_softmax

from manyway.engine.codes import coupling
from manyway.engine.codes.encoders import compare_classes
from manyway.matrix import Matrix, squared_norms

COUPLING = ("price", "hastie", "hamamura", "wu_lin_weng")
FOR_PAIRS = ("vote", "min_margin", *COUPLING)
FOR_ONE_VS_REST = ("platt_normalized", "platt_softmax")
PLATT_BASED = (*COUPLING, *FOR_ONE_VS_REST)
_LEAST_PAIRWISE = 1e-7  # pairwise probabilities are clipped as in LIBSVM
_CELLS_IN_CACHE = 1 << 16  # half a megabyte in float64


@dataclass(frozen=True)
class Decoder:
    name: str
    codebook: np.ndarray  # (n_machines, n_classes)
    log_odds: bool = False  # whether margins are log-odds already, for `logistic_loss`
    platt: np.ndarray | None = None  # (2, n_machines), for the Platt-based decoders
    class_sizes: np.ndarray | None = None  # (n_classes,), for `hastie`
    reliabilities: np.ndarray | None = None  # shaped like the codebook, for `loss_weighted`

    def scores(self, margins: np.ndarray) -> np.ndarray:
        """(n_rows, n_classes)."""
        return _DECODERS[self.name](self, margins)

    @cached_property
    def sides(self) -> tuple[Matrix, Matrix]:
        """Where the codebook is +1 and where −1, as matrices to multiply margins with."""
        mostly_zeros = 20 * np.count_nonzero(self.codebook) < self.codebook.size
        layout = sparse.csr_array if mostly_zeros else np.asarray
        return layout(self.codebook > 0).astype(np.float64), layout(self.codebook < 0).astype(np.float64)

    @cached_property
    def machines_per_class(self) -> np.ndarray:
        return np.count_nonzero(self.codebook, axis=0)

    @cached_property
    def contests(self) -> tuple[np.ndarray, np.ndarray]:
        """Of a code of pairs: for each class, the machines it takes part in and its sign there."""
        classes, machines = np.nonzero(self.codebook.T)
        shape = (self.codebook.shape[1], -1)
        return machines.reshape(shape), self.codebook[machines, classes].reshape(shape).astype(np.float64)

    @cached_property
    def inverse_distances(self) -> np.ndarray:
        return np.linalg.pinv(compare_classes(self.codebook)[0].astype(np.float64), hermitian=True)


def _summed(
    decoder: Decoder, margins: np.ndarray, function: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Σ function(entry × margin) over each class's non-zero entries."""
    positive, negative = decoder.sides
    return function(margins) @ positive + function(-margins) @ negative


def _margin(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    """A machine per class, or one for two classes."""
    return margins if margins.shape[1] > 1 else margins * decoder.codebook


def _linear_loss(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    return _summed(decoder, margins, np.positive)


def _hamming(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    return (_linear_loss(decoder, np.where(margins >= 0, 1.0, -1.0)) - margins.shape[1]) / 2


def _inverse_hamming(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    # Rounded, so that classes which tie are not told apart by the noise of the inverse.
    return np.round(-_hamming(decoder, margins) @ decoder.inverse_distances, 9)


def _euclidean(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    squares = squared_norms(margins)[:, None] + decoder.machines_per_class
    return -np.sqrt(np.maximum(squares - 2 * _linear_loss(decoder, margins), 0))


def _attenuated_euclidean(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    return -np.sqrt(_summed(decoder, margins, lambda agreement: np.square(1 - agreement)))


def _loss_based(
    decoder: Decoder, margins: np.ndarray, loss: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    left_out = margins.shape[1] - decoder.machines_per_class
    return -_summed(decoder, margins, loss) - left_out * loss(np.zeros(1))


def _hinge_loss(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    return _loss_based(decoder, margins, lambda agreement: np.maximum(0, 1 - agreement))


def _exponential_loss(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    # Past e^50 it goes on along its tangent, which keeps it finite and still rising.
    return _loss_based(decoder, margins, lambda z: np.exp(np.minimum(-z, 50)) * np.maximum(1, -z - 49))


def _logistic_loss(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    return _loss_based(decoder, margins if decoder.log_odds else 2 * margins, lambda z: -log_expit(z))


def _loss_weighted(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    assert decoder.reliabilities is not None
    return margins @ (decoder.reliabilities * decoder.codebook)


def _min_margin(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    machines, signs = decoder.contests
    scores, step = np.empty((len(margins), len(machines))), max(32, _CELLS_IN_CACHE // machines.size)
    for start in range(0, len(margins), step):
        contests = np.ascontiguousarray(margins[start : start + step].T).take(machines, axis=0)
        contests *= signs[:, :, None]
        scores[start : start + step] = contests.min(axis=1).T
    return scores


def _vote(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    """Votes, plus less than a third of a vote that rises with the summed margins."""
    positive, negative = decoder.sides
    summed = _linear_loss(decoder, margins)
    return (margins >= 0) @ positive + (margins < 0) @ negative + summed / (3 * (np.abs(summed) + 1))


def _platt_log_odds(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    assert decoder.platt is not None
    return -(decoder.platt[0] * margins + decoder.platt[1])


def _platt_softmax(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    return log_softmax(_class_log_odds(decoder, margins), axis=1)


def _platt_normalized(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    return log_softmax(log_expit(_class_log_odds(decoder, margins)), axis=1)


def _class_log_odds(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    """A user's one-vs-rest codebook may list its machines in any order."""
    log_odds = _margin(decoder, _platt_log_odds(decoder, margins))
    return log_odds[:, decoder.codebook.argmax(axis=0)] if margins.shape[1] > 1 else log_odds


def _coupled(decoder: Decoder, margins: np.ndarray) -> np.ndarray:
    wins = expit(_platt_log_odds(decoder, margins)).clip(_LEAST_PAIRWISE, 1 - _LEAST_PAIRWISE)
    first, second, n_classes = (
        decoder.codebook.argmax(1),
        decoder.codebook.argmin(1),
        decoder.codebook.shape[1],
    )
    pairwise = np.zeros((len(margins), n_classes, n_classes))
    pairwise[:, first, second], pairwise[:, second, first] = wins, 1 - wins
    if decoder.name == "hastie":
        assert decoder.class_sizes is not None
        odds = coupling.hastie(pairwise, decoder.class_sizes)
    else:
        odds = getattr(coupling, decoder.name)(pairwise)
    return log_softmax(np.log(odds), axis=1)


_DECODERS: dict[str, Callable[[Decoder, np.ndarray], np.ndarray]] = {
    "margin": _margin,
    "hamming": _hamming,
    "inverse_hamming": _inverse_hamming,
    "euclidean": _euclidean,
    "attenuated_euclidean": _attenuated_euclidean,
    "linear_loss": _linear_loss,
    "hinge_loss": _hinge_loss,
    "exponential_loss": _exponential_loss,
    "logistic_loss": _logistic_loss,
    "loss_weighted": _loss_weighted,
    "vote": _vote,
    "min_margin": _min_margin,
    "platt_normalized": _platt_normalized,
    "platt_softmax": _platt_softmax,
    **dict.fromkeys(COUPLING, _coupled),
}
