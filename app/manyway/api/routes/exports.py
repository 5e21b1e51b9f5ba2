"""/models/{id}/export and /models/import"""

from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from manyway.api.docs.content import FILE_CONTENT, request_body
from manyway.api.http.parameters import TheService
from manyway.api.http.uploads import receive_upload
from manyway.api.routes.models import Reference
from manyway.replies import ModelDetails

router = APIRouter(prefix="/models", tags=["models"])

_BINARY = "application/octet-stream"
_MODEL_FILE: dict[str, Any] = {name: FILE_CONTENT[name] for name in (_BINARY, "multipart/form-data")}


@router.get(
    "/{id}/export", response_class=Response, responses={200: {"content": {_BINARY: FILE_CONTENT[_BINARY]}}}
)
def export_model(
    id: Reference, service: TheService, format: Literal["manyway", "onnx"] = "manyway"
) -> Response:
    """The model as one file. That of a kernel model holds training rows."""
    model_id, content = service.models.export(id, format)
    return Response(
        content, 200, {"Content-Disposition": f'attachment; filename="{model_id}.{format}"'}, _BINARY
    )


@router.post("/import", status_code=201, openapi_extra=request_body(_MODEL_FILE))
async def import_model(request: Request, service: TheService, name: str | None = None) -> ModelDetails:
    """Store an exported `manyway` file under a new id, and as the next version of `name` if that is given."""
    async with receive_upload(request, service) as upload:
        return await run_in_threadpool(service.models.add, upload, name)
