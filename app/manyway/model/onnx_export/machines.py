"""Machines and privacy filters in ONNX."""

import numpy as np

from manyway.engine.kernel.machines import KernelMachines
from manyway.engine.linear.machines import LinearMachines
from manyway.engine.machines import Machines
from manyway.engine.privacy.filter import Filter
from manyway.onnx_graph import Tensor

_LARGEST_KERNEL_VALUE = 1e200  # finite, since infinity times a coefficient of 0 is NaN
_LARGEST_MARGIN = 1e100


def margins(rows: Tensor, machines: Machines) -> Tensor:
    intercepts = machines.intercepts.astype(np.float64)
    if isinstance(machines, LinearMachines):
        return rows @ rows.graph.constant(machines.weights).cast() + intercepts
    coefficients = rows.graph.constant(machines.coefficients, "kernel coefficients").cast()
    sums = _kernel_values(rows, machines) @ coefficients + intercepts
    return sums.clip(-_LARGEST_MARGIN, _LARGEST_MARGIN)


def filtered(rows: Tensor, filter: Filter) -> Tensor:
    outputs = margins(rows, filter.layers[0])
    for layer in filter.layers[1:]:
        outputs = margins(outputs.expit(), layer)
    if (cells := filter.cells) is None:
        return outputs
    scores = margins(outputs, cells.head)
    answers, (top, second) = scores.argmax(), scores.top_two()
    numbers = answers * np.array(cells.cuts.shape[1] + 1, np.int64)
    if cells.cuts.size:
        passed = (top - second).apply("Greater", rows.graph.constant(cells.cuts).take(answers))
        numbers += passed.cast(np.int64).sum(keepdims=False)
    return rows.graph.constant(cells.values).take(numbers)


def _kernel_values(rows: Tensor, machines: KernelMachines) -> Tensor:
    kernel = machines.kernel
    support = rows.graph.constant(machines.support.T, "support vectors").cast()
    rows = (rows - machines.centre.astype(np.float64)).cast(machines.support.dtype).cast()
    if kernel.name == "rbf":
        squares = (rows * rows).sum() + (support * support).sum(axis=0) - (rows @ support) * 2
        return (squares.apply("Max", 0) * -kernel.gamma).apply("Exp")
    # A vector, since onnxruntime folds a scalar into the product as a float32.
    gammas = np.full(machines.support.shape[0], kernel.gamma, np.float64)
    powers = ((rows @ support) * gammas + kernel.coef0).apply("Pow", kernel.degree)
    return powers.clip(-_LARGEST_KERNEL_VALUE, _LARGEST_KERNEL_VALUE)
