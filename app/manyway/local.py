"""A model in this process, with no server: `manyway.load`."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from manyway.errors import InvalidInput
from manyway.frames import arrow_stream, is_frame, is_pandas
from manyway.jobs.cores import available_cores
from manyway.model.file.archive import load_model, save_model
from manyway.model.model import Model
from manyway.model.prediction import Prediction
from manyway.model.report import Report
from manyway.settings import Limits
from manyway.spec import Label, ReadOptions
from manyway.tables.read import read_table
from manyway.tables.schema.features import Features
from manyway.tables.table import Table, position_names

# The data is the caller's own, and in memory already.
_NO_LIMITS = Limits(max_upload_bytes=sys.maxsize, max_rows=sys.maxsize, max_columns=sys.maxsize)


class LocalModel:
    """`rows` is a DataFrame, a dense or sparse matrix, or a list of dicts or of lists."""

    def __init__(self, model: Model, threads: int | None = None) -> None:
        self._model = model
        self._threads = threads or available_cores()

    @property
    def classes(self) -> list[Label]:
        return list(self._model.classes)

    @property
    def report(self) -> Report:
        return self._model.report

    def predict(self, rows: Any) -> np.ndarray:
        """A label for each row."""
        return np.array(self.classes)[self.prediction(rows).codes]

    def predict_proba(self, rows: Any) -> np.ndarray:
        """(n_rows, n_classes), in the order of `classes`."""
        return self.prediction(rows).probabilities

    def prediction(self, rows: Any) -> Prediction:
        """Scores, probabilities and warnings at once."""
        return self._model.predict(self._features(rows), self._threads)

    def transform(self, rows: Any) -> np.ndarray:
        """The output of the privacy filter."""
        return self._model.transform(self._features(rows)).rows

    def save(self, path: str | os.PathLike[str]) -> None:
        with Path(path).open("wb") as file:
            save_model(self._model, file)

    def _features(self, rows: Any) -> Features:
        schema = self._model.schema
        if is_frame(rows):
            return schema.read(table_of_frame(rows))
        if sparse.issparse(rows):
            return schema.read(table_of_matrix(rows))
        if isinstance(rows, list | tuple):
            return schema.read_rows(
                [_cells(row).tolist() if isinstance(row, np.ndarray) else row for row in rows]
            )
        if isinstance(rows, np.ndarray) and rows.ndim == 2:
            return schema.read_rows(_cells(rows))
        raise InvalidInput(
            "invalid_rows", "Give a DataFrame, a matrix, or a list with a dict or a list for each row."
        )


def load(path: str | os.PathLike[str], threads: int | None = None) -> LocalModel:
    """Open an exported model file. It uses every core unless `threads` is given."""
    return LocalModel(load_model(Path(path), checked=True), threads)


def table_of_frame(frame: Any) -> Table:
    """Read as the server reads Arrow, but with no pandas index, and with numbered columns by position."""
    if is_pandas(frame):
        frame = frame.copy(deep=False)
        frame.index = range(len(frame))
        if list(frame.columns) == list(range(frame.shape[1])):
            frame.columns = position_names(frame.shape[1])
    content = arrow_stream(frame).getvalue()
    return read_table(content, ReadOptions(format="arrow"), filename=None, media_type=None, limits=_NO_LIMITS)


def table_of_matrix(matrix: Any) -> Table:
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix, dtype=np.result_type(matrix.dtype, np.float32), copy=True)
        matrix.sum_duplicates()
    return Table({"X": matrix})


def _cells(array: np.ndarray) -> np.ndarray:
    """Dates as text, since `tolist` would turn some of them into counts of nanoseconds."""
    return np.datetime_as_string(array, "auto") if array.dtype.kind == "M" else np.asarray(array)
