"""The kernel family: machines that compare each new row with their support vectors."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from manyway.engine.kernel.function import Kernel
from manyway.engine.kernel.machines import KernelMachines
from manyway.engine.problem import Control, Fit, Problem
from manyway.matrix import Matrix
from manyway.model.learners.family import Explorer, Family, Prospect, base_of, values_per_row
from manyway.model.learners.kernel.explain import integrated_gradients
from manyway.model.learners.kernel.explore import explore_kernels, narrowed
from manyway.spec import KernelSvm, Method
from manyway.stored import Part, require, require_array

if TYPE_CHECKING:
    from manyway.onnx_graph import Tensor

_LARGEST_KERNEL_VALUE = 1e200  # finite, since infinity times a coefficient of 0 is NaN
_LARGEST_MARGIN = 1e100  # as the engine clips it


class KernelFamily(Family):
    settings_types = (KernelSvm,)
    machines_type = KernelMachines
    parts = (
        Part("KernelMachines", KernelMachines, "kernel centre support coefficients intercepts"),
        Part("Kernel", Kernel, "name gamma degree coef0"),
    )
    time_exponent = 2

    def resolve(self, settings: KernelSvm, problem: Callable[[], Problem]) -> KernelSvm:
        from manyway.engine.kernel.svm import default_gamma

        if settings.kernel == "linear" or settings.gamma or settings.width:
            return settings
        return settings.but(gamma=default_gamma(problem()))

    def fit_path(
        self, path: Sequence[Any], codebook: np.ndarray, problem: Problem, control: Control, start: Any
    ) -> Iterator[tuple[Fit, float]]:
        from manyway.engine.kernel.svm import fit_kernel_path

        control, began = replace(control, tol=path[0].tol, max_iter=path[0].max_iter), time.perf_counter()
        fits = fit_kernel_path(
            problem, codebook, _kernel(path[0]), [settings.C for settings in path], control
        )
        seconds = time.perf_counter() - began
        return ((fit, share * seconds) for fit, share in fits)

    def explore(self, explorer: Explorer) -> None:
        explore_kernels(explorer, explorer.problem(self))

    def finalise(self, explorer: Explorer, method: Any, prospect: Prospect) -> list[Method]:
        tried = super().finalise(explorer, method, prospect)
        return [narrowed(explorer, method)] if tried and prospect.is_best and prospect.growth > 1 else tried

    def expected_seconds(
        self, method: Method, problem: Problem, n_rows: int, work_per_row: int | None = None
    ) -> float:
        """Each row meets each support vector, whose number grows with the rows; and each pair is a call."""
        n_values = values_per_row(problem) * (1 if isinstance(problem.features, np.ndarray) else 4)
        work_per_vector = values_per_row(problem) + 30
        share = 0.5 if work_per_row is None else work_per_row / work_per_vector / len(problem.labels)
        return n_rows**2 * share * (n_values + 200) * 3e-11 + problem.n_classes**2 * 1e-4

    def weights_per_machine(self, settings: KernelSvm, n_features: int) -> int:
        return n_features if settings.kernel == "linear" else 0

    def cells_to_explain(self, machines: KernelMachines) -> int:
        return machines.support.shape[0]

    def explanation_method(self, machines: KernelMachines) -> str:
        return "integrated_gradients"

    def split_leads(
        self, machines: KernelMachines, rows: Matrix, baseline: np.ndarray, signs: np.ndarray
    ) -> tuple[np.ndarray, sparse.csr_array]:
        return base_of(machines, rows, baseline, signs), integrated_gradients(machines, rows, baseline, signs)

    def parameters(self, machines: KernelMachines) -> dict[str, Any]:
        return {"support_vectors": machines.support.shape[0]}

    def check(self, machines: KernelMachines, n_features: int) -> None:
        kernel, support = machines.kernel, machines.support
        try:
            KernelSvm.model_validate({"kernel": kernel.name, "degree": kernel.degree, "coef0": kernel.coef0})
        except ValueError:
            require(False, "the kernel")
        require(kernel.gamma > 0, "the kernel")
        require_array(machines.intercepts, (None,), "the intercepts")
        require_array(machines.centre, (n_features,), "the centre")
        require_array(support, (None, n_features), "the support vectors")
        require_array(machines.coefficients, (support.shape[0], len(machines.intercepts)), "the coefficients")
        require(machines.coefficients.dtype == support.dtype, "the coefficients")

    def to_onnx(self, machines: KernelMachines, rows: "Tensor") -> "Tensor":
        coefficients = rows.graph.constant(machines.coefficients, "kernel coefficients").cast()
        sums = _kernel_values(rows, machines) @ coefficients + machines.intercepts.astype(np.float64)
        return sums.clip(-_LARGEST_MARGIN, _LARGEST_MARGIN)


def _kernel(settings: Any) -> Kernel:
    if settings.kernel == "linear":
        return Kernel("linear")
    gamma = 1 / settings.width if settings.width else settings.gamma
    return (
        Kernel("rbf", gamma)
        if settings.kernel == "rbf"
        else Kernel("polynomial", gamma, settings.degree, settings.coef0)
    )


def _kernel_values(rows: "Tensor", machines: KernelMachines) -> "Tensor":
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
