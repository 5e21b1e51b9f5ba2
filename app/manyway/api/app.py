"""The app factory."""

from typing import Any, Literal

from fastapi import APIRouter, FastAPI
from pydantic import BaseModel
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.types import ASGIApp

from manyway import __version__
from manyway.api import datasets, jobs, models, predict, transform
from manyway.api.access import RequireKey
from manyway.api.openapi import PROBLEM_REPLIES, complete
from manyway.api.problems import handle_error, install_error_handlers
from manyway.service.service import Service

operation = APIRouter(tags=["operation"])


class Health(BaseModel):
    status: Literal["ok"]
    version: str


@operation.get("/health")
async def health() -> Health:
    """Answers as long as the server runs. Needs no key."""
    return Health(status="ok", version=__version__)


class _Api(FastAPI):
    def __init__(self) -> None:
        super().__init__(
            title="Manyway",
            summary="Multiclass classification as a service: upload a table, train, predict.",
            version=__version__,
            redoc_url=None,
            separate_input_output_schemas=False,
            generate_unique_id_function=lambda route: route.name,
        )
        for router in (
            datasets.router,
            jobs.router,
            predict.router,
            transform.router,
            models.router,
            operation,
        ):
            self.include_router(router, responses=PROBLEM_REPLIES)
        install_error_handlers(self)

    def openapi(self) -> dict[str, Any]:
        return complete(super().openapi())


def create_app(service: Service, api_key: str | None) -> ASGIApp:
    api = _Api()
    api.state.service = service
    app = ServerErrorMiddleware(predict.PredictShortcut(api, service), handler=handle_error)
    return app if api_key is None else RequireKey(app, api_key)


def openapi_document() -> dict[str, Any]:
    return _Api().openapi()
