"""The replies of the HTTP API, for both the server and the client. Only pydantic is needed to load them."""

from datetime import datetime
from http import HTTPStatus
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from manyway.spec import ColumnType, Label, TrainSpec

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Item = TypeVar("Item")
_RECEIVED = object()


def _omit_extra_fields(schema: dict[str, Any]) -> None:
    schema.pop("additionalProperties", None)


class Reply(BaseModel):
    """Unknown fields are kept by `received`, and dropped when the server builds a reply from a record."""

    # The server sends no extra fields, so its schemas do not announce any.
    model_config = ConfigDict(extra="allow", json_schema_extra=_omit_extra_fields)

    @classmethod
    def received(cls, document: Any) -> Self:
        """Parse a server's reply, keeping the fields that a newer server adds."""
        return cls.model_validate(document, context=_RECEIVED)

    @model_validator(mode="before")
    @classmethod
    def _drop_unknown_fields(cls, data: Any, info: ValidationInfo) -> Any:
        if info.context is _RECEIVED or not isinstance(data, dict):
            return data
        return {name: data[name] for name in cls.model_fields if name in data}


class ErrorDocument(Reply):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable: for programs to branch on.")
    detail: str = Field(description="The cause and the way out.")
    job_id: str | None = Field(None, description="The job that failed, if one did.")

    @classmethod
    def of(cls, status: int, code: str, detail: str, job_id: str | None = None) -> Self:
        return cls(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, job_id=job_id)


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The `cursor` of the next page; null on the last.")


class ColumnProfile(BaseModel):
    name: str
    type: ColumnType | Literal["matrix"]
    missing: int
    distinct: int | None = Field(description="Different values, missing cells aside; null for a matrix.")
    width: int | None = Field(None, description="The number of features in a matrix.")


class TableProfile(BaseModel):
    rows: int
    columns: list[ColumnProfile]
    preview: list[dict[str, Any]]
    warnings: list[str]


class DatasetSummary(Reply):
    id: str
    rows: int
    created_at: datetime


class Dataset(TableProfile, DatasetSummary):
    pass


class Job(Reply):
    job_id: str
    model_id: str = Field(description="Usable once the job has succeeded.")
    status: JobStatus
    progress: float = Field(ge=0, le=1)
    error: ErrorDocument | None = None
    name: str | None
    attempts: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class ModelSummary(Reply):
    id: str
    name: str | None
    version: int | None
    aliases: list[str]
    strategy: str
    accuracy: float | None
    created_at: datetime


class AliasChange(Reply):
    name: str
    alias: str
    model_id: str | None = Field(description="What the alias means now.")
    previous: str | None = Field(description="What it meant before.")


class ResolvedSpec(TrainSpec):
    """Fit to be posted to /train again."""

    dataset: str | None = Field(description="Null for inline data, which is not kept, and after an import.")
    name: str | None


class ColumnUse(BaseModel):
    name: str
    type: str
    used: bool
    treatment: str


class ModelDetails(ModelSummary):
    classes: list[Label]
    spec: ResolvedSpec
    columns: list[ColumnUse]


class Reason(BaseModel):
    column: str
    value: Any = Field(description="The row's cell.")
    word: str | None = Field(description="In a text column, the word that is meant.")
    contribution: float


class Explanation(BaseModel):
    """base + the reasons' contributions + rest = lead."""

    method: str = Field(
        description="`exact`, `integrated_gradients` or `tree_shap`; for a blend, its members' joined by `+`."
    )
    versus: Label = Field(description="The runner-up.")
    lead: float = Field(description="Of the label over the runner-up.")
    base: float
    reasons: list[Reason] = Field(description="The strongest first.")
    rest: float


class PredictReply(Reply):
    model_id: str
    classes: list[Label]
    labels: list[Label | None] = Field(description="Null where the confidence is below `min_confidence`.")
    probabilities: list[list[float]] | None = Field(None, description="A row per row, in `classes` order.")
    scores: list[list[float]] | None = None
    top_labels: list[list[Label]] | None = Field(None, description="With `top_k`: likeliest first.")
    top_probabilities: list[list[float]] | None = Field(None, description="With `top_k`: theirs.")
    sets: list[list[Label]] | None = Field(None, description="With `coverage`: the labels not ruled out.")
    explanations: list[Explanation] | None = Field(None, description="With `explain`.")
    kept: dict[str, list[Any]] | None = Field(None, description="With `keep`: each column's cells.")
    warnings: list[str]


class TransformReply(Reply):
    model_id: str
    rows: list[list[float]] = Field(description="The filtered features, a row per row.")
    kept: dict[str, list[Any]] | None = Field(None, description="With `keep`: each column's cells.")
    warnings: list[str]
