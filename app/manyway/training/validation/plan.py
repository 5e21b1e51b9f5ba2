"""Choosing the splits of the training rows."""

from dataclasses import dataclass

import numpy as np

from manyway.spec import AutoValidation, CrossValidation, Holdout, NoValidation, TestDataset, Validation
from manyway.training.data.training_set import TrainingSet
from manyway.training.validation.grouping import group_rows
from manyway.training.validation.splits import Split, fold_splits, holdout_split

# Beyond this a fifth of the rows measures accuracy to about a point, for one extra fit instead of five.
MOST_ROWS_TO_CROSS_VALIDATE = 20_000


@dataclass(frozen=True)
class Plan:
    method: CrossValidation | Holdout
    splits: list[Split]
    groups: np.ndarray  # (n_rows,)
    warnings: list[str]


def plan_validation(
    validation: Validation, data: TrainingSet, row_hashes: np.ndarray, seed: int
) -> Plan | None:
    """A test dataset is only scored, so calibration needs splits of the training rows then too."""
    if isinstance(validation, NoValidation):
        return None
    labels = data.labels
    method = _choose_method(validation, len(labels))
    groups, warnings = group_rows(data.features, row_hashes, data.groups)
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
