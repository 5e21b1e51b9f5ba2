"""What a job needs whatever its solver does, so that one that cannot fit is refused before it starts."""

import numpy as np

from manyway.model.learners.registry import family_for
from manyway.spec import Auto, NoValidation, TrainSpec
from manyway.training.data.training_set import TrainingSet
from manyway.training.fitting.candidates import list_candidates
from manyway.training.fitting.codebooks import count_machines


def least_memory(spec: TrainSpec, data: TrainingSet) -> int:
    """In bytes: the matrix twice, the weights, and the scores of the rows held out."""
    numbers, n_rows, n_classes = data.features.numbers, len(data.labels), len(data.classes)
    n_others = n_rows * (len(data.features.categories) + len(data.features.dates))
    matrix = 4 * (n_others + numbers.size) * (1 if isinstance(numbers, np.ndarray) else 2)
    methods = [] if isinstance(spec.strategy, Auto) else list_candidates(spec.strategy)
    n_weights = [
        family_for(method).weights_per_machine(method.settings, numbers.shape[1])
        * count_machines(method, n_classes)
        for method in methods
    ]
    weights = 0 if spec.privacy else 8 * max(n_weights, default=numbers.shape[1] * n_classes)
    scores = 0 if isinstance(spec.validation, NoValidation) else 3 * 8 * (n_rows // 5) * n_classes
    return 2 * matrix + weights + scores
