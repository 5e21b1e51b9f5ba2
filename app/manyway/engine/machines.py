"""Fitted machines: rows in, one margin per machine out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array

_WORK_PER_KERNEL_VALUE = 30
_CELLS_IN_CACHE = 1 << 15


@dataclass(frozen=True)
class LinearMachines:
    weights: np.ndarray  # (n_features, n_machines), so that a sparse row reads whole lines
    intercepts: np.ndarray  # (n_machines,)

    def margins(self, features: Matrix, threads: int = 1) -> np.ndarray:
        """(n_rows, n_machines), in float64."""
        step = _CELLS_IN_CACHE // sum(self.weights.shape)
        if not isinstance(features, np.ndarray) or not 32 <= step < len(features):
            return features @ self.weights + self.intercepts
        margins = np.empty((len(features), len(self.intercepts)))
        for start in range(0, len(features), step):  # each block is cast to float64
            np.matmul(features[start : start + step], self.weights, out=margins[start : start + step])
        margins += self.intercepts
        return margins

    @property
    def work_per_row(self) -> int:
        """Multiplications, for a dense row."""
        return self.weights.size


@dataclass(frozen=True)
class Kernel:
    """exp(−gamma·‖x − z‖²) for `rbf`, else (gamma·x·z + coef0)^degree, which by default is `linear`."""

    name: str
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0


@dataclass(frozen=True)
class KernelMachines:
    kernel: Kernel
    centre: np.ndarray  # (n_features,), taken from every row first
    support: Matrix  # (n_support, n_features), centred; its float type is the one to compute in
    coefficients: sparse.csr_array  # (n_support, n_machines)
    intercepts: np.ndarray

    def margins(self, features: Matrix, threads: int = 1) -> np.ndarray:
        margins = np.tile(self.intercepts, (features.shape[0], 1))
        self._expansion.add_margins(centred(features, self.centre, self.support.dtype), margins, threads)
        # A high power of a far-off row can overflow.
        return margins if self.kernel.degree == 1 else np.nan_to_num(margins).clip(-1e100, 1e100)

    @property
    def work_per_row(self) -> int:
        return self.support.size + _WORK_PER_KERNEL_VALUE * self.support.shape[0]

    @cached_property
    def _expansion(self) -> Any:
        # Imported here, so that a server without kernel models never loads the compiler.
        from manyway.engine.kernels import Expansion

        return Expansion(self.kernel, self.support, self.coefficients)


Machines: TypeAlias = LinearMachines | KernelMachines


def centred(features: Matrix, centre: np.ndarray, dtype: np.dtype) -> Matrix:
    """A copy in `dtype`. Sparse rows stay sparse if the centre is zero."""
    if isinstance(features, np.ndarray):
        return np.subtract(features, centre, dtype=np.result_type(features, dtype)).astype(dtype, copy=False)
    return centred(features.toarray(), centre, dtype) if centre.any() else features.astype(dtype)
