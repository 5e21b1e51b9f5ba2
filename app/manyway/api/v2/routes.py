"""/v2: the Open Inference Protocol over REST."""

from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from manyway import __version__
from manyway.api.docs import examples
from manyway.api.docs.content import json_content, request_body
from manyway.api.http.bodies import JsonBody, json_response, parse, read_json_body
from manyway.api.http.parameters import TheService
from manyway.api.v2.tensors import (
    InferReply,
    InferRequest,
    ModelMetadata,
    ServerMetadata,
    TensorMetadata,
    rows_of,
)
from manyway.service.service import Service
from manyway.spec import PredictOptions

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])


class Readiness(BaseModel):
    ready: bool = True


async def _reference(request: Request) -> str:
    return "@".join(request.path_params.values())


Reference = Annotated[str, Depends(_reference)]
JsonLength = Annotated[int | None, Header(ge=0, description="Of the JSON, if binary tensor data follows it.")]


@router.get("")
async def describe_server() -> ServerMetadata:
    return ServerMetadata(name="manyway", version=__version__, extensions=["binary_tensor_data"])


@router.get("/health/live")
async def server_is_live() -> Readiness:
    return Readiness()


@router.get("/health/ready")
def server_is_ready(service: TheService) -> Readiness:
    service.check_ready()
    return Readiness()


def model_is_ready(name: str, reference: Reference, service: TheService) -> Readiness:
    service.models.load(reference)
    return Readiness()


def describe_model(name: str, reference: Reference, service: TheService) -> ModelMetadata:
    """The inputs are the model's columns, in the order of one `[n, d]` tensor."""
    record, model = service.models.load(reference)
    versions = service.models.page(record.name, limit=1000).items if record.name else []
    return ModelMetadata(
        name=name,
        versions=[str(each.version) for each in reversed(versions)],
        platform="manyway",
        inputs=[
            TensorMetadata(
                name=column.name,
                datatype="FP64" if column.type in ("number", "matrix") else "BYTES",
                shape=[-1, column.width] if column.type == "matrix" else [-1],
            )
            for column in model.schema.inputs
        ],
        outputs=[
            TensorMetadata(name="predict", datatype=_label_type(model.classes), shape=[-1]),
            TensorMetadata(name="predict_proba", datatype="FP64", shape=[-1, len(model.classes)]),
        ],
    )


async def infer(
    name: str,
    reference: Reference,
    request: Request,
    service: TheService,
    inference_header_content_length: JsonLength = None,
) -> Response:
    body = await read_json_body(request, service.settings)
    cut = len(body.content) if inference_header_content_length is None else inference_header_content_length
    head = body._replace(content=body.content[:cut])
    return await run_in_threadpool(
        lambda: json_response(_infer(name, reference, head, body.content[cut:], service))
    )


def _infer(name: str, reference: str, head: JsonBody, binary: bytes, service: Service) -> dict[str, Any]:
    asked = parse(InferRequest, head)
    record, _ = service.models.load(reference)
    [batch] = service.predictions.of_rows(record.id, rows_of(asked.inputs, binary), PredictOptions())
    reply = batch.answers.reply()
    labels, probabilities = reply["labels"], reply["probabilities"]
    outputs = {
        "predict": {"datatype": _label_type(labels), "shape": [len(labels)], "data": labels},
        "predict_proba": {"datatype": "FP64", "shape": probabilities.shape, "data": probabilities.ravel()},
    }
    wanted = [str(output.name) for output in asked.outputs or ()] or list(outputs)
    optional = {"model_version": record.version and str(record.version), "id": asked.id}
    return {
        "model_name": name,
        **{key: value for key, value in optional.items() if value is not None},
        "parameters": {"model_id": record.id}
        | {key: orjson.dumps(reply[key]).decode() for key in ("classes", "warnings")},
        "outputs": [{"name": output, **outputs[output]} for output in wanted],
    }


def _label_type(labels: list[Any]) -> str:
    return "INT64" if isinstance(labels[0], int) else "BYTES"


async def _version(version: str) -> None:
    """A number or an alias. It is only declared here; `_reference` reads it."""


for _path, _suffix, _declared in (
    ("/models/{name}", "", []),
    ("/models/{name}/versions/{version}", "_by_version", [Depends(_version)]),
):
    router.get(_path, name=f"describe_model{_suffix}", dependencies=_declared)(describe_model)
    router.get(f"{_path}/ready", name=f"model_is_ready{_suffix}", dependencies=_declared)(model_is_ready)
    router.post(
        f"{_path}/infer",
        name=f"infer{_suffix}",
        dependencies=_declared,
        response_model=InferReply,
        openapi_extra=request_body(json_content(InferRequest, examples.INFER_REQUESTS)),
    )(infer)
