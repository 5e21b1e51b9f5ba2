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
    return _decode(json.loads(document), dict(enumerate(arrays)), allowed)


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


def _decode(node: Any, arrays: dict[int, np.ndarray], allowed: Mapping[str, type]) -> Any:
    if isinstance(node, list):
        return [_decode(item, arrays, allowed) for item in node]
    if not isinstance(node, dict):
        return node
    kind, content = node["kind"], node["value"]
    match kind:
        case "ndarray":
            return arrays.pop(content)  # once each, or a small file could stand for a huge model
        case "csr_array":
            return _sparse_matrix(*_decode(content, arrays, allowed))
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


def _sparse_matrix(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    """Products trust the indices, and SciPy's own check passes any row starts that end in 0."""
    n_rows, n_columns = shape
    if not (
        columns.dtype.kind == starts.dtype.kind == "i"
        and starts.shape == (n_rows + 1,)
        and starts[0] == 0
        and values.shape == columns.shape == (starts[-1],)
        and (starts[1:] >= starts[:-1]).all()
        and ((columns >= 0) & (columns < n_columns)).all()
    ):
        raise ValueError("a fault in the indices of a sparse matrix")
    return sparse.csr_array((values, columns, starts), shape=shape)
