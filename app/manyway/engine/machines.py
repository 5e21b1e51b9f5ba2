"""Fitted machines: rows in, one margin per machine out."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array


@dataclass(frozen=True)
class LinearMachines:
    weights: np.ndarray  # (n_features, n_machines), so that a sparse row reads whole lines
    intercepts: np.ndarray  # (n_machines,)

    def margins(self, features: Matrix) -> np.ndarray:
        """(n_rows, n_machines), in float64."""
        return features @ self.weights + self.intercepts


Machines: TypeAlias = LinearMachines
