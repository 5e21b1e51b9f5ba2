"""The stored models. A `reference` is an id, `name`, `name@version` or `name@alias`."""

import io
import shutil
from typing import Literal

from manyway.errors import Conflict, NotFound
from manyway.extras import require_extra
from manyway.model.file.archive import load_model, save_model
from manyway.model.model import Model
from manyway.model.report import Report
from manyway.model.scorers.scorer import Parameters
from manyway.replies import AliasChange, ModelDetails, ModelSummary, Page, ResolvedSpec
from manyway.service.cache import ModelCache
from manyway.service.datasets import Datasets, Upload
from manyway.service.pages import page_of
from manyway.spec import LabelledDataset
from manyway.storage.blobs import Blobs
from manyway.storage.database import Record
from manyway.storage.ids import check_alias, check_name, new_id
from manyway.storage.models import ModelRecords, model_not_found
from manyway.storage.targets import Target
from manyway.training.report.evaluate import evaluate


class Models:
    def __init__(
        self, records: ModelRecords, blobs: Blobs, datasets: Datasets, cache_bytes: int, threads: int
    ) -> None:
        self._records = records
        self._blobs = blobs
        self._datasets = datasets
        self.cache = ModelCache(cache_bytes)
        self._threads = threads

    def load(self, reference: str) -> tuple[Record, Model]:
        record = self._records.get(reference)
        try:
            return record, self._model(record)
        except FileNotFoundError:
            # Deleted since the look-up, in which case a name may mean an older version now.
            if (current := self._records.find(reference)).id == record.id:
                raise model_not_found(reference) from None
            return self.load(current.id)

    def recall(self, reference: str) -> tuple[Record, Model] | None:
        """`load`, provided that it needs no query and no disk."""
        record = self._records.recall(reference)
        model = None if record is None else self.cache.get(record.id)
        return None if record is None or model is None else (record, model)

    def get(self, reference: str) -> ModelDetails:
        record, model = self.load(reference)
        return ModelDetails(
            **dict(_summary(record, self._records.aliases_of([record.id]))),
            classes=list(model.classes),
            spec=ResolvedSpec(**dict(model.spec), dataset=record.dataset_id, name=record.name),
            columns=model.columns(),
        )

    def page(
        self, name: str | None = None, limit: int = 100, cursor: int | None = None
    ) -> Page[ModelSummary]:
        page = self._records.page(name, limit, cursor)
        aliases = self._records.aliases_of([record.id for record in page[0]])
        return page_of(page, lambda record: _summary(record, aliases))

    def set_alias(self, reference: str, alias: str) -> AliasChange:
        record = self._named(reference, alias)
        previous = self._records.move_alias(record.name, alias, record.id)
        return AliasChange(name=record.name, alias=alias, model_id=record.id, previous=previous)

    def delete_alias(self, reference: str, alias: str) -> AliasChange:
        name = self._named(reference, alias).name
        if (previous := self._records.move_alias(name, alias, None)) is None:
            raise NotFound("alias_not_found", f"There is no alias {name}@{alias}. GET /models lists them.")
        return AliasChange(name=name, alias=alias, model_id=None, previous=previous)

    def _named(self, reference: str, alias: str) -> Record:
        check_alias(alias)
        record = self._records.find(reference)
        if record.name is None:
            raise Conflict("model_has_no_name", "An alias belongs to a name; train the model with a `name`.")
        return record

    def metrics(self, reference: str) -> Report:
        return self.load(reference)[1].report

    def parameters(self, reference: str) -> Parameters:
        return self.load(reference)[1].parameters()

    def evaluate(self, reference: str, data: LabelledDataset) -> Report:
        _, model = self.load(reference)
        _, table = self._datasets.load(data.dataset)
        return evaluate(model, table, data.label_map, self._threads)

    def export(self, reference: str, format: Literal["manyway", "onnx"]) -> tuple[str, bytes]:
        """The model's id and its file."""
        record, model = self.load(reference)
        if format == "manyway":
            save_model(model, file := io.BytesIO())
            return record.id, file.getvalue()
        require_extra("onnx", "onnx")
        from manyway.model.onnx_export import to_onnx

        return record.id, to_onnx(model)

    def check_target(self, name: str, target: Target) -> None:
        self._records.check_target(name, target)

    def add(self, upload: Upload, name: str | None) -> ModelDetails:
        if name is not None:
            check_name(name)
        with self._blobs.scratch() as path:
            if isinstance(upload.content, bytes):
                path.write_bytes(upload.content)
            else:
                shutil.copyfile(upload.content, path)
            model = load_model(path, checked=True)
            target = Target.of(model)
            if name is not None:
                self.check_target(name, target)
            blob, model_id = self._blobs.put(path), new_id("mdl")
        with self._records.change(blob) as change:
            self._records.add(change, model_id, name, None, blob, model.summary, target)
        return self.get(model_id)

    def delete(self, reference: str) -> None:
        record = self._records.find(reference)
        self._records.delete(record)
        self.cache.drop(record.id)

    def _model(self, record: Record) -> Model:
        model = self.cache.get(record.id)
        if model is None:
            model = load_model(self._blobs.path(record.blob))
            model.scorer.warm_up()
            self.cache.put(record.id, model)
        return model


def _summary(record: Record, aliases: list[Record]) -> ModelSummary:
    return ModelSummary(
        aliases=[each.alias for each in aliases if each.model_id == record.id],
        id=record.id,
        name=record.name,
        version=record.version,
        created_at=record.created_at,
        **record.summary,
    )
