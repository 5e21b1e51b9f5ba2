"""/predict"""

from collections.abc import Iterable
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from manyway.api.docs import examples
from manyway.api.docs.content import FILE_CONTENT, json_content, request_body
from manyway.api.http.access import PREDICT_ONLY, only_predicts
from manyway.api.http.bodies import JsonBody, read_json_body
from manyway.api.http.errors import EXPECTED_ERRORS, handle_error
from manyway.api.http.parameters import PREDICTION_OPTIONS, TheService
from manyway.api.http.prediction_replies import DOCUMENTED_REPLY, JSON, accepted_type, respond
from manyway.api.http.prediction_requests import FileQuery, parse_matrix_request, parse_query, parse_request
from manyway.api.http.uploads import receive_table
from manyway.errors import InvalidInput
from manyway.replies import PredictReply
from manyway.service.output import json_of
from manyway.service.predictions import Batch, Predictions
from manyway.service.service import Service
from manyway.spec import PredictRequest

router = APIRouter(tags=["prediction"])

# Up to this size, parsing on the event loop costs less than handing over to a thread.
_SMALL_BODY_BYTES = 32 * 2**10


@router.post(
    "/predict",
    response_model=PredictReply,
    responses={200: DOCUMENTED_REPLY},
    openapi_extra=request_body(json_content(PredictRequest, examples.PREDICT_REQUESTS) | FILE_CONTENT),
)
async def predict(request: Request, query: Annotated[FileQuery, Query()], service: TheService) -> Response:
    """Classify JSON `rows` or a stored `dataset`; or, with `model` and the options in the query, a file.

    The reply is JSON unless `Accept` asks for a table.
    """
    media_type = accepted_type(dict(request.scope["headers"]).get(b"accept", b""))
    if request.scope["query_string"]:
        return await _predict_file(request, query, service, media_type)
    body = await read_json_body(request, service.settings)
    if len(body.content) <= _SMALL_BODY_BYTES and media_type == JSON:
        batch = service.predictions.if_quick(parse_request(body, PredictRequest))
        if batch is not None:
            return Response(json_of(batch), media_type=JSON)
    return await respond(
        lambda: _answer_json(body, service.predictions, PREDICT_ONLY in request.scope),
        media_type,
        service.store.folder,
    )


async def _predict_file(request: Request, query: FileQuery, service: Service, media_type: str) -> Response:
    model = query.model
    if model is None:
        raise InvalidInput(
            "invalid_request",
            "query.model is missing. Put it in the query to send a file, or put all options in a JSON body.",
        )
    async with receive_table(request, service, PREDICTION_OPTIONS) as upload:
        return await respond(
            lambda: service.predictions.of_file(model, upload, query, query), media_type, service.store.folder
        )


def _answer_json(body: JsonBody, predictions: Predictions, own_rows_only: bool) -> Iterable[Batch]:
    parsed = parse_matrix_request(body.content)
    if parsed is None:
        request = parse_request(body, PredictRequest)
        if own_rows_only and request.dataset is not None:
            raise only_predicts()
        return predictions.of_request(request.model, request)
    request, matrix = parsed
    return predictions.of_rows(request.model, matrix, request)


class PredictShortcut:
    """Calls `predict` without FastAPI's routing, which takes longer than a small prediction."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/predict" or scope.get("method") != "POST":
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        try:
            response = await predict(request, parse_query(scope["query_string"]), self._service)
        except EXPECTED_ERRORS as error:
            response = await handle_error(request, error)
        await response(scope, receive, send)
