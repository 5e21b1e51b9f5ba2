"""From the machines' margins to a score per class; the highest score is the label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Decoder:
    name: str
    codebook: np.ndarray

    def scores(self, margins: np.ndarray) -> np.ndarray:
        if self.name == "margin":
            return margins if margins.shape[1] > 1 else margins * self.codebook
        machines, signs = self._contests
        own = margins[:, machines] * signs
        if self.name == "min_margin":
            return own.min(axis=2)
        summed = own.sum(axis=2)
        wins = ((margins[:, machines] >= 0) == (signs > 0)).sum(axis=2)
        return wins + summed / (3 * (np.abs(summed) + 1))

    @cached_property
    def _contests(self) -> tuple[np.ndarray, np.ndarray]:
        """For each class, the machines it takes part in and its sign there."""
        classes, machines = np.nonzero(self.codebook.T)
        shape = (self.codebook.shape[1], -1)
        return machines.reshape(shape), self.codebook[machines, classes].reshape(shape)
