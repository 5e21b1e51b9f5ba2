"""NumPy archives: a matrix `X`, and one-dimensional arrays as further columns."""

import io
import math
import zlib
from tokenize import TokenError
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from manyway.errors import InvalidInput
from manyway.tables.formats.source import Source, too_large
from manyway.tables.table import Column, Table, listed

_DAMAGE = (BadZipFile, EOFError, OSError, RuntimeError, SyntaxError, TokenError, ValueError, zlib.error)


def read_npz(source: Source) -> Table:
    try:
        with ZipFile(io.BytesIO(source.data)) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            if sum(_declared_size(archive, member) for member in members.values()) > source.max_bytes:
                raise too_large(source.max_bytes)
            arrays = {name: npy.read_array(archive.open(member)) for name, member in members.items()}
            return _table(arrays)
    except _DAMAGE:
        raise InvalidInput("invalid_npz", "The file is not a whole npz; save it with numpy.savez.") from None


def _declared_size(archive: ZipFile, member: ZipInfo) -> int:
    """Judge an array by its header, before any of it is read."""
    with archive.open(member) as file:
        first_version = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(file)
    if dtype.kind not in "biufSU" or min(shape, default=0) < 0:
        raise InvalidInput(
            "invalid_npz",
            f"Array {member.filename!r} has dtype {dtype}, but only numbers, booleans and strings are read; "
            "convert it with .astype(float) or .astype(str).",
        )
    return math.prod(shape) * max(dtype.itemsize, 1)


def _table(arrays: dict[str, np.ndarray]) -> Table:
    matrix = arrays.get("X")
    if matrix is None or matrix.ndim < 2 or matrix.size == 0 or matrix.dtype.kind in "SU":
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
    if array.dtype.kind == "b":
        return pa.chunked_array([array])
    return pa.chunked_array([_numbers(array)])
