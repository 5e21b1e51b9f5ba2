"""A user's data as the body of a request.

NumPy and pyarrow are imported only for data that needs them, so that the client loads quickly.
"""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from pydantic_core import to_json

from manyway.errors import InvalidInput
from manyway.replies import DatasetSummary

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike

_DATASET_ID = re.compile(r"ds_[0-9a-f]+")
# JSON up to the next NaN or Infinity that stands outside a string, and that constant.
_UP_TO_CONSTANT = re.compile(rb'((?:[^"NI-]++|-(?!I)|"(?:[^"\\]++|\\.)*+")*+)(NaN|-?Infinity|\Z)')
_CONSTANTS = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"', b"": b""}


class Frame(Protocol):
    """A pandas or Polars DataFrame, or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


FilePath = str | os.PathLike[str]
Data: TypeAlias = "FilePath | Frame | np.ndarray | Sequence[Mapping[str, Any] | Sequence[Any]]"
Source: TypeAlias = "Data | DatasetSummary"
Body = dict[str, Any]  # httpx's keywords


def stored_id(source: Source) -> str | None:
    if isinstance(source, DatasetSummary):
        return source.id
    return source if isinstance(source, str) and _DATASET_ID.fullmatch(source) else None


def json_body(document: Mapping[str, Any]) -> Body:
    content = (
        _rows_json(document)
        if "rows" in document
        else to_json(document, inf_nan_mode="null", fallback=_plain)
    )
    return {"content": content, "headers": {"Content-Type": "application/json"}}


@contextmanager
def file_body(data: Any, labels: ArrayLike | None = None) -> Iterator[Body]:
    """The file's name tells the server its format. A path is read as it is sent."""
    is_path, is_frame = isinstance(data, str | os.PathLike), hasattr(data, "__arrow_c_stream__")
    if labels is not None and (is_path or is_frame):
        raise InvalidInput(
            "invalid_request", "`labels` go with an array or a list of rows. For a table, name its `target`."
        )
    if is_path:
        with Path(data).open("rb") as file:
            yield {"files": {"file": (Path(data).name, file)}}
    elif is_frame:
        from manyway.frames import arrow_stream

        yield {"files": {"file": ("data.arrow", arrow_stream(data))}}
    elif (
        (numpy := sys.modules.get("numpy")) and isinstance(data, numpy.ndarray) and data.dtype.kind in "biuf"
    ):
        yield {"files": {"file": _numpy(data, labels)}}
    else:
        document = data if labels is None else {"rows": data, "labels": labels}
        yield {"files": {"file": ("data.json", _rows_json(document))}}


def _numpy(matrix: np.ndarray, labels: ArrayLike | None) -> tuple[str, io.BytesIO]:
    import numpy as np
    import pyarrow as pa

    file = io.BytesIO()
    if labels is None:
        np.save(file, matrix)
        return "data.npy", file
    y = np.asarray(labels)
    if y.dtype.kind == "O":  # As pandas gives text. A missing label must not become the class "None".
        cells = pa.array(y.ravel(), from_pandas=True).cast(pa.string()).fill_null("")
        y = np.array(cells.to_pylist()).reshape(y.shape)
    np.savez(file, X=matrix, y=y)
    return "data.npz", file


def _rows_json(document: Any) -> bytes:
    """NaN is a missing cell, so null. JSON has no infinity, so that goes as text, as in a CSV file."""
    content = to_json(document, inf_nan_mode="constants", fallback=_plain)
    if b"NaN" not in content and b"Infinity" not in content:
        return content
    return _UP_TO_CONSTANT.sub(lambda match: match[1] + _CONSTANTS[match[2]], content)


def _plain(value: Any) -> Any:
    """NumPy's and pandas' arrays and scalars, `pandas.NA` among them."""
    import numpy as np
    import pyarrow as pa

    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "M":
        # `tolist` would give a count of nanoseconds.
        dates: np.ndarray = np.asarray(value)
        return np.ma.masked_array(np.datetime_as_string(dates, "auto"), np.isnat(dates)).tolist()
    return value.tolist() if hasattr(value, "tolist") else pa.scalar(value, from_pandas=True).as_py()
