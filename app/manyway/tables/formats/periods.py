"""pandas' `Period` columns, which Arrow and Parquet store as a count of periods since 1970."""

import re

import numpy as np
import orjson
import pyarrow as pa

_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_MONTHS_PER_PERIOD = {"Y": 12, "A": 12, "Q": 3, "M": 1}
# NumPy's unit for each frequency. The capitals after "D" are the names that older pandas writes.
_UNITS = {"D": "D", "h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}
_UNITS |= {"H": "h", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def periods_as_timestamps(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """The start of each period. A column of any other type is returned as it is."""
    # pyarrow knows the type only once pandas has registered it. Until then it is in the field's metadata.
    metadata = field.metadata or {}
    if isinstance(field.type, pa.ExtensionType) and field.type.extension_name == "pandas.period":
        parameters = field.type.__arrow_ext_serialize__()
        column = pa.chunked_array([chunk.storage for chunk in column.chunks])
    elif metadata.get(b"ARROW:extension:name") == b"pandas.period":
        parameters = metadata.get(b"ARROW:extension:metadata", b"")
    else:
        return column
    frequency = dict(orjson.loads(parameters)).get("freq", "")
    starts = _starts(column.cast(pa.int64()).fill_null(0).to_numpy(), frequency)
    starts = starts.astype(np.promote_types(starts.dtype, "datetime64[s]"))
    return pa.chunked_array([pa.array(starts, mask=column.is_null().to_numpy())])


def _starts(ordinals: np.ndarray, frequency: str) -> np.ndarray:
    # In "2Q-MAR", MAR is the last month of the year. The multiple 2 does not change the ordinals.
    unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    if unit in _MONTHS_PER_PERIOD:
        months_early = 11 - _MONTHS.index(end or "DEC")
        return (ordinals * _MONTHS_PER_PERIOD[unit] - months_early).astype("datetime64[M]")
    if unit == "W":  # of weeks that end on a Sunday, number 0 starts ten days before 1970
        return (7 * ordinals - 10 + _WEEKDAYS.index(end or "SUN")).astype("datetime64[D]")
    if unit == "B":  # business days; 1970 starts three days after a Monday
        weeks, weekday = np.divmod(ordinals + 3, 5)
        return (7 * weeks + weekday - 3).astype("datetime64[D]")
    if unit not in _UNITS:
        raise ValueError(f"unknown frequency {frequency!r}")
    return ordinals.astype(f"datetime64[{_UNITS[unit]}]")
