"""The parts of the OpenAPI document that FastAPI cannot derive, because routes read their own bodies."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from manyway.api import examples, model_examples
from manyway.api.access import OPEN_PATHS
from manyway.api.problems import MEDIA_TYPE, ProtocolError
from manyway.api.tensors import InferRequest
from manyway.service.replies import Problem
from manyway.spec import LabelledDataset, PredictRequest, RowsRequest, TrainRequest

_REFERENCE = "#/components/schemas/{model}"
_REFERENCED: list[type[BaseModel]] = [
    TrainRequest,
    PredictRequest,
    RowsRequest,
    LabelledDataset,
    InferRequest,
    Problem,
    ProtocolError,
]
_BINARY = {"type": "string", "format": "binary"}

FILE_CONTENT: dict[str, Any] = {
    "multipart/form-data": {
        "schema": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
    },
    "text/csv": {"schema": {"type": "string"}, "example": examples.CSV},
    "application/octet-stream": {"schema": _BINARY},
}


def _schema(kind: type[BaseModel]) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=kind.__name__)}


PROBLEM_REPLIES: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "description": "The request was refused; `detail` says why.",
        "content": {MEDIA_TYPE: {"schema": _schema(Problem), "example": examples.PROBLEM}},
    },
    "5XX": {"description": "The server failed.", "content": {MEDIA_TYPE: {"schema": _schema(Problem)}}},
}


def json_content(kind: type[BaseModel], named_examples: dict[str, Any]) -> dict[str, Any]:
    wrapped = {name: {"value": value} for name, value in named_examples.items()}
    return {"application/json": {"schema": _schema(kind), "examples": wrapped}}


def request_body(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


def example_reply(example: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"example": example}}}


def complete(document: dict[str, Any]) -> dict[str, Any]:
    """Add the schemas referred to above, the key, and examples from which FastAPI would drop the nulls."""
    _, schemas = models_json_schema([(kind, "validation") for kind in _REFERENCED], ref_template=_REFERENCE)
    components = document["components"]
    components["schemas"] = dict(sorted((schemas["$defs"] | components["schemas"]).items()))
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}, {}]
    for path in OPEN_PATHS & document["paths"].keys():
        document["paths"][path]["get"]["security"] = []
    for path, operations in document["paths"].items():
        for operation in operations.values() if path.startswith("/v2") else ():
            for status in PROBLEM_REPLIES:
                operation["responses"][status]["content"] = {
                    "application/json": {"schema": _schema(ProtocolError)}
                }
    for path, example in model_examples.REPLIES_BY_PATH.items():
        document["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["example"] = example
    return document
