"""A trained model."""

from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy import sparse

from manyway.engine.privacy.noise import release
from manyway.errors import InvalidInput
from manyway.model.answers import Answers, Filtered
from manyway.model.calibrator import Calibrator, conformal_rank, to_probabilities
from manyway.model.explanation import explain
from manyway.model.prediction import Prediction
from manyway.model.report import Report
from manyway.model.scorers.scorer import Parameters, Scorer
from manyway.replies import ColumnUse
from manyway.spec import PredictOptions, RowOptions, TrainSpec
from manyway.tables.schema.features import Features
from manyway.tables.schema.schema import Schema
from manyway.tables.table import listed


@dataclass(frozen=True)
class Predictor:
    """The part of a model that answers; it exists before the report that judges it."""

    classes: list[int] | list[str]
    schema: Schema
    scorer: Scorer
    calibrator: Calibrator | None
    training_hashes: np.ndarray  # of the training rows' features: sorted

    def predict(self, features: Features, threads: int = 1) -> Prediction:
        scores = self.scorer.scores(features, threads)
        warnings = _reading_warnings(features)
        return Prediction(self.classes, scores, to_probabilities(scores, self.calibrator), warnings)

    def was_trained_on(self, features: Features) -> np.ndarray:
        """For each row, whether a training row had the same features."""
        hashes = features.row_hashes()
        nearest = self.training_hashes.take(np.searchsorted(self.training_hashes, hashes), mode="clip")
        return nearest == hashes


@dataclass(frozen=True)
class Model(Predictor):
    spec: TrainSpec
    report: Report

    @cached_property
    def nbytes(self) -> int:
        """About the memory that the model holds."""
        return _size_of(self)

    @cached_property
    def work_per_row(self) -> int:
        return self.scorer.work_per_row

    @property
    def summary(self) -> dict[str, Any]:
        """What lists of models show of it."""
        return {"strategy": self.spec.strategy.type, "accuracy": self.report.accuracy}

    def check_options(self, options: RowOptions) -> None:
        """Options that are not a prediction's ask for the filter's output."""
        if not isinstance(options, PredictOptions):
            if self.scorer.filtered_view is None:
                raise InvalidInput("no_filter", "This model has no privacy filter; train one with `privacy`.")
        elif options.explain and self.scorer.filtered_view:
            raise InvalidInput(
                "not_explained",
                "`explain` does not see through a privacy filter; leave it out for this model.",
            )
        elif options.coverage is not None and self.calibrator is None:
            raise InvalidInput(
                "needs_validation",
                "`coverage` needs scores of held-out rows, and this model has none; "
                "train it with a `validation` other than `none`, on several rows of each class.",
            )

    def transform(self, features: Features) -> Filtered:
        self.check_options(RowOptions())
        assert self.scorer.filtered_view and self.spec.privacy
        rows, epsilon = self.scorer.filtered_view.matrix(features), self.spec.privacy.epsilon
        return Filtered(release(rows, epsilon) if epsilon else rows, _reading_warnings(features))

    def answer(self, features: Features, options: PredictOptions, threads: int = 1) -> Answers:
        self.check_options(options)
        prediction = self.predict(features, threads)
        explanations, members, warnings = None, None, prediction.warnings
        if options.explain is not None:
            explanations = explain(self.scorer, prediction, features, options.explain)
        if options.coverage is not None and self.calibrator:
            cutoffs = self.calibrator.cutoffs
            members = cutoffs.label_sets(prediction.probabilities, options.coverage)
            if not conformal_rank(cutoffs.n_rows, options.coverage):
                warnings = [
                    *warnings,
                    f"The model's {cutoffs.n_rows} held-out rows are too few for a `coverage` of "
                    f"{options.coverage}, so sets hold all classes; ask for less or train on more rows.",
                ]
        return Answers(prediction, options, members, explanations, warnings)

    def parameters(self) -> Parameters:
        return self.scorer.parameters(list(self.classes))

    def columns(self) -> list[ColumnUse]:
        return self.schema.describe(self.scorer.treatments(self.schema))


def _reading_warnings(features: Features) -> list[str]:
    unseen = [
        f"Column {name!r} has categories not seen in training: {listed(values, 3)}."
        for name, values in features.unseen.items()
    ]
    return [*features.warnings, *unseen]


def _size_of(part: Any) -> int:
    match part:
        case np.ndarray():
            return part.nbytes
        case sparse.csr_array():
            return part.data.nbytes + part.indices.nbytes + part.indptr.nbytes
        case BaseModel():
            return len(part.model_dump_json())
        case list() | tuple():
            return sum(map(_size_of, part))
        case str():
            return len(part) + 1
    return sum(_size_of(getattr(part, field.name)) for field in fields(part)) if is_dataclass(part) else 8
