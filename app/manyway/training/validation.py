"""Choosing the splits of the training rows, and scoring the rows that each holds out."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from manyway.spec import AutoValidation, CrossValidation, Holdout, NoValidation, TestDataset, Validation
from manyway.training.examples import Examples
from manyway.training.fitting import Fitted
from manyway.training.grouping import group_rows
from manyway.training.splits import Split, fold_splits, holdout_split

# Beyond this a fifth of the rows measures accuracy to about a point, for one extra fit instead of five.
MOST_ROWS_TO_CROSS_VALIDATE = 20_000


@dataclass(frozen=True)
class Plan:
    method: CrossValidation | Holdout
    splits: list[Split]
    groups: np.ndarray  # (n_rows,)
    warnings: list[str]


@dataclass(frozen=True)
class HeldOut:
    """Rows with their scores from classifiers that never saw them."""

    labels: np.ndarray
    groups: np.ndarray
    scores: np.ndarray  # (n_rows, n_classes)
    weights: np.ndarray  # as in fitting, but 0 if the row's classifier saw no row of its class
    predict_seconds: float
    converged: bool


def plan_validation(
    validation: Validation, examples: Examples, row_hashes: np.ndarray, seed: int
) -> Plan | None:
    """A test dataset is only scored, so calibration needs splits of the training rows then too."""
    if isinstance(validation, NoValidation):
        return None
    labels = examples.labels
    method = _choose_method(validation, len(labels))
    groups, warnings = group_rows(examples.features, row_hashes, examples.groups)
    if isinstance(method, Holdout):
        return Plan(method, [holdout_split(labels, groups, method.fraction, seed)], groups, warnings)
    splits = fold_splits(labels, groups, method.folds, seed)
    if len(splits) < method.folds:
        warnings.append(
            f"The rows form only {len(splits)} separate groups, so there were that many folds "
            f"instead of {method.folds}."
        )
    return Plan(method, splits, groups, warnings)


def _choose_method(
    validation: AutoValidation | TestDataset | CrossValidation | Holdout, n_rows: int
) -> CrossValidation | Holdout:
    if isinstance(validation, CrossValidation | Holdout):
        return validation
    if n_rows <= MOST_ROWS_TO_CROSS_VALIDATE:
        return CrossValidation(group=validation.group)
    return Holdout(group=validation.group)


def score_held_out(examples: Examples, plan: Plan, fits: Iterable[Fitted]) -> HeldOut:
    """`fits` has one fit for each split; only one at a time is kept in memory."""
    labels = examples.labels
    scores, class_was_fitted, seconds, converged = [], [], 0.0, True
    for split, fitted in zip(plan.splits, fits, strict=True):
        features = examples.features.take(split.held_out)
        began = time.perf_counter()
        scores.append(fitted.classifier.scores(features))
        seconds += time.perf_counter() - began
        rows_by_class = np.bincount(labels[split.fitted], minlength=len(examples.classes))
        class_was_fitted.append(rows_by_class[labels[split.held_out]] > 0)
        converged &= fitted.report.converged
    rows = np.concatenate([split.held_out for split in plan.splits])
    weights = examples.class_weights.apply(labels, examples.row_weights)[rows]
    return HeldOut(
        labels=labels[rows],
        groups=plan.groups[rows],
        scores=np.concatenate(scores),
        weights=weights * np.concatenate(class_was_fitted),
        predict_seconds=seconds,
        converged=converged,
    )
