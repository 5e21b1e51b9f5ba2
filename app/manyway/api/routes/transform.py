"""/models/{id}/transform"""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from manyway.api.docs import examples
from manyway.api.docs.content import FILE_CONTENT, json_content, request_body
from manyway.api.http.bodies import read_json_body
from manyway.api.http.parameters import PREDICTION_OPTIONS, TheService
from manyway.api.http.prediction_replies import TABLE_CONTENT, accepted_type, respond
from manyway.api.http.prediction_requests import parse_request
from manyway.api.http.uploads import receive_table
from manyway.api.routes.models import Reference
from manyway.replies import TransformReply
from manyway.spec import ReadOptions, RowOptions, RowsRequest

router = APIRouter(tags=["prediction"])

# The last is what curl calls a body unless told otherwise.
_JSON_TYPES = ("", "application/json", "application/x-www-form-urlencoded")


class TransformQuery(RowOptions, ReadOptions):
    pass


@router.post(
    "/models/{id}/transform",
    response_model=TransformReply,
    responses={200: {"content": TABLE_CONTENT}},
    openapi_extra=request_body(json_content(RowsRequest, examples.TRANSFORM_REQUESTS) | FILE_CONTENT),
)
async def transform(
    id: Reference, request: Request, query: Annotated[TransformQuery, Query()], service: TheService
) -> Response:
    """The privacy filter's output for JSON `rows`, a stored `dataset` or a file.

    The body is a file if the query has an option, or if its media type is not JSON.
    """
    predictions, folder = service.predictions, service.store.folder
    media_type = accepted_type(dict(request.scope["headers"]).get(b"accept", b""))
    if request.query_params or request.headers.get("content-type", "").partition(";")[0] not in _JSON_TYPES:
        async with receive_table(request, service, PREDICTION_OPTIONS) as upload:
            return await respond(lambda: predictions.of_file(id, upload, query, query), media_type, folder)
    body = await read_json_body(request, service.settings)
    return await respond(
        lambda: predictions.of_request(id, parse_request(body, RowsRequest)), media_type, folder
    )
