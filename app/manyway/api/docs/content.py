"""OpenAPI descriptions of bodies. FastAPI cannot derive them, because routes read their own bodies."""

from typing import Any

from pydantic import BaseModel

from manyway.api.docs import examples

REF_TEMPLATE = "#/components/schemas/{model}"
_BINARY = {"type": "string", "format": "binary"}

FILE_CONTENT: dict[str, Any] = {
    "multipart/form-data": {
        "schema": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
    },
    "text/csv": {"schema": {"type": "string"}, "example": examples.CSV},
    "application/octet-stream": {"schema": _BINARY},
}


def schema_ref(kind: type[BaseModel]) -> dict[str, str]:
    return {"$ref": REF_TEMPLATE.format(model=kind.__name__)}


def json_content(kind: type[BaseModel], named_examples: dict[str, Any]) -> dict[str, Any]:
    wrapped = {name: {"value": value} for name, value in named_examples.items()}
    return {"application/json": {"schema": schema_ref(kind), "examples": wrapped}}


def request_body(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


def example_reply(example: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"example": example}}}
