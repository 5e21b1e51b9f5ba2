"""Find, describe, use and delete models. A `reference` is an id, `name` or `name@version`."""

from typing import Any

from manyway.errors import InvalidInput
from manyway.jobs.cores import available_cores
from manyway.model.file import load_model
from manyway.model.model import Model, Parameters
from manyway.model.report import Report
from manyway.service.cache import ModelCache
from manyway.service.datasets import Datasets, Upload
from manyway.service.replies import ModelDetails, ModelSummary, Page, ResolvedSpec, page_of
from manyway.spec import LabelledDataset, PredictOptions, PredictRequest, ReadOptions
from manyway.storage.blobs import Blobs
from manyway.storage.database import Record
from manyway.storage.models import ModelRecords, model_not_found
from manyway.tables.features import Features
from manyway.training.evaluate import evaluate

# Rows × model bytes that take about a millisecond.
_QUICK_WORK = 4 * 2**20


class Models:
    def __init__(self, records: ModelRecords, blobs: Blobs, datasets: Datasets, cache_bytes: int) -> None:
        self._records = records
        self._blobs = blobs
        self._datasets = datasets
        self._cache = ModelCache(cache_bytes)
        self._threads = available_cores()

    def load(self, reference: str) -> tuple[Record, Model]:
        record = self._records.get(reference)
        try:
            return record, self._model(record)
        except FileNotFoundError:
            # Deleted since the look-up, in which case a name may mean an older version now.
            if self._records.get(reference).id == record.id:
                raise model_not_found(reference) from None
            return self.load(reference)

    def get(self, reference: str) -> ModelDetails:
        record, model = self.load(reference)
        return ModelDetails(
            **dict(_summary(record)),
            classes=list(model.classes),
            spec=ResolvedSpec(**dict(model.spec), dataset=record.dataset_id, name=record.name),
            columns=model.schema.describe(),
        )

    def page(
        self, name: str | None = None, limit: int = 100, cursor: int | None = None
    ) -> Page[ModelSummary]:
        return page_of(self._records.page(name, limit, cursor), _summary)

    def metrics(self, reference: str) -> Report:
        return self.load(reference)[1].report

    def parameters(self, reference: str) -> Parameters:
        return self.load(reference)[1].parameters()

    def evaluate(self, reference: str, data: LabelledDataset) -> Report:
        _, model = self.load(reference)
        _, table = self._datasets.load(data.dataset)
        return evaluate(model, table, data.label_map, self._threads)

    def delete(self, reference: str) -> None:
        record = self._records.get(reference)
        self._records.delete(record)
        self._cache.drop(record.id)

    def predict(self, request: PredictRequest) -> dict[str, Any]:
        record, model = self.load(request.model)
        if request.rows is not None and request.dataset is None:
            features = model.schema.read_rows(request.rows)
        elif request.dataset is not None and request.rows is None:
            features = model.schema.read(self._datasets.load(request.dataset)[1])
        else:
            raise InvalidInput("invalid_request", "Give exactly one of rows and dataset.")
        return _answer(record, model, features, request, self._threads)

    def predict_if_quick(self, request: PredictRequest) -> dict[str, Any] | None:
        """`predict`, provided that it needs no query, no disk and little arithmetic."""
        if request.rows is None or request.dataset is not None:
            return None
        record = self._records.recall(request.model)
        model = None if record is None else self._cache.get(record.id)
        if record is None or model is None or len(request.rows) * model.nbytes > _QUICK_WORK:
            return None
        return _answer(record, model, model.schema.read_rows(request.rows), request)

    def predict_file(
        self, reference: str, upload: Upload, reading: ReadOptions, options: PredictOptions
    ) -> dict[str, Any]:
        record, model = self.load(reference)
        table = self._datasets.read(upload, reading, expected=model.schema)
        reply = _answer(record, model, model.schema.read(table), options, self._threads)
        reply["warnings"] = list(dict.fromkeys([*table.warnings, *reply["warnings"]]))
        return reply

    def _model(self, record: Record) -> Model:
        model = self._cache.get(record.id)
        if model is None:
            model = load_model(self._blobs.path(record.blob))
            model.classifier.warm_up()
            self._cache.put(record.id, model)
        return model


def _answer(
    record: Record, model: Model, features: Features, options: PredictOptions, threads: int = 1
) -> dict[str, Any]:
    return {"model_id": record.id, **model.predict(features, threads).reply(options)}


def _summary(record: Record) -> ModelSummary:
    return ModelSummary(
        id=record.id, name=record.name, version=record.version, created_at=record.created_at, **record.summary
    )
