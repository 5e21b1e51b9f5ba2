"""NumPy files: a matrix `X`, and in an archive one-dimensional arrays as further columns."""

import io
import math
import zlib
from collections.abc import Iterator
from tokenize import TokenError
from typing import IO, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from manyway.errors import InvalidInput
from manyway.tables.formats.source import Source
from manyway.tables.table import Column, Table, listed

_DAMAGE = (BadZipFile, EOFError, OSError, RuntimeError, SyntaxError, TokenError, ValueError, zlib.error)


class _Header(NamedTuple):
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape) * max(self.dtype.itemsize, 1)

    def array(self, data: bytes, start: int = 0) -> np.ndarray:
        """The array as a view of `data`."""
        cells = np.frombuffer(data, self.dtype, math.prod(self.shape), start)
        return cells.reshape(self.shape, order="F" if self.by_column else "C")


def read_npz(source: Source) -> Iterator[Table]:
    try:
        with ZipFile(io.BytesIO(source.data())) as archive:
            files = {each.filename.removesuffix(".npy"): archive.open(each) for each in archive.infolist()}
            headers = {name: _read_header(file, name) for name, file in files.items()}
            source.check_size(sum(header.size for header in headers.values()))
            table = _table({name: head.array(files[name].read(head.size)) for name, head in headers.items()})
    except _DAMAGE:
        raise InvalidInput("invalid_npz", "The file is not a whole npz; save it with numpy.savez.") from None
    yield table


def read_npy(source: Source) -> Iterator[Table]:
    data = source.data()
    try:
        header = _read_header(file := io.BytesIO(data), "X")
        source.check_size(header.size)
        matrix = header.array(data, file.tell())
    except _DAMAGE:
        raise InvalidInput("invalid_npy", "The file is not a whole npy; save it with numpy.save.") from None
    if not _is_number_matrix(matrix):
        raise InvalidInput(
            "invalid_npy",
            f"An npy needs a matrix of numbers, a row per example; this one is {matrix.dtype} of shape "
            f"{matrix.shape}. For a single row, use .reshape(1, -1).",
        )
    yield _table({"X": matrix})


def _is_number_matrix(array: np.ndarray) -> bool:
    return array.ndim >= 2 and array.size > 0 and array.dtype.kind in "biuf"


def _read_header(file: IO[bytes], name: str) -> _Header:
    """Read an array's shape and dtype, and refuse unsupported ones before any data is loaded."""
    first_version = npy.read_magic(file) == (1, 0)
    shape, by_column, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(
        file
    )
    if dtype.kind not in "biufSUM" or min(shape, default=0) < 0:
        raise InvalidInput(
            "invalid_npz",
            f"Array {name!r} has dtype {dtype}, but only numbers, booleans, strings and dates are read; "
            "convert it with .astype(float) or .astype(str).",
        )
    return _Header(shape, by_column, dtype)


def _table(arrays: dict[str, np.ndarray]) -> Table:
    matrix = arrays.get("X")
    if matrix is None or not _is_number_matrix(matrix):
        raise InvalidInput(
            "invalid_npz",
            f"An npz needs a matrix of numbers named X, a row per example; this one has {listed(arrays)}. "
            "Save it with numpy.savez(file, X=X, y=y).",
        )
    n_rows = len(matrix)
    columns: dict[str, Column] = {"X": _numbers(matrix).reshape(n_rows, -1)}
    for name, array in arrays.items():
        if name != "X" and array.shape in ((n_rows,), (n_rows, 1)):
            columns[name] = _column(array.ravel())
    skipped = [name for name in arrays if name not in columns]
    if "y" in skipped:
        raise InvalidInput(
            "invalid_npz", f"Array y has shape {arrays['y'].shape}; give one label for each of {n_rows} rows."
        )
    warnings = (f"Arrays without one value per row are left out: {listed(skipped)}.",) if skipped else ()
    return Table(columns, warnings, default_target="y" if "y" in columns else None)


def _numbers(array: np.ndarray) -> np.ndarray:
    """In the array's own dtype, or the nearest one that Arrow and BLAS take."""
    dtype = array.dtype.newbyteorder("=")
    if dtype.kind == "f":
        dtype = np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.ascontiguousarray(array, np.uint8 if dtype.kind == "b" else dtype)


def _column(array: np.ndarray) -> pa.ChunkedArray:
    if array.dtype.kind in "SU":
        return pa.chunked_array([array.tolist()], pa.string())
    if array.dtype.kind == "M":
        return pa.chunked_array([pa.array(np.datetime_as_string(array, "auto"), mask=np.isnat(array))])
    if array.dtype.kind == "b":
        return pa.chunked_array([array])
    return pa.chunked_array([_numbers(array)])
