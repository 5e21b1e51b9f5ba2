"""A method for each thing that the service does."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import httpx

from manyway.client.bodies import Body, Data, FilePath, Source, file_body, json_body, stored_id
from manyway.client.connection import Connection, error_of, route
from manyway.client.replies import Dataset, Model, Prediction
from manyway.errors import Conflict, InvalidInput, ManywayError
from manyway.model.report import Report
from manyway.replies import AliasChange, DatasetSummary, Job, ModelSummary, TransformReply
from manyway.spec import Label

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

ModelReference = str | ModelSummary
OnProgress = Callable[[Job], object]

# How often `on_progress` is called.
_POLL_SECONDS = 0.25
_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".arrow": "application/vnd.apache.arrow.file",
    ".json": "application/json",
}


class Client:
    """Talks to the server at `url`. The key is MANYWAY_API_KEY unless given.

    Data is a path, a DataFrame, an array, a list of rows, or a stored dataset or its id.
    """

    def __init__(
        self,
        url: str,
        api_key: str | None = None,
        *,
        timeout: float | None = 600,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        key = os.environ.get("MANYWAY_API_KEY") if api_key is None else api_key
        try:
            http = httpx.Client(
                base_url=url if "://" in url else f"http://{url}",
                headers={b"Authorization": f"Bearer {key.strip()}".encode()} if key else None,
                timeout=httpx.Timeout(timeout, connect=10),
                transport=transport,
            )
        except httpx.InvalidURL as error:
            raise InvalidInput("invalid_url", f"{error}. Give a URL like http://localhost:8000.") from None
        self._connection = Connection(http)
        self._call = self._connection.call

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.http.close()

    def upload(self, data: Data, labels: ArrayLike | None = None, **read: Any) -> Dataset:
        """Store a table. Keywords are options of `POST /datasets`, such as `sheet`."""
        with file_body(data, labels) as body:
            return Dataset.received(self._call("POST", "/datasets", params=read, **body))

    def datasets(self, limit: int | None = None) -> list[DatasetSummary]:
        return [DatasetSummary.received(item) for item in self._connection.items("/datasets", limit)]

    def dataset(self, id: str) -> Dataset:
        return Dataset.received(self._call("GET", route("datasets", id)))

    def delete_dataset(self, id: str) -> None:
        self._call("DELETE", route("datasets", id))

    def submit(
        self, data: Source, target: str | None = None, *, labels: ArrayLike | None = None, **spec: Any
    ) -> Job:
        """Queue a job. Keywords are fields of `POST /train`, such as `name` and `strategy`."""
        with self._stored(data, labels) as id:
            return Job.received(
                self._call("POST", "/train", **json_body(spec | {"dataset": id, "target": target}))
            )

    def wait(self, job_id: str, on_progress: OnProgress | None = None) -> Model:
        """The job's model, once there is one. Raises if the job fails or is cancelled."""
        while True:
            job = self.job(job_id, wait=_POLL_SECONDS if on_progress else 5)
            if on_progress:
                on_progress(job)
            if job.error:
                raise error_of(job.error.status, job.error.code, job.error.detail)
            if job.status == "cancelled":
                raise Conflict("job_cancelled", f"Job {job_id} was cancelled.")
            if job.status == "succeeded":
                return self.model(job.model_id)

    def train(
        self,
        data: Source,
        target: str | None = None,
        *,
        labels: ArrayLike | None = None,
        on_progress: OnProgress | None = None,
        **spec: Any,
    ) -> Model:
        """`submit` and `wait`. Ctrl-C cancels the job."""
        job = self.submit(data, target, labels=labels, **spec)
        try:
            return self.wait(job.job_id, on_progress)
        except KeyboardInterrupt:
            with suppress(Conflict):  # It has just ended.
                self.cancel(job.job_id)
            raise

    def jobs(self, status: str | None = None, limit: int | None = None) -> list[Job]:
        return [Job.received(item) for item in self._connection.items("/jobs", limit, status=status)]

    def job(self, job_id: str, wait: float = 0) -> Job:
        return Job.received(self._call("GET", route("jobs", job_id), params={"wait": wait}))

    def cancel(self, job_id: str) -> Job:
        return Job.received(self._call("POST", route("jobs", job_id, "cancel")))

    def predict(self, model: ModelReference, data: Source, **options: Any) -> Prediction:
        """Keywords are options of `POST /predict`, such as `top_k` and `keep`."""
        with _rows(data, options | {"model": _reference(model)}) as request:
            return Prediction.received(self._call("POST", "/predict", **request))

    def predict_to_file(
        self, model: ModelReference, data: Source, output: FilePath, **options: Any
    ) -> list[str]:
        """Stream the answers into a .csv, .arrow or .json file. Returns the warnings that the file lacks."""
        media_type = _MEDIA_TYPES.get(Path(output).suffix.lower())
        if media_type is None:
            raise InvalidInput(
                "invalid_output", f"End the output's name in one of {', '.join(_MEDIA_TYPES)}."
            )
        with _rows(data, options | {"model": _reference(model)}) as request:
            request["headers"] = request.get("headers", {}) | {"Accept": media_type}
            headers = self._connection.download(Path(output), "POST", "/predict", **request)
        return json.loads(headers.get("Manyway-Warnings", "[]"))

    def transform(self, model: ModelReference, data: Source, **options: Any) -> TransformReply:
        """The output of the model's privacy filter."""
        with _rows(data, options) as request:
            return TransformReply.received(self._call("POST", _model_route(model, "transform"), **request))

    def metrics(self, model: ModelReference) -> Report:
        return Report(**self._call("GET", _model_route(model, "metrics")))

    def evaluate(
        self,
        model: ModelReference,
        data: Source,
        *,
        labels: ArrayLike | None = None,
        label_map: Mapping[str, Label] | None = None,
    ) -> Report:
        """The report on other labelled rows."""
        with self._stored(data, labels) as id:
            body = json_body({"dataset": id, "label_map": dict(label_map or {})})
            return Report(**self._call("POST", _model_route(model, "evaluate"), **body))

    def models(self, name: str | None = None, limit: int | None = None) -> list[ModelSummary]:
        return [ModelSummary.received(item) for item in self._connection.items("/models", limit, name=name)]

    def model(self, model: ModelReference) -> Model:
        return Model.received(self._call("GET", _model_route(model)))

    def delete_model(self, model: ModelReference) -> None:
        self._call("DELETE", _model_route(model))

    def set_alias(self, model: ModelReference, alias: str) -> AliasChange:
        return AliasChange.received(self._call("PUT", _model_route(model, "aliases", alias)))

    def delete_alias(self, model: ModelReference, alias: str) -> AliasChange:
        return AliasChange.received(self._call("DELETE", _model_route(model, "aliases", alias)))

    def export_model(
        self, model: ModelReference, output: FilePath, format: Literal["manyway", "onnx"] = "manyway"
    ) -> None:
        self._connection.download(
            Path(output), "GET", _model_route(model, "export"), params={"format": format}
        )

    def import_model(self, path: FilePath, name: str | None = None) -> Model:
        with Path(path).open("rb") as file:
            headers = {"Content-Type": "application/octet-stream"}
            return Model.received(
                self._call("POST", "/models/import", params={"name": name}, content=file, headers=headers)
            )

    @contextmanager
    def _stored(self, source: Any, labels: ArrayLike | None) -> Iterator[str]:
        """A dataset's id. Data uploaded for one request is deleted after it; a job keeps its inputs."""
        if id := stored_id(source):
            if labels is not None:
                raise InvalidInput("invalid_request", "A stored dataset has its labels. Name its `target`.")
            yield id
            return
        id = self.upload(source, labels).id
        try:
            yield id
        finally:
            with suppress(ManywayError):  # A leftover must not hide the request's own outcome.
                self.delete_dataset(id)


def _reference(model: ModelReference) -> str:
    return model if isinstance(model, str) else model.id


def _model_route(model: ModelReference, *rest: str) -> str:
    return route("models", _reference(model), *rest)


@contextmanager
def _rows(source: Source, options: dict[str, Any]) -> Iterator[Body]:
    """With a file, options go in the query; otherwise all is one JSON document."""
    given = {name: value for name, value in options.items() if value is not None}
    if id := stored_id(source):
        yield json_body(given | {"dataset": id})
    elif isinstance(source, list | tuple):
        yield json_body(given | {"rows": source})
    else:
        with file_body(source) as body:
            yield body | {"params": given}
