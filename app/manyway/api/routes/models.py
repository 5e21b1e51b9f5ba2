"""/models"""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from manyway.api.docs import examples
from manyway.api.docs.content import json_content, request_body
from manyway.api.http.bodies import parse, read_json_body
from manyway.api.http.parameters import Cursor, Limit, TheService
from manyway.model.model import Parameters
from manyway.model.report import Report
from manyway.replies import AliasChange, ModelDetails, ModelSummary, Page
from manyway.spec import LabelledDataset

router = APIRouter(prefix="/models", tags=["models"])

Reference = Annotated[
    str,
    Path(
        description="An id, `name@3`, `name@alias`, or `name`: its `production` alias, else the newest.",
        examples=["penguins"],
    ),
]


@router.get("")
def list_models(
    service: TheService, name: str | None = None, limit: Limit = 100, cursor: Cursor = None
) -> Page[ModelSummary]:
    return service.models.page(name, limit, cursor)


@router.get("/{id}")
def get_model(id: Reference, service: TheService) -> ModelDetails:
    """The resolved spec, fit to be posted again, and what was done with each column."""
    return service.models.get(id)


@router.delete("/{id}", status_code=204)
def delete_model(id: Reference, service: TheService) -> None:
    """Delete one version. Its number is never given again."""
    service.models.delete(id)


@router.put("/{id}/aliases/{alias}")
def set_alias(id: Reference, alias: str, service: TheService) -> AliasChange:
    """Make `name@alias` mean this model, in one step."""
    return service.models.set_alias(id, alias)


@router.delete("/{id}/aliases/{alias}")
def delete_alias(id: Reference, alias: str, service: TheService) -> AliasChange:
    """Remove an alias of this model's name, whichever version it means."""
    return service.models.delete_alias(id, alias)


@router.get("/{id}/metrics")
def get_metrics(id: Reference, service: TheService) -> Report:
    """How well the model did in the validation it was trained with."""
    return service.models.metrics(id)


@router.post(
    "/{id}/evaluate", openapi_extra=request_body(json_content(LabelledDataset, examples.EVALUATIONS))
)
async def evaluate_model(id: Reference, request: Request, service: TheService) -> Report:
    """The same report on other labelled rows."""
    body = await read_json_body(request, service.settings)
    return await run_in_threadpool(lambda: service.models.evaluate(id, parse(LabelledDataset, body)))


@router.get("/{id}/parameters", response_model=Parameters)
def get_parameters(id: Reference, service: TheService) -> Response:
    """Weights and intercepts over the preprocessed features."""
    return Response(service.models.parameters(id).model_dump_json(), media_type="application/json")
