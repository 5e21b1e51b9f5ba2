"""Carrying an earlier model's weights over to a new fit."""

from dataclasses import replace

import numpy as np

from manyway.engine.linear.machines import LinearMachines
from manyway.errors import InvalidInput
from manyway.model.model import Model
from manyway.model.scorers.pipeline import Classifier
from manyway.spec import Scale, Softmax
from manyway.tables.encode.preprocessor import Preprocessor, fit_preprocessor
from manyway.tables.table import listed
from manyway.training.data.training_set import TrainingSet


def check_warm_start(model: Model, data: TrainingSet, scale: Scale) -> None:
    if not isinstance(model.spec.strategy, Softmax):
        raise _mismatch(f"is a `{model.spec.strategy.type}` model, not a `softmax` one")
    if model.classifier.filter:
        raise _mismatch("has a privacy filter")
    if model.classes != data.classes:
        raise _mismatch(f"has the classes {listed(model.classes)}, not {listed(data.classes)}")
    earlier, features = model.classifier.preprocessor, data.features
    # Only the text columns must agree, not their words, which come and go with the rows.
    new = fit_preprocessor(replace(features, texts={}), scale, data.row_weights)
    earlier_names = {*replace(earlier, texts=()).feature_names(), *(text.name for text in earlier.texts)}
    if differing := sorted(earlier_names ^ {*new.feature_names(), *features.texts}):
        raise _mismatch(f"has other features (only one of the two has {listed(differing)})")


def carry_over(earlier: Classifier, preprocessor: Preprocessor) -> LinearMachines:
    """Machines that give the earlier margins behind other offsets and scales. A new word starts at 0."""
    assert isinstance(earlier.machines, LinearMachines)
    position_of = {name: position for position, name in enumerate(earlier.preprocessor.feature_names())}
    positions = np.array([position_of.get(name, -1) for name in preprocessor.feature_names()])
    raw_weights = (earlier.machines.weights / earlier.preprocessor.scales[:, None])[positions]
    raw_weights[positions < 0] = 0
    shift = preprocessor.offsets - earlier.preprocessor.offsets[positions]
    return LinearMachines(
        raw_weights * preprocessor.scales[:, None], earlier.machines.intercepts + shift @ raw_weights
    )


def _mismatch(difference: str) -> InvalidInput:
    return InvalidInput(
        "warm_start_mismatch",
        f"The `warm_start` model {difference}; name a softmax model with the same features and classes, "
        "or none.",
    )
