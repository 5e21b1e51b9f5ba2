"""Completes the OpenAPI document that FastAPI generates."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from manyway.api.docs import examples, model_examples
from manyway.api.docs.content import REF_TEMPLATE, schema_ref
from manyway.api.http.access import OPEN_PATHS
from manyway.api.http.errors import MEDIA_TYPE, ProtocolError
from manyway.api.v2.tensors import InferRequest
from manyway.replies import ErrorDocument
from manyway.spec import LabelledDataset, PredictRequest, RowsRequest, TrainRequest

_REFERENCED: list[type[BaseModel]] = [
    TrainRequest,
    PredictRequest,
    RowsRequest,
    LabelledDataset,
    InferRequest,
    ErrorDocument,
    ProtocolError,
]
PROBLEM_REPLIES: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "description": "The request was refused; `detail` says why.",
        "content": {MEDIA_TYPE: {"schema": schema_ref(ErrorDocument), "example": examples.PROBLEM}},
    },
    "5XX": {
        "description": "The server failed.",
        "content": {MEDIA_TYPE: {"schema": schema_ref(ErrorDocument)}},
    },
}


def complete(document: dict[str, Any]) -> dict[str, Any]:
    """Add the schemas referred to above, the key, and examples from which FastAPI would drop the nulls."""
    _, schemas = models_json_schema([(kind, "validation") for kind in _REFERENCED], ref_template=REF_TEMPLATE)
    components = document["components"]
    components["schemas"] = schemas["$defs"] | components["schemas"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}, {}]
    for path in OPEN_PATHS & document["paths"].keys():
        document["paths"][path]["get"]["security"] = []
    for path, operations in document["paths"].items():
        for operation in operations.values() if path.startswith("/v2") else ():
            for status in PROBLEM_REPLIES:
                operation["responses"][status]["content"] = {
                    "application/json": {"schema": schema_ref(ProtocolError)}
                }
    for path, example in model_examples.REPLIES_BY_PATH.items():
        document["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["example"] = example
    return _with_public_names(document)


def _with_public_names(document: dict[str, Any]) -> dict[str, Any]:
    """Generated clients know the error document's schema by RFC 9457's word, `Problem`."""
    text = json.dumps(document).replace(f'{ErrorDocument.__name__}"', 'Problem"')
    renamed = json.loads(text)
    renamed["components"]["schemas"] = dict(sorted(renamed["components"]["schemas"].items()))
    return renamed
