"""The fitted path from parsed cells to class scores."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from manyway.engine.codes.decoders import Decoder
from manyway.engine.machines import Machines
from manyway.engine.privacy.filter import Filter, filtered
from manyway.matrix import Matrix
from manyway.tables.encode.preprocessor import Preprocessor
from manyway.tables.schema.features import Features

MARGINS_PER_BLOCK = 2**20


@dataclass(frozen=True)
class Classifier:
    """Everything that is fitted anew in each fold."""

    preprocessor: Preprocessor
    machines: Machines
    decoder: Decoder
    filter: Filter | None = None

    def matrix(self, features: Features) -> Matrix:
        """What the machines see."""
        return filtered(self.preprocessor.transform(features), self.filter)

    def scores(self, features: Features, threads: int = 1) -> np.ndarray:
        """(n_rows, n_classes)."""
        blocks = margin_blocks(self.machines, self.matrix(features), threads)
        scores = [self.decoder.scores(margins) for _, margins in blocks]
        return scores[0] if len(scores) == 1 else np.concatenate(scores)

    def warm_up(self) -> None:
        """Load compiled code and build look-up tables now, so that no quick request has to."""
        width = self.filter.dimensions if self.filter else self.preprocessor.n_features
        self.decoder.scores(self.machines.margins(np.zeros((1, width), np.float32)))


def row_blocks(n_rows: int, n_machines: int) -> list[slice]:
    """Rows go in blocks, since machines can far outnumber classes."""
    step = max(32, MARGINS_PER_BLOCK // n_machines)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def margin_blocks(machines: Machines, matrix: Matrix, threads: int) -> Iterator[tuple[slice, np.ndarray]]:
    blocks = row_blocks(matrix.shape[0], len(machines.intercepts))
    for block in blocks:
        yield block, machines.margins(matrix if len(blocks) == 1 else matrix[block], threads)
