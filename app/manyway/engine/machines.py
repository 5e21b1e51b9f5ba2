"""What every learner gives: a margin per row and machine, a machine being one row of a codebook."""

from typing import Protocol

import numpy as np

from manyway.matrix import Matrix


class Machines(Protocol):
    @property
    def intercepts(self) -> np.ndarray:
        """(n_machines,)."""

    @property
    def work_per_row(self) -> int:
        """About how many multiplications the margins of one row cost."""

    def margins(self, features: Matrix, threads: int = 1) -> np.ndarray:
        """(n_rows, n_machines), in float64."""
