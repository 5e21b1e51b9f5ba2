"""Find, describe, evaluate and delete models. A `reference` is an id, `name` or `name@version`."""

from manyway.model.file import load_model
from manyway.model.model import Model, Parameters
from manyway.model.report import Report
from manyway.service.cache import ModelCache
from manyway.service.datasets import Datasets
from manyway.service.replies import ModelDetails, ModelSummary, Page, ResolvedSpec, page_of
from manyway.spec import LabelledDataset
from manyway.storage.blobs import Blobs
from manyway.storage.database import Record
from manyway.storage.models import ModelRecords, model_not_found
from manyway.training.evaluate import evaluate


class Models:
    def __init__(
        self, records: ModelRecords, blobs: Blobs, datasets: Datasets, cache_bytes: int, threads: int
    ) -> None:
        self._records = records
        self._blobs = blobs
        self._datasets = datasets
        self._cache = ModelCache(cache_bytes)
        self._threads = threads

    def load(self, reference: str) -> tuple[Record, Model]:
        record = self._records.get(reference)
        try:
            return record, self._model(record)
        except FileNotFoundError:
            # Deleted since the look-up, in which case a name may mean an older version now.
            if self._records.get(reference).id == record.id:
                raise model_not_found(reference) from None
            return self.load(reference)

    def recall(self, reference: str) -> tuple[Record, Model] | None:
        """`load`, provided that it needs no query and no disk."""
        record = self._records.recall(reference)
        model = None if record is None else self._cache.get(record.id)
        return None if record is None or model is None else (record, model)

    def get(self, reference: str) -> ModelDetails:
        record, model = self.load(reference)
        return ModelDetails(
            **dict(_summary(record)),
            classes=list(model.classes),
            spec=ResolvedSpec(**dict(model.spec), dataset=record.dataset_id, name=record.name),
            columns=model.schema.describe(model.classifier.preprocessor),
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

    def _model(self, record: Record) -> Model:
        model = self._cache.get(record.id)
        if model is None:
            model = load_model(self._blobs.path(record.blob))
            model.classifier.warm_up()
            self._cache.put(record.id, model)
        return model


def _summary(record: Record) -> ModelSummary:
    return ModelSummary(
        id=record.id, name=record.name, version=record.version, created_at=record.created_at, **record.summary
    )
