"""Judging a model on held-out rows, its training rows or another labelled table."""

import time
from dataclasses import dataclass

import numpy as np

from manyway.errors import InvalidInput
from manyway.model.calibrator import to_probabilities
from manyway.model.model import Model, Predictor
from manyway.model.prediction import Prediction
from manyway.model.report import (
    CodebookReport,
    ColumnImportance,
    FitReport,
    LeaderboardEntry,
    Metrics,
    PrivacyReport,
    Report,
    ScoredRows,
    SetReport,
)
from manyway.spec import Label
from manyway.tables.schema.features import Features
from manyway.tables.schema.labels import EMPTY, match_labels
from manyway.tables.schema.schema import Schema
from manyway.tables.table import Table, listed
from manyway.training.data.training_set import TrainingSet
from manyway.training.report.cautions import baseline_warnings, calibration_warnings
from manyway.training.report.metrics import measure, measure_sets
from manyway.training.validation.calibration import COVERAGES, Calibration
from manyway.training.validation.held_out import HeldOut
from manyway.training.validation.plan import Plan

# Multiplications that take about half a second, and the bounds on a sample of that cost.
MOST_SCORING_WORK, FEWEST_SAMPLED_ROWS, MOST_SAMPLED_ROWS = 10**10, 2000, 100_000


@dataclass(frozen=True)
class LabelledRows:
    features: Features  # of every row of the table
    labels: np.ndarray  # as `match_labels` gives them
    unseen: dict[str, int]
    warnings: list[str]


@dataclass(frozen=True)
class Assessment:
    """The part of a report that depends on which rows were scored."""

    source: ScoredRows
    metrics: Metrics
    predict_seconds: float
    warnings: list[str]
    sets: list[SetReport] | None = None
    rows_seen_in_training: int | None = None

    def report(
        self,
        *,
        fit: FitReport,
        calibrated: bool,
        codebook: CodebookReport | None,
        important_columns: list[ColumnImportance],
        leaderboard: list[LeaderboardEntry] | None,
        metric: str | None,
        privacy: PrivacyReport | None,
        warnings: list[str],
    ) -> Report:
        """The whole report, given the fields that come from training."""
        return Report(
            **dict(self.metrics),
            source=self.source,
            calibrated=calibrated,
            sets=self.sets,
            important_columns=important_columns,
            leaderboard=leaderboard,
            metric=metric,
            privacy=privacy,
            fit=fit,
            codebook=codebook,
            predict_seconds=self.predict_seconds,
            rows_seen_in_training=self.rows_seen_in_training,
            warnings=list(dict.fromkeys([*warnings, *self.warnings, *baseline_warnings(self.metrics)])),
        )


def evaluate(model: Model, table: Table, label_map: dict[str, Label], threads: int = 1) -> Report:
    assert model.spec.target is not None
    rows = read_labelled_rows(table, model.schema, model.spec.target, model.classes, label_map)
    trained = model.report
    return assess_test_rows(model, rows, threads).report(
        fit=trained.fit,
        calibrated=trained.calibrated,
        codebook=trained.codebook,
        important_columns=trained.important_columns,
        leaderboard=trained.leaderboard,
        metric=trained.metric,
        privacy=trained.privacy,
        warnings=[],
    )


def read_labelled_rows(
    table: Table, schema: Schema, target: str, classes: list[int] | list[str], label_map: dict[str, Label]
) -> LabelledRows:
    column = target if target in table.names else table.default_target
    if column is None:
        raise InvalidInput(
            "unknown_column",
            f"The target column {target!r} is missing, so there is nothing to score against; add it. "
            f"The columns are {listed(table.names)}.",
        )
    matched = match_labels(schema.as_trained(table), column, classes, label_map)
    return LabelledRows(
        schema.read(table), matched.codes, matched.unseen, [*table.warnings, *matched.warnings]
    )


def assess_held_out_rows(
    classes: list[int] | list[str],
    plan: Plan,
    rows: HeldOut,
    scores: np.ndarray,
    calibration: Calibration | None,
    predict_seconds: float,
) -> Assessment:
    """`rows` and `scores` are of the rows that the plan's splits hold out, one split after another."""
    probabilities = calibration.probabilities if calibration else to_probabilities(scores, None)
    prediction = Prediction(classes, scores, probabilities, [])
    groups = plan.groups[np.concatenate([split.held_out for split in plan.splits])]
    metrics = measure(prediction, rows.labels, {}, groups)
    sets = None
    if calibration:
        sets = [
            measure_sets(
                calibration.calibrator.cutoffs.label_sets(probabilities, coverage, cutoffs),
                rows.labels,
                coverage,
            )
            for coverage, cutoffs in zip(COVERAGES, calibration.cutoffs, strict=True)
        ]
    warnings = [*plan.warnings, *calibration_warnings(prediction, rows.labels)]
    return Assessment(plan.method.type, metrics, predict_seconds, warnings, sets)


def assess_training_rows(predictor: Predictor, data: TrainingSet, threads: int, seed: int) -> Assessment:
    """On a sample if they are many, since scoring them all can take longer than the fit."""
    features, labels = data.features, data.labels
    warnings = ["Without validation the figures come from the training rows, so they are too good."]
    work = max(1, predictor.scorer.work_per_row)
    affordable = min(max(FEWEST_SAMPLED_ROWS, MOST_SCORING_WORK // work), MOST_SAMPLED_ROWS)
    if len(labels) > affordable:
        rows = np.random.default_rng(seed).choice(len(labels), affordable, replace=False)
        warnings.append(f"To save time, a sample of {affordable} of the {len(labels)} rows was scored.")
        features, labels = features.take(rows), labels[rows]
    began = time.perf_counter()
    prediction = predictor.predict(features, threads)
    seconds = time.perf_counter() - began
    return Assessment("training", measure(prediction, labels, {}), seconds, warnings)


def assess_test_rows(predictor: Predictor, rows: LabelledRows, threads: int) -> Assessment:
    began = time.perf_counter()
    prediction = predictor.predict(rows.features, threads)
    seconds = time.perf_counter() - began
    labelled = np.flatnonzero(rows.labels != EMPTY)
    prediction, labels = prediction.take(labelled), rows.labels[labelled]
    metrics, sets = measure(prediction, labels, rows.unseen), None
    if predictor.calibrator:
        cutoffs = predictor.calibrator.cutoffs
        sets = [
            measure_sets(cutoffs.label_sets(prediction.probabilities, coverage), labels, coverage)
            for coverage in COVERAGES
        ]
    warnings = [*rows.warnings, *prediction.warnings, *calibration_warnings(prediction, labels)]
    if seen := int(predictor.was_trained_on(rows.features)[labelled].sum()):
        warnings.append(
            f"{seen} of the {metrics.rows} scored rows have the same features as a training row. "
            "Unless such repeats are natural, the figures are too good."
        )
    return Assessment("test_dataset", metrics, seconds, warnings, sets, seen)
