"""The app factory."""

from typing import Any

from fastapi import Depends, FastAPI
from starlette.types import ASGIApp

from manyway import __version__
from manyway.api.http.access import Access
from manyway.api.http.errors import install_error_handlers
from manyway.api.http.metrics import Metrics
from manyway.api.http.observer import Observer
from manyway.api.http.parameters import check_query
from manyway.api.openapi import PROBLEM_REPLIES, complete
from manyway.api.routes import datasets, exports, jobs, models, operation, predict, transform
from manyway.api.v2 import routes as v2
from manyway.service.service import Service
from manyway.web import pages


class _Api(FastAPI):
    def __init__(self) -> None:
        super().__init__(
            title="Manyway",
            summary="Multiclass classification as a service: upload a table, train, predict.",
            version=__version__,
            docs_url=None,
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
            exports.router,
            v2.router,
        ):
            self.include_router(router, responses=PROBLEM_REPLIES, dependencies=[Depends(check_query)])
        # Probes and scrapers add parameters of their own.
        self.include_router(operation.router, responses=PROBLEM_REPLIES)
        self.include_router(pages.router)
        install_error_handlers(self)

    def openapi(self) -> dict[str, Any]:
        return complete(super().openapi())


def create_app(service: Service, api_key: str | None) -> ASGIApp:
    api = _Api()
    api.state.service, api.state.metrics = service, Metrics(service)
    guarded = Access(predict.PredictShortcut(api, service), api_key, service.settings.predict_key)
    return Observer(guarded, api.state.metrics, service.settings.access_log)


def openapi_document() -> dict[str, Any]:
    return _Api().openapi()
