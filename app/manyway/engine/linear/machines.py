"""Fitted linear machines."""

from dataclasses import dataclass

import numpy as np

from manyway.matrix import Matrix

_CELLS_IN_CACHE = 1 << 15  # 256 kB in float64, which fits a level-2 cache


@dataclass(frozen=True)
class LinearMachines:
    weights: np.ndarray  # (n_features, n_machines), so that a sparse row reads whole cache lines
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
