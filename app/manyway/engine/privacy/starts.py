"""Initial filters. Rows are dense and centred; a linear start is (n_features, dimensions)."""

from dataclasses import replace

import numpy as np
from scipy import linalg, optimize, sparse

from manyway.engine.linear.machines import LinearMachines
from manyway.engine.linear.softmax.fit import fit_softmax
from manyway.engine.privacy.game import mean_loss
from manyway.engine.privacy.maps import as_head_inputs, pack, through_layers, unpack
from manyway.engine.problem import Control, Problem
from manyway.matrix import dense

# Empirical, as are the initial scales and the weight decay below.
FEWEST_HIDDEN_UNITS = 20
_PRETRAINING_ITERATIONS = 150


def class_offsets(problem: Problem) -> np.ndarray:
    """(n_classes, n_features): each class's mean less the overall one, times the root of its share."""
    shares, all_rows = problem.weights / problem.weights.sum(), np.arange(len(problem.labels))
    members = sparse.csr_array((shares, (problem.labels, all_rows)), (problem.n_classes, len(shares)))
    sums, sizes = members @ problem.features, members.sum(axis=1)[:, None]
    sums = dense(sums)
    return (sums - sizes * sums.sum(axis=0)) / np.sqrt(sizes + 1e-300)


def erasing_basis(private: Problem, dimensions: int) -> np.ndarray:
    """The directions in which all private classes have one mean, or the `dimensions` closest to that."""
    _, sizes, axes = np.linalg.svd(class_offsets(private))
    n_erased = min(int((sizes > 1e-7).sum()), len(axes) - dimensions)
    return axes[n_erased:].T


def classifier_weights(problem: Problem, C: float) -> np.ndarray:
    machines = fit_softmax(problem, C, True, Control()).machines
    assert isinstance(machines, LinearMachines)
    return machines.weights


def linear_start(
    init: str, target: Problem, private: Problem, dimensions: int, C: float, random: np.random.Generator
) -> np.ndarray:
    """Scaled to outputs of unit variance."""
    rows = target.features
    if init == "erasure":
        basis = erasing_basis(private, dimensions)
        directions = basis @ _discriminative_directions(replace(target, features=rows @ basis), dimensions, C)
    elif init == "privacy_lda":
        scatters = [_ridged(offsets.T @ offsets) for offsets in map(class_offsets, (target, private))]
        directions = linalg.eigh(*scatters)[1][:, ::-1][:, :dimensions]
    elif init == "pca":
        directions = _principal_axes(rows, dimensions)
    else:
        directions = np.linalg.qr(random.normal(size=(rows.shape[1], dimensions)))[0]
    deviations = (rows @ directions).std(axis=0)
    return directions / np.where(deviations > 1e-9, deviations, 1)


def network_start(
    init: str, target: Problem, private: Problem, dimensions: int, C: float, random: np.random.Generator
) -> list[LinearMachines]:
    """From erasure, a network trained for the target on erased rows; else one close to the linear start."""
    rows, n_hidden = target.features, max(FEWEST_HIDDEN_UNITS, 2 * dimensions)
    basis = (
        erasing_basis(private, min(dimensions, rows.shape[1])) if init == "erasure" else np.eye(rows.shape[1])
    )
    first = random.normal(size=(basis.shape[1], n_hidden)) / np.sqrt(basis.shape[1])
    second = random.normal(size=(n_hidden, dimensions)) / np.sqrt(n_hidden)
    if init != "erasure":
        first[:, :dimensions] = linear_start(init, target, private, dimensions, C, random)
        second = 0.1 * second + 4 * np.eye(n_hidden, dimensions)
    layers = [LinearMachines(first, np.zeros(n_hidden)), LinearMachines(second, -0.5 * second.sum(axis=0))]
    if init == "erasure":
        layers = _pretrained(layers, replace(target, features=rows @ basis), C)
    return [LinearMachines(basis @ layers[0].weights, layers[0].intercepts), layers[1]]


def _discriminative_directions(target: Problem, dimensions: int, C: float) -> np.ndarray:
    """Those that a classifier uses, the most used first; then principal axes of what is left."""
    rows, weights = target.features, classifier_weights(target, C)
    mixes = _principal_axes(rows @ weights, min(dimensions, target.n_classes - 1))
    used = np.linalg.qr(weights @ mixes)[0]
    if used.shape[1] == dimensions:
        return used
    return np.hstack([used, _principal_axes(rows - rows @ used @ used.T, dimensions - used.shape[1])])


def _principal_axes(rows: np.ndarray, count: int) -> np.ndarray:
    return np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :count]


def _ridged(scatter: np.ndarray) -> np.ndarray:
    return scatter + (1e-8 * np.trace(scatter) + 1e-30) * np.eye(len(scatter))


def _pretrained(layers: list[LinearMachines], target: Problem, C: float) -> list[LinearMachines]:
    widths, start = [len(layers[0].weights), *(len(layer.intercepts) for layer in layers)], pack(layers)
    # The first layer is regularised as the best linear classifier is; two logistic functions damp it a lot.
    decay = np.full(len(start), 1e-5)
    decay[: layers[0].weights.size] += 0.02 / (C * target.weights.sum())

    def objective(joint: np.ndarray) -> tuple[float, np.ndarray]:
        parameters, head = joint[: len(start)], joint[len(start) :].reshape(target.n_classes, -1)
        inputs = as_head_inputs(through_layers(target.features, parameters, widths), None)
        loss = mean_loss(target, inputs.value)
        value, head_gradient = loss(head)
        gradient = inputs.vjp(loss.input_gradient(head)) + decay * parameters
        return value + 0.5 * (decay * parameters) @ parameters, np.append(gradient, head_gradient)

    joint = np.append(start, np.zeros(target.n_classes * (widths[-1] + 1)))
    options = {"maxiter": _PRETRAINING_ITERATIONS}
    found = optimize.minimize(objective, joint, jac=True, method="L-BFGS-B", options=options).x
    return unpack(found[: len(start)], widths)
