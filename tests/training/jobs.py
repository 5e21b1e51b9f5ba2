"""Small tables and in-process training, for the tests of models and training."""

import numpy as np

from manyway.settings import Limits
from manyway.spec import TrainSpec
from manyway.tables.rows import table_from_rows
from manyway.training.check import check_training
from manyway.training.data.training_set import TrainingInputs
from manyway.training.executor import LocalExecutor
from manyway.training.train import train

STRATEGIES = [
    {"type": "softmax"},
    {"type": "one_vs_rest"},
    {"type": "one_vs_rest", "learner": {"type": "logistic"}},
    {"type": "one_vs_one"},
    {"type": "one_vs_one", "decoder": "vote"},
    {"type": "crammer_singer"},
    {"type": "ecoc", "learner": {"loss": "hinge"}},
    {"type": "one_vs_one", "learner": {"type": "kernel_svm"}},
    {"type": "one_vs_rest", "learner": {"type": "kernel_svm", "kernel": "polynomial", "coef0": 1}},
]


def blobs(n_rows=150, n_classes=3, n_features=4, separation=1.0, seed=0):
    """The centres are the same for every seed."""
    centres = np.random.default_rng(1000).normal(size=(n_classes, n_features)) * separation
    labels = np.arange(n_rows) % n_classes
    return centres[labels] + np.random.default_rng(seed).normal(size=(n_rows, n_features)), labels


def rows_of(matrix, **columns):
    columns = {f"x{index}": column for index, column in enumerate(np.transpose(matrix))} | columns
    cells = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]


def table_of(matrix, labels, **columns):
    return table_from_rows(rows_of(matrix, **columns), np.asarray(labels).tolist())


def inputs_of(table, test_table=None, earlier=None, **spec):
    spec = {"strategy": "softmax", **spec}
    return TrainingInputs(TrainSpec.model_validate(spec), table, test_table, earlier)


def check(inputs, **limits):
    return check_training(inputs, Limits(**limits))


def fit(table, **options):
    check(inputs := inputs_of(table, **options))
    return train(inputs, LocalExecutor(lambda: 1), lambda share_done: None)


def predict(model, matrix, **columns):
    return model.predict(model.schema.read_rows(rows_of(matrix, **columns)))
