"""Fitted kernel machines."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from manyway.engine.kernel.function import Kernel
from manyway.matrix import Matrix

_WORK_PER_KERNEL_VALUE = 30  # a rough cost of the exponential or power, in multiplications


@dataclass(frozen=True)
class KernelMachines:
    kernel: Kernel
    centre: np.ndarray  # (n_features,), subtracted from every row first
    support: Matrix  # (n_support, n_features), centred; its float type is the one to compute in
    coefficients: sparse.csr_array  # (n_support, n_machines)
    intercepts: np.ndarray  # (n_machines,)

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
        from manyway.engine.kernel.tiles import Expansion

        return Expansion(self.kernel, self.support, self.coefficients)


def centred(features: Matrix, centre: np.ndarray, dtype: np.dtype) -> Matrix:
    """A copy in `dtype`. Sparse rows stay sparse if the centre is zero."""
    if isinstance(features, np.ndarray):
        return np.subtract(features, centre, dtype=np.result_type(features, dtype)).astype(dtype, copy=False)
    return centred(features.toarray(), centre, dtype) if centre.any() else features.astype(dtype)
