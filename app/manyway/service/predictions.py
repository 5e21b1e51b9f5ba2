"""Answer rows, a stored dataset or a file, a batch of rows at a time.

With `PredictOptions` the answers are predictions; with bare `RowOptions`, the privacy filter's output.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from manyway.errors import InvalidInput
from manyway.model.answers import Answers, Filtered
from manyway.model.model import Model
from manyway.service.datasets import Datasets, Upload
from manyway.service.models import Models
from manyway.spec import PredictOptions, PredictRequest, ReadOptions, RowOptions, RowsRequest
from manyway.tables.schema.features import Features
from manyway.tables.schema.schema import Schema
from manyway.tables.table import Table, unknown_column

ROWS_PER_BATCH = 2**14
_QUICK_WORK = 4 * 2**20  # multiplications, which take under a millisecond


@dataclass(slots=True)
class Batch:
    """The answers to consecutive rows."""

    model_id: str
    answers: Answers | Filtered
    kept: dict[str, pa.ChunkedArray] | dict[str, list[Any]]
    warnings: Sequence[str]


class Predictions:
    def __init__(self, models: Models, datasets: Datasets, threads: int) -> None:
        self._models = models
        self._datasets = datasets
        self._threads = threads

    def of_request(self, reference: str, request: RowsRequest) -> Iterable[Batch]:
        model_id, model = self._load(reference, request)
        if request.rows is not None and request.dataset is None:
            return [_answer_rows(model_id, model, request.rows, request, self._threads)]
        if request.dataset is not None and request.rows is None:
            _, table = self._datasets.load(request.dataset)
            return self._answer_tables(model_id, model, [table], request)
        raise InvalidInput("invalid_request", "Give exactly one of rows and dataset.")

    def if_quick(self, request: PredictRequest) -> Batch | None:
        """`of_request`, provided that it needs no query, no disk and little arithmetic."""
        if request.rows is None or request.dataset is not None or request.explain:
            return None
        loaded = self._models.recall(request.model)
        if loaded is None:
            return None
        record, model = loaded
        if len(request.rows) * model.work_per_row > _QUICK_WORK:
            return None
        model.check_options(request)
        return _answer_rows(record.id, model, request.rows, request, threads=1)

    def of_rows(
        self, reference: str, rows: Sequence[Any] | np.ndarray, options: RowOptions
    ) -> Iterable[Batch]:
        model_id, model = self._load(reference, options)
        return [_answer_rows(model_id, model, rows, options, self._threads)]

    def of_file(
        self, reference: str, upload: Upload, reading: ReadOptions, options: RowOptions
    ) -> Iterable[Batch]:
        model_id, model = self._load(reference, options)
        tables = self._datasets.read_batches(upload, reading, model.schema)
        return self._answer_tables(model_id, model, tables, options)

    def _load(self, reference: str, options: RowOptions) -> tuple[str, Model]:
        record, model = self._models.load(reference)
        model.check_options(options)
        return record.id, model

    def _answer_tables(
        self, model_id: str, model: Model, tables: Iterable[Table], options: RowOptions
    ) -> Iterator[Batch]:
        date_orders: dict[str, str] = {}
        for table in chain.from_iterable(map(_slices, tables)):
            kept = {name: table.cells(name) for name in options.keep}
            answers = _answer(model, model.schema.read(table, date_orders), options, self._threads)
            yield Batch(model_id, answers, kept, [*table.warnings, *answers.warnings])


def _answer(model: Model, features: Features, options: RowOptions, threads: int) -> Answers | Filtered:
    if isinstance(options, PredictOptions):
        return model.answer(features, options, threads)
    return model.transform(features)


def _slices(table: Table) -> list[Table]:
    if table.n_rows <= ROWS_PER_BATCH:
        return [table]
    return [table.slice(start, start + ROWS_PER_BATCH) for start in range(0, table.n_rows, ROWS_PER_BATCH)]


def _answer_rows(
    model_id: str, model: Model, rows: Sequence[Any] | np.ndarray, options: RowOptions, threads: int
) -> Batch:
    features = model.schema.read_rows(rows)
    kept = {name: _values_of(name, rows, model.schema) for name in options.keep}
    answers = _answer(model, features, options, threads)
    return Batch(model_id, answers, kept, answers.warnings)


def _values_of(name: str, rows: Sequence[Any] | np.ndarray, schema: Schema) -> list[Any]:
    if isinstance(rows[0], dict):
        if not any(name in row for row in rows):
            raise unknown_column(name, list(rows[0]))
        return [row.get(name) for row in rows]
    names = schema.names_by_position(len(rows[0]))
    if names is None:
        raise InvalidInput(
            "unknown_column", f"Arrays for this model have no column {name!r} to keep; send objects."
        )
    if name not in names:
        raise unknown_column(name, names)
    position = names.index(name)
    return [row[position] for row in rows]
