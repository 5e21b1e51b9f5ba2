"""A user's data as the body of a request."""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
from pydantic_core import to_json

from manyway.client.replies import DatasetSummary
from manyway.errors import InvalidInput
from manyway.frames import is_pandas, with_plain_levels

_DATASET_ID = re.compile(r"ds_[0-9a-f]+")


class Frame(Protocol):
    """A pandas or Polars DataFrame, or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


FilePath = str | os.PathLike[str]
Data = FilePath | Frame | np.ndarray | Sequence[Mapping[str, Any] | Sequence[Any]]
Source = Data | DatasetSummary
Body = dict[str, Any]  # httpx's keywords


def stored_id(source: Source) -> str | None:
    if isinstance(source, DatasetSummary):
        return source.id
    return source if isinstance(source, str) and _DATASET_ID.fullmatch(source) else None


def json_body(document: Mapping[str, Any]) -> Body:
    return {"content": _json(document), "headers": {"Content-Type": "application/json"}}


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
        yield {"files": {"file": ("data.arrow", _arrow(data))}}
    elif isinstance(data, np.ndarray) and data.dtype.kind in "biuf":
        yield {"files": {"file": _numpy(data, labels)}}
    else:
        document = data if labels is None else {"rows": data, "labels": labels}
        yield {"files": {"file": ("data.json", _json(document))}}


def _arrow(frame: Frame) -> io.BytesIO:
    try:
        table = pa.table(with_plain_levels(frame) if is_pandas(frame) else frame)
    except (pa.ArrowException, ValueError) as error:
        raise InvalidInput(
            "invalid_rows", f"The frame has no Arrow form: {error}. Give each column one name and one type."
        ) from None
    with pa.ipc.new_stream(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return file


def _numpy(matrix: np.ndarray, labels: ArrayLike | None) -> tuple[str, io.BytesIO]:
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


def _json(document: Any) -> bytes:
    """NaN is a missing cell, which JSON spells null."""
    return to_json(document, inf_nan_mode="null", fallback=_plain)


def _plain(value: Any) -> Any:
    """NumPy's and pandas' arrays and scalars, `pandas.NA` among them."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "M":
        # `tolist` would give a count of nanoseconds.
        dates: np.ndarray = np.asarray(value)
        return np.ma.masked_array(np.datetime_as_string(dates, "auto"), np.isnat(dates)).tolist()
    return value.tolist() if hasattr(value, "tolist") else pa.scalar(value, from_pandas=True).as_py()
