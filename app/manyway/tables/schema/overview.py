"""What an upload's reply says of a table: each column as training will read it, and the first rows."""

import math
from typing import Any

from scipy import sparse

from manyway.replies import TableProfile
from manyway.spec import Preprocess
from manyway.tables.schema.profile import survey_columns
from manyway.tables.schema.selection import plan_schema
from manyway.tables.table import Table, is_matrix

PREVIEW_ROWS = 5
PREVIEW_WIDTH = 8
# Amounts and times are parsed one by one, so an upload looks for their units and words in only so many rows.
_ROWS_TO_PARSE = 2000


def describe(table: Table) -> TableProfile:
    surveys = survey_columns(table, table.names)
    schema = plan_schema(table, surveys, Preprocess(), table.slice(0, _ROWS_TO_PARSE))
    return TableProfile(
        rows=table.n_rows,
        columns=[survey.profile for survey in surveys],
        preview=_preview(table.slice(0, PREVIEW_ROWS)),
        warnings=[*table.warnings, *schema.warnings],
    )


def _preview(head: Table) -> list[dict[str, Any]]:
    columns = [_preview_cells(column) for column in head.columns.values()]
    return [dict(zip(head.names, row, strict=True)) for row in zip(*columns, strict=True)]


def _preview_cells(column: Any) -> list[Any]:
    if not is_matrix(column):
        return [_strict_json(value) for value in column.to_pylist()]
    corner = column[:, :PREVIEW_WIDTH]
    rows = (corner.toarray() if sparse.issparse(corner) else corner).tolist()
    return [[_strict_json(value) for value in row] for row in rows]


def _strict_json(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
