"""The fitted path from parsed cells to class scores."""

from dataclasses import dataclass

import numpy as np

from manyway.engine.decoders import Decoder
from manyway.engine.machines import Machines
from manyway.tables.features import Features
from manyway.tables.preprocess import Preprocessor

MARGINS_PER_BLOCK = 2**20


@dataclass(frozen=True)
class Classifier:
    """Everything that is fitted anew in each fold."""

    preprocessor: Preprocessor
    machines: Machines
    decoder: Decoder

    def scores(self, features: Features) -> np.ndarray:
        """(n_rows, n_classes). Rows go in blocks, since machines can far outnumber classes."""
        matrix = self.preprocessor.transform(features)
        n_machines, n_classes = self.decoder.codebook.shape
        block_rows = max(1, MARGINS_PER_BLOCK // n_machines)
        if features.n_rows <= block_rows:
            return self.decoder.scores(self.machines.margins(matrix))
        scores = np.empty((features.n_rows, n_classes))
        for start in range(0, features.n_rows, block_rows):
            block = slice(start, start + block_rows)
            scores[block] = self.decoder.scores(self.machines.margins(matrix[block]))
        return scores
