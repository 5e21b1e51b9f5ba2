"""pandas and Polars DataFrames and Arrow tables as Arrow streams, without importing pandas or Polars."""

import io
import json
import sys
from typing import Any

import pyarrow as pa

from manyway.errors import InvalidInput
from manyway.tables.notation import cell_text

_CONVERSION_ERRORS = (pa.ArrowException, TypeError, OverflowError)


def is_pandas(rows: Any) -> bool:
    return _is_dataframe_of("pandas", rows)


def is_frame(rows: Any) -> bool:
    """A pandas or Polars DataFrame, or an Arrow table."""
    return is_pandas(rows) or (hasattr(rows, "__arrow_c_stream__") and hasattr(rows, "schema"))


def arrow_stream(frame: Any) -> io.BytesIO:
    """The frame in Arrow's IPC stream format. A column of mixed types becomes text, as in a CSV file."""
    try:
        table = _arrow_table(frame)
    except (pa.ArrowException, ValueError) as error:
        raise InvalidInput(
            "invalid_rows", f"The frame has no Arrow form: {error}. Give each column one name and one type."
        ) from None
    with pa.ipc.new_stream(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return file


def _is_dataframe_of(library: str, rows: Any) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(rows, module.DataFrame)


def _arrow_table(frame: Any) -> pa.Table:
    if is_pandas(frame):
        return _from_pandas(frame)
    if _is_dataframe_of("polars", frame):
        # Polars would export a column of Python objects as their addresses.
        objects = [column for column in frame if column.dtype.is_object()]
        frame = frame.with_columns(
            type(column)(column.name, _from_objects(column.to_list())) for column in objects
        )
    return pa.table(frame)


def _from_pandas(frame: Any) -> pa.Table:
    """Named index levels follow the columns, and are declared as pandas declares them."""
    names, columns = list(map(str, frame.columns)), [column for _, column in frame.items()]
    index_names = []
    if not isinstance(frame.index, sys.modules["pandas"].RangeIndex):
        for level, name in enumerate(frame.index.names):
            if name is not None and str(name) not in names:
                names.append(str(name))
                index_names.append(str(name))
                columns.append(frame.index.get_level_values(level).to_series())
    metadata = {"pandas": json.dumps({"index_columns": index_names})} if index_names else None
    return pa.Table.from_arrays(list(map(_from_series, columns)), names, metadata=metadata)


def _from_series(column: Any) -> pa.Array:
    if column.dtype == "category" and column.dtype.categories.dtype.kind not in "biufM":
        # Arrow cannot hold intervals or mixed types as categories.
        column = column.map(str, na_action="ignore").astype("category")
    try:
        return pa.array(column, from_pandas=True)
    except _CONVERSION_ERRORS:
        cells = zip(column.tolist(), column.isna(), strict=True)
        return _as_text([None if is_missing else cell for cell, is_missing in cells])


def _from_objects(cells: list[Any]) -> pa.Array:
    try:
        return pa.array(cells)
    except _CONVERSION_ERRORS:
        return _as_text(cells)


def _as_text(cells: list[Any]) -> pa.Array:
    return pa.array([None if cell is None else cell_text(cell) for cell in cells], pa.string())
