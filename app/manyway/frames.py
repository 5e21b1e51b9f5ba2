"""pandas DataFrames, handled without importing pandas."""

import sys
from typing import Any


def is_pandas(rows: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(rows, pandas.DataFrame)


def with_plain_levels(frame: Any) -> Any:
    """A pandas frame whose categories Arrow can hold: intervals and mixed types become their text."""
    frame = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype == "category" and dtype.categories.dtype.kind not in "biufM":
            frame.isetitem(position, frame.iloc[:, position].map(str, na_action="ignore").astype("category"))
    return frame
