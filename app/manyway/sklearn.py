"""Manyway as a scikit-learn classifier, trained in this process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np

from manyway.errors import InvalidInput
from manyway.extras import require_extra
from manyway.frames import is_frame
from manyway.jobs.cores import available_cores
from manyway.local import LocalModel, table_of_frame, table_of_matrix
from manyway.model.prediction import Prediction
from manyway.settings import Limits
from manyway.spec import TestDataset, TrainSpec
from manyway.tables.notation import cell_text
from manyway.tables.rows import column_of_values
from manyway.tables.schema.labels import read_labels
from manyway.tables.table import Table
from manyway.training.check import check_training
from manyway.training.data.training_set import TrainingInputs
from manyway.training.executor import LocalExecutor
from manyway.training.train import train

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        check_array,
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
except ImportError:
    require_extra("sklearn", "sklearn")
    raise

_NUMBERS: dict[str, Any] = {
    "accept_sparse": "csr",
    "dtype": [np.float64, np.float32],
    "ensure_all_finite": "allow-nan",
}


class ManywayClassifier(ClassifierMixin, BaseEstimator):
    """The parameters are the fields of a training request; `random_state` is its `seed`.

    After `fit`, `model_` is the model as `manyway.load` gives it, and `report_` is its report.
    """

    def __init__(
        self,
        strategy: Any = "auto",
        *,
        preprocess: Any = None,
        validation: Any = "auto",
        class_weight: Any = None,
        weight: str | None = None,
        privacy: Any = None,
        time_limit: float | None = None,
        random_state: int | None = 0,
        threads: int | None = None,
    ) -> None:
        self.strategy = strategy
        self.preprocess = preprocess
        self.validation = validation
        self.class_weight = class_weight
        self.weight = weight
        self.privacy = privacy
        self.time_limit = time_limit
        self.random_state = random_state
        self.threads = threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """A DataFrame may hold categories, dates and text; any other `X` holds numbers."""
        validate_data(self, X, y, skip_check_array=True)
        self._of_frame = is_frame(X)
        X = X if self._of_frame else check_array(X, estimator=self, input_name="X", **_NUMBERS)
        self.n_features_in_ = X.shape[1]
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        check_consistent_length(X, y)
        classes, first_rows = np.unique(y, return_index=True)
        threads = self.threads or available_cores()
        with _as_value_error():
            table = table_of_frame(X) if self._of_frame else table_of_matrix(X)
            table, target = _with_column(table, "y", column_of_values(y.tolist(), "y"))
            inputs = TrainingInputs(self._spec(target), table)
            check_training(inputs, Limits())
            # The model orders and spells its classes by its own rules.
            positions = read_labels(table, target).codes[first_rows]
            if sorted(positions) != list(range(len(classes))):
                raise ValueError("Some labels in y are empty or differ only in spaces; rename them.")
            model = train(inputs, LocalExecutor(lambda: threads), lambda share_done: None)
        self.classes_, self._positions = classes, positions
        self.model_, self.report_ = LocalModel(model, threads), model.report
        return self

    def predict(self, X: Any) -> np.ndarray:
        codes = self._prediction(X).codes
        return self.classes_[np.argsort(self._positions)[codes]]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._prediction(X).probabilities[:, self._positions]

    def decision_function(self, X: Any) -> np.ndarray:
        """The decoder's scores; for two classes, the second's score minus the first's."""
        scores = self._prediction(X).scores[:, self._positions]
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, for `manyway.load` or a server's import."""
        check_is_fitted(self, "model_")
        self.model_.save(path)

    def _spec(self, target: str) -> TrainSpec:
        class_weight = self.class_weight
        if isinstance(class_weight, dict):
            class_weight = {cell_text(np.asarray(label).item()): by for label, by in class_weight.items()}
        spec = TrainSpec(
            target=target,
            weight=self.weight,
            strategy=self.strategy,
            preprocess=self.preprocess or {},
            validation=self.validation,
            class_weight=class_weight,
            privacy=self.privacy,
            time_limit=self.time_limit,
            seed=self.random_state or 0,
        )
        if isinstance(spec.validation, TestDataset) or getattr(spec.strategy, "warm_start", None):
            raise ValueError("`test_dataset` and `warm_start` name things on a server; leave them out.")
        return spec

    def _prediction(self, X: Any) -> Prediction:
        check_is_fitted(self, "model_")
        if not self._of_frame:
            X = validate_data(self, X, reset=False, **_NUMBERS)
        elif is_frame(X):
            validate_data(self, X, reset=False, skip_check_array=True)
        else:
            X = validate_data(self, X, reset=False, **_NUMBERS | {"dtype": None})
        with _as_value_error():
            return self.model_.prediction(X)


def _with_column(table: Table, name: str, column: Any) -> tuple[Table, str]:
    while name in table.columns:
        name += "_"
    return replace(table, columns=table.columns | {name: column}), name


@contextmanager
def _as_value_error() -> Iterator[None]:
    """scikit-learn's tools expect bad input to raise one."""
    try:
        yield
    except InvalidInput as error:
        raise ValueError(error.detail) from error
