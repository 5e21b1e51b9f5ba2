"""What a job starts from, and the labelled rows of its table, read and checked once."""

from dataclasses import dataclass

import numpy as np

from manyway.errors import InvalidInput
from manyway.model.model import Model
from manyway.spec import TrainSpec
from manyway.tables.schema.features import Features
from manyway.tables.schema.labels import (
    EMPTY,
    PrivateLabels,
    read_groups,
    read_labels,
    read_private_labels,
    read_weights,
)
from manyway.tables.schema.schema import Schema
from manyway.tables.schema.selection import infer_schema
from manyway.tables.table import Table, listed, unknown_column
from manyway.training.data.text import with_text_method
from manyway.training.data.weights import ClassWeights, read_class_weights


@dataclass(frozen=True)
class TrainingInputs:
    """A spec, with the datasets and the model that it names already loaded."""

    spec: TrainSpec
    table: Table
    test_table: Table | None = None
    warm_start: Model | None = None


@dataclass(frozen=True)
class TrainingSet:
    """Rows that have a label and a positive weight."""

    target: str
    classes: list[int] | list[str]
    schema: Schema
    features: Features
    labels: np.ndarray  # (n_rows,), positions in `classes`
    row_weights: np.ndarray  # (n_rows,)
    class_weights: ClassWeights
    groups: np.ndarray | None  # (n_rows,), from the `group` column
    private: PrivateLabels | None
    warnings: list[str]


def read_training_set(spec: TrainSpec, table: Table) -> TrainingSet:
    target, group = _target(spec, table), spec.validation.group
    private = spec.privacy.private if spec.privacy else None
    fields = {"target": target, "weight": spec.weight, "privacy.private": private}
    # A person can be both what to hide and what to keep together.
    roles = _column_roles(table, fields if group == private else fields | {"validation.group": group})
    labels = read_labels(table, target)
    weights = np.ones(table.n_rows) if spec.weight is None else read_weights(table, spec.weight)
    kept = np.flatnonzero((labels.codes != EMPTY) & (weights > 0))
    class_weights = read_class_weights(spec.class_weight, labels.classes)
    codes, row_weights = labels.codes[kept], weights[kept]
    _require_two_classes(target, labels.classes, np.bincount(codes, class_weights.apply(codes, row_weights)))
    schema = infer_schema(table, roles, spec.preprocess)
    # The whole table is read, so that messages count rows as the user's file does.
    features = with_text_method(schema.read(table), spec.preprocess.text)
    warnings = [*table.warnings, *labels.warnings, *schema.warnings]
    if weightless := np.count_nonzero(weights == 0):
        warnings.append(f"Rows with a weight of 0 were left out: {weightless}.")
    return TrainingSet(
        target=target,
        classes=labels.classes,
        schema=schema,
        features=features if len(kept) == table.n_rows else features.take(kept),
        labels=codes,
        row_weights=row_weights,
        class_weights=class_weights,
        groups=None if group is None else _read_groups(table, group, kept),
        private=None if private is None else read_private_labels(table, private, kept),
        warnings=warnings,
    )


def _target(spec: TrainSpec, table: Table) -> str:
    target = table.default_target if spec.target is None else spec.target
    if target is None:
        raise InvalidInput(
            "missing_target",
            f"Name the column to predict in `target`; the columns are {listed(table.names, 20)}.",
        )
    return target


def _column_roles(table: Table, column_by_field: dict[str, str | None]) -> dict[str, str]:
    """Column → the field that names it, for the columns that are not features."""
    roles: dict[str, str] = {}
    for field, column in column_by_field.items():
        if column is None:
            continue
        if column not in table.names:
            raise InvalidInput("unknown_column", f"In `{field}`: {unknown_column(column, table.names)}")
        if column in roles:
            raise InvalidInput(
                "column_used_twice",
                f"`{roles[column]}` and `{field}` both name the column {column!r}; give each its own.",
            )
        roles[column] = field
    return roles


def _require_two_classes(target: str, classes: list[int] | list[str], total_weights: np.ndarray) -> None:
    weighted = [classes[code] for code in np.flatnonzero(total_weights)]
    if len(weighted) < 2:
        found = f"only one class, {weighted[0]!r}," if weighted else "no class"
        raise InvalidInput(
            "one_class", f"The target {target!r} has {found} with a weight above 0; training needs two."
        )


def _read_groups(table: Table, column: str, rows: np.ndarray) -> np.ndarray:
    groups = read_groups(table, column)[rows]
    if (groups == groups[0]).all():
        raise InvalidInput(
            "one_group",
            f"`validation.group` names {column!r}, which has one value, so no rows can be held out; "
            "name another column or none.",
        )
    return groups
