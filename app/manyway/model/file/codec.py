"""Objects to one JSON document and a list of arrays; and back, by way of records that can be upgraded.

Every tagged value in the document is `{"kind": …, "value": …}`, so a user's text is never taken for a tag.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy import sparse

from manyway.stored import Part

_SCALARS = (str, int, float, type(None))
# The kinds whose fields are not tagged.
_PLAIN_JSON = ("TrainSpec", "Report")


class Record(dict[str, Any]):
    """A stored part as plain values and arrays."""

    def __init__(self, kind: str, /, **fields: Any) -> None:
        super().__init__(fields)
        self.kind = kind


def flatten(root: object, parts: Collection[Part]) -> tuple[bytes, list[np.ndarray]]:
    arrays: list[np.ndarray] = []
    document = _encode(root, arrays, {part.cls: part for part in parts})
    return json.dumps(document, separators=(",", ":")).encode(), arrays


def read_records(document: bytes, arrays: Sequence[np.ndarray]) -> Any:
    return _decode(json.loads(document), dict(enumerate(arrays)))


def build(node: Any, parts: Collection[Part]) -> Any:
    """The objects that records stand for. Of classes, it builds only those of `parts`."""
    if isinstance(node, list | tuple):
        return type(node)(item if isinstance(item, _SCALARS) else build(item, parts) for item in node)
    if not isinstance(node, Record):
        return node
    part = next((part for part in parts if part.kind == node.kind), None)
    if part is None:
        raise ValueError(f"{node.kind!r} is not a part of a model")
    if issubclass(part.cls, BaseModel):
        return part.cls.model_validate(node)
    # A default of today's code must never fill in for a stored value.
    if node.keys() != part.attributes.keys():
        raise ValueError(f"a fault in the fields of {node.kind!r}")
    return part.cls(**{name: build(node[key], parts) for key, name in part.attributes.items()})


def _encode(value: Any, arrays: list[np.ndarray], parts: Mapping[type, Part]) -> Any:
    match value:
        case str() | int() | float() | None:
            return value
        case np.generic():
            return value.item()
        case list():
            return [_encode(item, arrays, parts) for item in value]
        case tuple():
            return {"kind": "tuple", "value": _encode(list(value), arrays, parts)}
        case np.ndarray():
            arrays.append(value)
            return {"kind": "ndarray", "value": len(arrays) - 1}
        case sparse.csr_array():
            arguments = [value.data, value.indices, value.indptr, value.shape]
            return {"kind": "csr_array", "value": _encode(arguments, arrays, parts)}
    part = parts[type(value)]
    if isinstance(value, BaseModel):
        return {"kind": part.kind, "value": value.model_dump(mode="json")}
    fields = {key: _encode(getattr(value, name), arrays, parts) for key, name in part.attributes.items()}
    return {"kind": part.kind, "value": fields}


def _decode(node: Any, unused: dict[int, np.ndarray]) -> Any:
    if isinstance(node, list):
        return [_decode(item, unused) for item in node]
    if not isinstance(node, dict):
        return node
    kind, content = node["kind"], node["value"]
    match kind:
        case "ndarray":
            return unused.pop(content)  # once each, or a small file could stand for a huge model
        case "csr_array":
            return _sparse_matrix(*_decode(content, unused))
        case "tuple":
            return tuple(_decode(content, unused))
    if kind in _PLAIN_JSON:
        return Record(kind, **content)
    return Record(kind, **{key: _decode(field, unused) for key, field in content.items()})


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
