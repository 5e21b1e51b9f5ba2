"""/predict"""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field
from starlette.types import ASGIApp, Receive, Scope, Send

from manyway.api import examples
from manyway.api.bodies import json_response, parse_predict_request, read_json_body
from manyway.api.openapi import FILE_CONTENT, example_reply, json_content, request_body
from manyway.api.parameters import TheService
from manyway.api.problems import EXPECTED_ERRORS, handle_error
from manyway.api.uploads import receive_upload
from manyway.errors import InvalidInput
from manyway.service.service import Service
from manyway.spec import Label, PredictOptions, PredictRequest, ReadOptions

router = APIRouter(tags=["prediction"])

# Up to this size, parsing on the event loop costs less than handing over to a thread.
_SMALL_BODY_BYTES = 32 * 2**10


class FileQuery(PredictOptions, ReadOptions):
    model: str | None = Field(None, description="Given here, it makes the body a file of rows.")


class PredictReply(BaseModel):
    model_id: str
    classes: list[Label]
    labels: list[Label]
    probabilities: list[list[float]] | None = Field(None, description="A row per row, in `classes` order.")
    scores: list[list[float]] | None = None
    top_labels: list[list[Label]] | None = Field(None, description="With `top_k`: likeliest first.")
    top_probabilities: list[list[float]] | None = Field(None, description="With `top_k`: theirs.")
    warnings: list[str]


@router.post(
    "/predict",
    response_model=PredictReply,
    responses={200: example_reply(examples.PREDICTION)},
    openapi_extra=request_body(json_content(PredictRequest, examples.PREDICT_REQUESTS) | FILE_CONTENT),
)
async def predict(request: Request, query: Annotated[FileQuery, Query()], service: TheService) -> Response:
    """Classify JSON `rows` or a stored `dataset`; or, with `model` and the options in the query, a file."""
    model = query.model
    if model is None:
        raise InvalidInput(
            "invalid_request",
            "query.model is missing. Put it in the query to send a file, or put all options in a JSON body.",
        )
    async with receive_upload(request, service) as upload:
        return await run_in_threadpool(
            lambda: json_response(service.models.predict_file(model, upload, query, query))
        )


class PredictJson:
    """Answers POST /predict without a query ahead of the framework, which costs more than a prediction."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._models = service.models
        self._max_bytes = service.settings.max_json_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/predict" or scope.get("method") != "POST" or scope["query_string"]:
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        try:
            response = await self._respond(await read_json_body(request, self._max_bytes))
        except EXPECTED_ERRORS as error:
            response = await handle_error(request, error)
        await response(scope, receive, send)

    async def _respond(self, body: bytes) -> Response:
        if len(body) <= _SMALL_BODY_BYTES:
            reply = self._models.predict_if_quick(parse_predict_request(body))
            if reply is not None:
                return json_response(reply)
        return await run_in_threadpool(
            lambda: json_response(self._models.predict(parse_predict_request(body)))
        )
