"""Decoders in ONNX. Scores may differ from the engine's by a constant per row, which no output shows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from manyway.engine.codes.decoders import Decoder
from manyway.errors import not_exportable

if TYPE_CHECKING:
    from manyway.onnx_graph import Tensor

_LEAST_PAIRWISE = 1e-7


def onnx_scores(margins: Tensor, decoder: Decoder) -> Tensor:
    if decoder.name not in _DECODERS:
        raise not_exportable(
            f"The decoder `{decoder.name}` iterates until it settles, which ONNX export does not cover",
            "train with another `decoder`, such as `wu_lin_weng`",
        )
    return _DECODERS[decoder.name](decoder, margins)


def _summed(decoder: Decoder, for_positive: Tensor, for_negative: Tensor) -> Tensor:
    """For each class, the sum over its machines of the value for the side that it is on."""
    positive, negative = (
        for_positive.graph.constant(side, "codebook").cast()
        for side in (decoder.codebook > 0, decoder.codebook < 0)
    )
    return for_positive @ positive + for_negative @ negative


def _margin(decoder: Decoder, margins: Tensor) -> Tensor:
    return margins if len(decoder.codebook) > 1 else margins * decoder.codebook.astype(np.float64)


def _linear_loss(decoder: Decoder, margins: Tensor) -> Tensor:
    return margins @ margins.graph.constant(decoder.codebook, "codebook").cast()


def _hamming(decoder: Decoder, margins: Tensor) -> Tensor:
    return (_linear_loss(decoder, margins.apply("Less", 0).where(-1, 1)) - len(decoder.codebook)) / 2


def _inverse_hamming(decoder: Decoder, margins: Tensor) -> Tensor:
    # Rounded as in the engine, so that ties stay ties.
    return (-(_hamming(decoder, margins) @ decoder.inverse_distances) * 1e9).apply("Round") / 1e9


def _euclidean(decoder: Decoder, margins: Tensor) -> Tensor:
    squares = (margins * margins).sum() + decoder.machines_per_class.astype(np.float64)
    return -(squares - _linear_loss(decoder, margins) * 2).apply("Max", 0).apply("Sqrt")


def _attenuated_euclidean(decoder: Decoder, margins: Tensor) -> Tensor:
    below, above = margins - 1, margins + 1
    return -_summed(decoder, below * below, above * above).apply("Sqrt")


def _loss_based(decoder: Decoder, margins: Tensor, loss: Callable[[Tensor], Tensor]) -> Tensor:
    left_out = (len(decoder.codebook) - decoder.machines_per_class).astype(np.float64)
    return -_summed(decoder, loss(margins), loss(-margins)) - loss(margins.graph.constant(0)) * left_out


def _hinge_loss(decoder: Decoder, margins: Tensor) -> Tensor:
    return _loss_based(decoder, margins, lambda z: (1 - z).apply("Max", 0))


def _exponential_loss(decoder: Decoder, margins: Tensor) -> Tensor:
    return _loss_based(
        decoder, margins, lambda z: (-z).apply("Min", 50).apply("Exp") * (-z - 49).apply("Max", 1)
    )


def _logistic_loss(decoder: Decoder, margins: Tensor) -> Tensor:
    return _loss_based(decoder, margins if decoder.log_odds else margins * 2, lambda z: -z.log_expit())


def _loss_weighted(decoder: Decoder, margins: Tensor) -> Tensor:
    assert decoder.reliabilities is not None
    return margins @ margins.graph.constant(decoder.reliabilities * decoder.codebook, "codebook").cast()


def _min_margin(decoder: Decoder, margins: Tensor) -> Tensor:
    machines, signs = decoder.contests
    return (margins.take(machines, axis=1) * signs).apply("ReduceMin", axes=[2], keepdims=0)


def _vote(decoder: Decoder, margins: Tensor) -> Tensor:
    losses, summed = margins.apply("Less", 0).cast(), _linear_loss(decoder, margins)
    return _summed(decoder, 1 - losses, losses) + summed / ((summed.apply("Abs") + 1) * 3)


def _platt_log_odds(decoder: Decoder, margins: Tensor) -> Tensor:
    assert decoder.platt is not None
    return -(margins * decoder.platt[0] + decoder.platt[1])


def _platt_softmax(decoder: Decoder, margins: Tensor) -> Tensor:
    log_odds = _margin(decoder, _platt_log_odds(decoder, margins))
    return log_odds.take(decoder.codebook.argmax(axis=0), axis=1) if len(decoder.codebook) > 1 else log_odds


def _platt_normalized(decoder: Decoder, margins: Tensor) -> Tensor:
    return _platt_softmax(decoder, margins).log_expit()


def _beats(decoder: Decoder, margins: Tensor) -> Tensor:
    """[row, i, j]: the probability of class i given that it is i or j, and 0 where i = j."""
    n_machines, n_classes = decoder.codebook.shape
    wins = _platt_log_odds(decoder, margins).expit().clip(_LEAST_PAIRWISE, 1 - _LEAST_PAIRWISE)
    first, second = decoder.codebook.argmax(axis=1), decoder.codebook.argmin(axis=1)
    positions = np.zeros((n_classes, n_classes), np.int64)
    positions[first, second], positions[second, first] = np.arange(2 * n_machines).reshape(2, -1)
    return margins.graph.join([wins, 1 - wins]).take(positions, axis=1) * (1 - np.eye(n_classes))


def _price(decoder: Decoder, margins: Tensor) -> Tensor:
    n_classes = decoder.codebook.shape[1]
    inverses = (_beats(decoder, margins) + np.eye(n_classes)).apply("Reciprocal")
    return -(inverses.sum(axis=2, keepdims=False) - (n_classes - 1)).apply("Log")


def _hamamura(decoder: Decoder, margins: Tensor) -> Tensor:
    identity = np.eye(decoder.codebook.shape[1])
    logs = (_beats(decoder, margins) + identity).apply("Log").sum(axis=2, keepdims=False)
    return (logs - logs.apply("ReduceMax", axes=[1])).apply("Max", -600)


def _wu_lin_weng(decoder: Decoder, margins: Tensor) -> Tensor:
    """ONNX has no solver, so Gauss–Jordan is written out. The system is positive definite: no pivoting."""
    beats, identity = _beats(decoder, margins), np.eye(decoder.codebook.shape[1])
    systems = (beats * beats).sum() * identity - beats * beats.apply("Transpose", perm=[0, 2, 1]) + 1
    systems = systems.apply("Pad", np.array([0, 0, 0, 0, 0, 1], np.int64), 1)  # the right-hand side
    for step, unit in enumerate(identity):
        row = systems.at(step)
        systems -= (systems.at(step, axis=2) - unit[:, None]) * (row / row.at(step, axis=2))
    return systems.take(np.array(len(identity), np.int64), axis=2).apply("Max", 1e-12).apply("Log")


_DECODERS: dict[str, Callable[[Decoder, Tensor], Tensor]] = {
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
    "price": _price,
    "hamamura": _hamamura,
    "wu_lin_weng": _wu_lin_weng,
}
