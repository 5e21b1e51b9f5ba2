"""A batch of answers as a table, a row per input record, and such tables as CSV or Arrow."""

from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from manyway.errors import InvalidInput
from manyway.model.answers import Filtered
from manyway.service.predictions import Batch
from manyway.tables.rows import column_of_values
from manyway.tables.table import is_matrix

_FORMULA = r"^[\s\x{feff}]*[=+\-@]\s*\S"
_NUMBER = r"^ *[+-][0-9.,]+([eE][+-]?[0-9]+)?%? *$"


def answer_table(batch: Batch) -> pa.Table:
    answers = _answer_columns(batch)
    kept = {}
    for name, cells in batch.kept.items():
        heading = name
        # On a clash the kept column is renamed, so that `label` is always the prediction.
        while heading in answers or heading in kept or (heading != name and heading in batch.kept):
            heading = f"kept:{heading}"
        kept[heading] = _column(cells, name)
    return pa.table(kept | answers)


def _answer_columns(batch: Batch) -> dict[str, Any]:
    """What the JSON reply holds, spread over columns."""
    if isinstance(batch.answers, Filtered):
        return _spread("filtered", range(1, batch.answers.rows.shape[1] + 1), batch.answers.rows.T)
    reply = batch.answers.reply()
    classes = reply["classes"]
    label_type = pa.array(classes).type
    columns = {"label": pa.array(reply["labels"], label_type), "confidence": batch.answers.confidence}
    if "probabilities" in reply:
        columns |= _spread("p", classes, reply["probabilities"].T)
    if "top_labels" in reply:
        ranked = [pa.array(labels, label_type) for labels in zip(*reply["top_labels"], strict=True)]
        ranks = range(1, len(ranked) + 1)
        columns |= _spread("top_label", ranks, ranked)
        if "top_probabilities" in reply:
            columns |= _spread("top_probability", ranks, reply["top_probabilities"].T)
    if "scores" in reply:
        columns |= _spread("score", classes, reply["scores"].T)
    for field, heading in (("sets", "set"), ("explanations", "explanation")):
        if field in reply:
            columns[heading] = pa.array(map(orjson.dumps, reply[field]), pa.string())
    return columns


def _spread(prefix: str, names: Any, columns: np.ndarray | list[pa.Array]) -> dict[str, Any]:
    return {f"{prefix}:{name}": column for name, column in zip(names, columns, strict=True)}


def _column(cells: pa.ChunkedArray | list[Any], name: str) -> pa.ChunkedArray:
    column = column_of_values(cells, name) if isinstance(cells, list) else cells
    if is_matrix(column):
        raise InvalidInput("matrix_column", f"Column {name!r} holds lists; ask for a JSON reply to keep it.")
    return column


def write_csv(tables: Iterator[pa.Table], file: IO[bytes]) -> None:
    for table in tables:
        headings = _defused(pa.array(table.column_names)).to_pylist()
        columns = [_defused(cells) if cells.type == pa.string() else cells for cells in table.columns]
        csv.write_csv(pa.table(columns, headings), file, csv.WriteOptions(include_header=not file.tell()))


def _defused(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """An apostrophe before each text that a spreadsheet would run as a formula."""
    suspect = pc.match_substring_regex(cells, _FORMULA)
    if not pc.any(suspect).as_py():
        return cells
    formula = pc.and_not(suspect, pc.match_substring_regex(cells, _NUMBER))
    return pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells)


def write_arrow(new_writer: Callable[..., Any], tables: Iterator[pa.Table], file: IO[bytes]) -> None:
    first = next(tables)
    with new_writer(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(_with_types(table, first.schema))


def _with_types(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Cast a batch to the first batch's types: a kept column of JSON Lines can change type."""
    for field, column in zip(schema, table.columns, strict=True):
        if column.type != field.type and column.null_count < len(column) and field.type != pa.string():
            raise InvalidInput(
                "mixed_types",
                f"The kept column {field.name!r} changes from {field.type} to {column.type}, which Arrow "
                "cannot hold. Give its cells one type, or ask for CSV or JSON.",
            )
    return table if table.schema == schema else table.cast(schema)
