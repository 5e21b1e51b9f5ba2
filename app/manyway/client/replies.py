"""The server's replies as objects. Fields that a newer server adds are kept."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict

from manyway.spec import Label


class Reply(BaseModel):
    model_config = ConfigDict(extra="allow")


class DatasetSummary(Reply):
    id: str
    rows: int
    created_at: datetime


class Dataset(DatasetSummary):
    columns: list[dict[str, Any]]
    preview: list[dict[str, Any]]
    warnings: list[str]


class Problem(Reply):
    status: int
    code: str
    detail: str


class Job(Reply):
    job_id: str
    model_id: str
    status: str
    progress: float
    error: Problem | None
    name: str | None
    attempts: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class ModelSummary(Reply):
    id: str
    name: str | None
    version: int | None
    aliases: list[str]
    strategy: str
    accuracy: float | None
    created_at: datetime


class Model(ModelSummary):
    classes: list[Label]
    spec: dict[str, Any]
    columns: list[dict[str, Any]]


class AliasChange(Reply):
    name: str
    alias: str
    model_id: str | None
    previous: str | None


class RowsReply(Reply):
    model_id: str
    kept: dict[str, list[Any]] | None = None
    warnings: list[str]


class Prediction(RowsReply):
    classes: list[Label]
    labels: list[Label | None]
    probabilities: list[list[float]] | None = None
    scores: list[list[float]] | None = None
    top_labels: list[list[Label]] | None = None
    top_probabilities: list[list[float]] | None = None
    sets: list[list[Label]] | None = None
    explanations: list[dict[str, Any]] | None = None


class Transformed(RowsReply):
    rows: list[list[float]]
