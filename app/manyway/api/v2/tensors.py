"""The Open Inference Protocol's documents, and its tensors as rows."""

import math
import struct
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, model_validator

from manyway.api.http.parameters import PREDICTION_OPTIONS
from manyway.errors import InvalidInput

DTYPES = {
    "BOOL": "?",
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}


class TensorMetadata(BaseModel):
    name: str
    datatype: str
    shape: list[int]


class InputParameters(BaseModel):
    binary_data_size: int | None = Field(None, ge=0, description="Of its data, which follows the JSON.")


class Input(TensorMetadata):
    shape: list[Annotated[int, Field(ge=1)]] = Field(min_length=1, max_length=2)
    parameters: InputParameters | None = None
    data: Any = Field(None, description="Flat or nested; null is a missing cell.")


class _WithoutOptions(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _refuse_options(cls, fields: Any) -> Any:
        """Clients add parameters of their own, so only those that ask for another answer are refused."""
        if isinstance(fields, dict):
            parameters = fields.get("parameters")
            given = {*fields, *(parameters if isinstance(parameters, dict) else ())}
            # `classification` is Triton's top_k.
            if stray := sorted(given & {*PREDICTION_OPTIONS, "classification"}):
                raise ValueError(f"{', '.join(stray)} would have no effect here; POST /predict takes options")
        return fields


class WantedOutput(_WithoutOptions):
    name: Literal["predict", "predict_proba"]


class InferRequest(_WithoutOptions):
    id: str | None = None
    inputs: list[Input] = Field(min_length=1, description="One `[n, d]` tensor, or one per column.")
    outputs: list[WantedOutput] | None = None


class Output(TensorMetadata):
    data: list[Any]


class InferReply(BaseModel):
    model_name: str
    model_version: str | None = None
    id: str | None = None
    parameters: dict[str, str] = Field(description="`model_id`, and `classes` and `warnings` as JSON.")
    outputs: list[Output]


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


def rows_of(inputs: list[Input], binary: bytes) -> np.ndarray | list[dict[str, Any]]:
    """`binary` holds the data of the inputs that have a `binary_data_size`, one after another."""
    columns, start = {}, 0
    for tensor in inputs:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if tensor.name in columns or tensor.shape[0] != inputs[0].shape[0]:
            raise _refusal(tensor, "must have a name of its own, and as many rows as the first")
        if tensor.datatype not in ("BYTES", *DTYPES):
            raise _refusal(tensor, "has an unknown datatype")
        cells = _from_json(tensor) if size is None else _from_bytes(tensor, binary[start : start + size])
        if cells.size != math.prod(tensor.shape):
            raise _refusal(tensor, f"has {cells.size} values, which does not fit its shape")
        columns[tensor.name], start = cells.reshape(tensor.shape), start + (size or 0)
    if len(inputs) == 1 and len(inputs[0].shape) == 2:
        return columns[inputs[0].name]
    lists = [(cells.ravel() if cells.size == len(cells) else cells).tolist() for cells in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _from_json(tensor: Input) -> np.ndarray:
    """The values unconverted, so that cells are read by the rules of any other JSON row."""
    if not isinstance(tensor.data, list):
        raise _refusal(tensor, "needs its `data` as a list")
    is_nested = all(isinstance(row, list) for row in tensor.data)
    return np.fromiter((cell for row in tensor.data for cell in row) if is_nested else tensor.data, object)


def _from_bytes(tensor: Input, data: bytes) -> np.ndarray:
    try:
        if tensor.datatype != "BYTES":
            return np.frombuffer(data, DTYPES[tensor.datatype])
        texts, start = [], 0
        while start < len(data):
            (length,) = struct.unpack_from("<I", data, start)
            texts.append(struct.unpack_from(f"{length}s", data, start + 4)[0].decode())
            start += 4 + length
        return np.array(texts, object)
    except (ValueError, struct.error):
        raise _refusal(tensor, "has binary data that is cut short, or text that is not UTF-8") from None


def _refusal(tensor: Input, fault: str) -> InvalidInput:
    return InvalidInput("invalid_tensor", f"The input {tensor.name[:60]!r} {fault}.")
