"""The steps from a filter's parameters to a head's inputs, each with its Jacobian products."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from manyway.engine.linear.machines import LinearMachines

_LEAST_VARIANCE = 1e-12  # keeps the whitening of a constant output finite


class Traced(NamedTuple):
    """A value that depends on the parameters, by way of a Jacobian J."""

    value: np.ndarray  # (n_rows, width)
    jvp: Callable[[np.ndarray], np.ndarray]  # Jacobian-vector product: J·direction
    vjp: Callable[[np.ndarray], np.ndarray]  # vector-Jacobian product: Jᵀ·gradient


def pack(layers: Sequence[LinearMachines]) -> np.ndarray:
    return np.concatenate([np.append(layer.weights, layer.intercepts) for layer in layers])


def unpack(parameters: np.ndarray, widths: Sequence[int]) -> list[LinearMachines]:
    layers = []
    for n_in, n_out in pairwise(widths):
        own, parameters = np.split(parameters, [(n_in + 1) * n_out])
        layers.append(LinearMachines(own[:-n_out].reshape(n_in, n_out), own[-n_out:]))
    return layers


def through_layers(rows: np.ndarray, parameters: np.ndarray, widths: Sequence[int]) -> Traced:
    """One layer is the linear filter. More are a network, with the logistic function after each."""
    layers, values, slopes = unpack(parameters, widths), [rows], []
    for layer in layers:
        sums = layer.margins(values[-1])
        values.append(expit(sums) if len(layers) > 1 else sums)
        slopes.append(values[-1] * (1 - values[-1]) if len(layers) > 1 else np.ones(1))

    def jvp(direction: np.ndarray) -> np.ndarray:
        moves = unpack(direction, widths)
        change = moves[0].margins(rows) * slopes[0]
        for depth in range(1, len(layers)):
            change = (moves[depth].margins(values[depth]) + change @ layers[depth].weights) * slopes[depth]
        return change

    def vjp(gradient: np.ndarray) -> np.ndarray:
        found = []
        for depth in reversed(range(len(layers))):
            gradient = gradient * slopes[depth]
            found.append(LinearMachines(values[depth].T @ gradient, gradient.sum(axis=0)))
            gradient = gradient @ layers[depth].weights.T if depth else gradient
        return pack(found[::-1])

    return Traced(values[-1], jvp, vjp)


def whitened(outputs: Traced) -> tuple[Traced, LinearMachines]:
    """With mean 0 and unit covariance, so that shrinking a direction hides nothing; and the layer for it."""
    mean = outputs.value.mean(axis=0)
    centred = outputs.value - mean
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    roots = np.sqrt(np.maximum(variances, 0) + _LEAST_VARIANCE)
    whitening = axes / roots @ axes.T
    divided_differences = -1 / (np.outer(roots, roots) * np.add.outer(roots, roots) * len(centred))

    def change_of_whitening(product: np.ndarray) -> np.ndarray:
        return axes @ (axes.T @ (product + product.T) @ axes * divided_differences) @ axes.T

    def derivative(change: np.ndarray) -> np.ndarray:
        """It is its own transpose."""
        change = change - change.mean(axis=0)
        return change @ whitening + centred @ change_of_whitening(centred.T @ change)

    traced = Traced(
        centred @ whitening,
        lambda direction: derivative(outputs.jvp(direction)),
        lambda gradient: outputs.vjp(derivative(gradient)),
    )
    return traced, LinearMachines(whitening, -mean @ whitening)


def as_head_inputs(outputs: Traced, fourier_features: LinearMachines | None) -> Traced:
    """The outputs, a 1, and any random Fourier features, which approximate a Gaussian kernel."""
    n_rows, width = outputs.value.shape
    fourier_features = fourier_features or LinearMachines(np.zeros((width, 0)), np.zeros(0))
    phases = fourier_features.margins(outputs.value).astype(np.float32)  # a tenth of float64's time
    slopes = -np.sin(phases)

    def jvp(direction: np.ndarray) -> np.ndarray:
        change = outputs.jvp(direction)
        return np.hstack([change, np.zeros((n_rows, 1)), change @ fourier_features.weights * slopes])

    def vjp(gradient: np.ndarray) -> np.ndarray:
        return outputs.vjp(
            gradient[:, :width] + gradient[:, width + 1 :] * slopes @ fourier_features.weights.T
        )

    return Traced(np.hstack([outputs.value, np.ones((n_rows, 1)), np.cos(phases)]), jvp, vjp)
