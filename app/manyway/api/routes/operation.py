"""/health, /ready and /metrics"""

from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from manyway import __version__
from manyway.api.http.parameters import TheService

router = APIRouter(tags=["operation"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    version: str = __version__


@router.get("/health")
async def health() -> Health:
    """Answers as long as the server runs. Needs no key."""
    return Health()


@router.get("/ready")
def ready(service: TheService) -> Health:
    """200 if the database, the storage and a worker can be used; else the reason. Needs no key."""
    service.check_ready()
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """For Prometheus."""
    return PlainTextResponse(request.app.state.metrics.text(), media_type="text/plain; version=0.0.4")
