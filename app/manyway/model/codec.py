"""Dataclasses of plain values and arrays, to one JSON document and a list of arrays, and back.

Every JSON object in the document is `{"kind": …, "value": …}`, so a user's text is never taken for a tag.
"""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy import sparse

_SCALARS = (str, int, float, type(None))


def flatten(root: object) -> tuple[bytes, list[np.ndarray]]:
    arrays: list[np.ndarray] = []
    return json.dumps(_encode(root, arrays), separators=(",", ":")).encode(), arrays


def rebuild(document: bytes, arrays: Sequence[np.ndarray], allowed: Mapping[str, type]) -> Any:
    """The inverse of `flatten`. Of classes, it builds only those in `allowed`."""
    return _decode(json.loads(document), arrays, allowed)


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    return {"kind": type(value).__name__, "value": _encode_content(value, arrays)}


def _encode_content(value: Any, arrays: list[np.ndarray]) -> Any:
    match value:
        case np.ndarray():
            arrays.append(value)
            return len(arrays) - 1
        case sparse.csr_array():
            return _encode([value.data, value.indices, value.indptr, value.shape], arrays)
        case tuple():
            return _encode(list(value), arrays)
        case dict():
            return _encode([list(value), list(value.values())], arrays)
        case BaseModel():
            return value.model_dump(mode="json")
    return {field.name: _encode(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}


def _decode(node: Any, arrays: Sequence[np.ndarray], allowed: Mapping[str, type]) -> Any:
    if isinstance(node, list):
        return [_decode(item, arrays, allowed) for item in node]
    if not isinstance(node, dict):
        return node
    kind, content = node["kind"], node["value"]
    match kind:
        case "ndarray":
            return arrays[content]
        case "csr_array":
            *parts, shape = _decode(content, arrays, allowed)
            matrix = sparse.csr_array(tuple(parts), shape=shape)
            matrix.check_format()  # SciPy's products trust the indices
            return matrix
        case "tuple":
            return tuple(_decode(content, arrays, allowed))
        case "dict":
            return dict(zip(*_decode(content, arrays, allowed), strict=True))
    if kind not in allowed:
        raise ValueError(f"{kind!r} is not a part of a model")
    cls = allowed[kind]
    if issubclass(cls, BaseModel):
        return cls.model_validate(content)
    return cls(**{name: _decode(field, arrays, allowed) for name, field in content.items()})
