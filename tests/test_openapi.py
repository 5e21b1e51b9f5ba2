"""openapi/openapi.json is current, and says what the service really answers."""

import json
from pathlib import Path

import jsonschema
import pytest

from manyway.api.app import openapi_document
from tests.server import Server

ROOT = Path(__file__).parent.parent
DOCUMENT = openapi_document()
OPERATIONS = {
    f"{method.upper()} {path}": operation
    for path, operations in DOCUMENT["paths"].items()
    for method, operation in operations.items()
}
FILES = {("GET /metrics", "200"), ("GET /models/{id}/export", "200")}


def validate(value, schema):
    jsonschema.validate(value, schema | {"components": DOCUMENT["components"]})


def named_schema(schema):
    return DOCUMENT["components"]["schemas"][schema["$ref"].rpartition("/")[2]]


def test_the_file_is_current():
    saved = json.loads((ROOT / "openapi" / "openapi.json").read_text())
    assert saved == DOCUMENT, "openapi/openapi.json is stale: run `make openapi`"


@pytest.mark.parametrize("name", OPERATIONS)
def test_replies_are_typed(name):
    for status, reply in OPERATIONS[name]["responses"].items():
        if status != "204" and (name, status) not in FILES:
            media_type = (
                "application/json" if status.startswith("2") or "/v2" in name else "application/problem+json"
            )
            assert named_schema(reply["content"][media_type]["schema"])["properties"]


def test_examples_fit_their_schemas():
    bodies = [
        body
        for operation in OPERATIONS.values()
        for message in (operation.get("requestBody", {}), *operation["responses"].values())
        for body in message.get("content", {}).values()
    ]
    examples = [(body["example"], body) for body in bodies if "example" in body]
    examples += [(named["value"], body) for body in bodies for named in body.get("examples", {}).values()]
    assert examples
    for example, body in examples:
        validate(example, body["schema"])


def call(server, name, status, id="", **request):
    """Make a request, and check that the document describes every field of its reply."""
    method, path = name.split()
    reply = server.client.request(method, path.format(id=id), **request)
    assert reply.status_code == status, reply.text
    described = OPERATIONS[name]["responses"]["4XX" if status >= 400 else str(status)]
    schema = described["content"][reply.headers["content-type"]]["schema"]
    validate(reply.json(), named_schema(schema) | {"additionalProperties": False})
    return reply.json()


def test_real_replies_fit_their_schemas(tmp_path):
    penguins = (ROOT / "examples" / "penguins.csv").read_bytes()
    with Server(tmp_path, workers=1) as server:
        dataset = call(server, "POST /datasets", 201, files={"file": ("penguins.csv", penguins)})["id"]
        spec = {"dataset": dataset, "target": "species"}
        job = call(server, "POST /train", 200, json=spec, params={"wait": 300})
        model = job["model_id"]

        for options in ({}, {"scores": True}, {"probabilities": False}, {"top_k": 2, "scores": True}):
            call(server, "POST /predict", 200, json={"model": model, "dataset": dataset, **options})
        for path in ("/health", "/datasets", "/jobs", "/models"):
            call(server, f"GET {path}", 200)
        for path in ("/models/{id}", "/models/{id}/metrics", "/models/{id}/parameters"):
            call(server, f"GET {path}", 200, model)
        call(server, "GET /datasets/{id}", 200, dataset)
        call(server, "GET /jobs/{id}", 200, job["job_id"])
        call(server, "POST /models/{id}/evaluate", 200, model, json={"dataset": dataset})
        call(server, "GET /models/{id}", 404, "unknown")
        call(server, "POST /train", 422, json={**spec, "target": "unknown"})
