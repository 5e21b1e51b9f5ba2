"""Carrying an earlier model's weights over to a new fit."""

import numpy as np

from manyway.engine.machines import LinearMachines
from manyway.errors import InvalidInput
from manyway.model.classifier import Classifier
from manyway.model.model import Model
from manyway.spec import Scale, Softmax
from manyway.tables.preprocess import Preprocessor, fit_preprocessor
from manyway.tables.table import listed
from manyway.training.examples import Examples


def check_warm_start(model: Model, examples: Examples, scale: Scale) -> None:
    if not isinstance(model.spec.strategy, Softmax):
        raise _mismatch(f"is a `{model.spec.strategy.type}` model, not a `softmax` one")
    if model.classes != examples.classes:
        raise _mismatch(f"has the classes {listed(model.classes)}, not {listed(examples.classes)}")
    _matching_positions(
        model.classifier.preprocessor, fit_preprocessor(examples.features, scale, examples.row_weights)
    )


def carry_over(earlier: Classifier, preprocessor: Preprocessor) -> LinearMachines:
    """Machines that give the earlier margins behind another preprocessor's offsets and scales."""
    assert isinstance(earlier.machines, LinearMachines)
    positions = _matching_positions(earlier.preprocessor, preprocessor)
    raw_weights = (earlier.machines.weights / earlier.preprocessor.scales[:, None])[positions]
    shift = preprocessor.offsets - earlier.preprocessor.offsets[positions]
    return LinearMachines(
        raw_weights * preprocessor.scales[:, None], earlier.machines.intercepts + shift @ raw_weights
    )


def _matching_positions(earlier: Preprocessor, new: Preprocessor) -> np.ndarray:
    """Where each new feature stands among the earlier ones."""
    positions = {name: position for position, name in enumerate(earlier.feature_names())}
    names = new.feature_names()
    if differing := sorted(positions.keys() ^ set(names)):
        raise _mismatch(f"has other features (only one of the two has {listed(differing)})")
    return np.array([positions[name] for name in names])


def _mismatch(difference: str) -> InvalidInput:
    return InvalidInput(
        "warm_start_mismatch",
        f"The `warm_start` model {difference}; name a softmax model with the same features and classes, "
        "or none.",
    )
