"""Carrying an earlier model's weights over to a new fit."""

from dataclasses import replace

import numpy as np

from manyway.engine.linear.machines import LinearMachines
from manyway.errors import InvalidInput
from manyway.model.model import Model
from manyway.model.scorers.pipeline import Pipeline
from manyway.model.scorers.scorer import Scorer
from manyway.spec import Scale, Softmax
from manyway.tables.encode.compression import Compression
from manyway.tables.encode.preprocessor import Preprocessor
from manyway.tables.encode.views import fit_scaled_view
from manyway.tables.table import listed
from manyway.training.data.training_set import TrainingSet


def check_warm_start(model: Model, data: TrainingSet, scale: Scale) -> None:
    if not isinstance(model.spec.strategy, Softmax):
        raise _mismatch(f"is a `{model.spec.strategy.type}` model, not a `softmax` one")
    if model.scorer.filtered_view:
        raise _mismatch("has a privacy filter")
    if model.classes != data.classes:
        raise _mismatch(f"has the classes {listed(model.classes)}, not {listed(data.classes)}")
    assert isinstance(model.scorer, Pipeline)
    texts = {column.name for column in model.schema.texts}
    # Only the text columns must agree, not their words, which come and go with the rows.
    encoders = [each for each in model.scorer.view.preprocessor.encoders if texts.isdisjoint(each.columns)]
    earlier_names = texts.union(*(encoder.feature_names() for encoder in encoders))
    new = fit_scaled_view(replace(data.features, texts={}), scale, data.row_weights)
    if differing := sorted(earlier_names ^ {*new.feature_names(), *data.features.texts}):
        raise _mismatch(f"has other features (only one of the two has {listed(differing)})")


def carry_over(earlier: Scorer, preprocessor: Preprocessor) -> LinearMachines:
    """Machines that give the earlier margins behind other offsets and scales. A new word starts at 0.

    They come only close where a column is compressed in another way than before.
    """
    assert isinstance(earlier, Pipeline) and isinstance(earlier.machines, LinearMachines)
    before = earlier.view.preprocessor
    position_of = {name: position for position, name in enumerate(before.feature_names())}
    positions = np.array([position_of.get(name, -1) for name in preprocessor.feature_names()])
    raw_weights = (earlier.machines.weights / before.scales[:, None])[positions]
    raw_weights[positions < 0] = 0
    offsets, scales = preprocessor.offsets.copy(), preprocessor.scales.copy()
    then, now = ({each.feature: each for each in view.compressions()} for view in (before, preprocessor))
    for feature in {*now, *np.flatnonzero(np.isin(positions, list(then))).tolist()}:
        # The line that agrees with the earlier feature one deviation to either side of the mean.
        ends = offsets[feature] + scales[feature] * np.array([-1, 1])
        low, high = _converted(ends, now.get(feature), then.get(positions[feature]))
        offsets[feature], scales[feature] = (high + low) / 2, (high - low) / 2
    shift = offsets - before.offsets[positions]
    return LinearMachines(raw_weights * scales[:, None], earlier.machines.intercepts + shift @ raw_weights)


def _converted(values: np.ndarray, source: Compression | None, target: Compression | None) -> np.ndarray:
    if source:
        values = source.median + source.spread * np.sinh(values)
    return np.arcsinh((values - target.median) / target.spread) if target else values


def _mismatch(difference: str) -> InvalidInput:
    return InvalidInput(
        "warm_start_mismatch",
        f"The `warm_start` model {difference}; name a softmax model with the same features and classes, "
        "or none.",
    )
