"""JSON files: rows as objects or arrays, bare or under a key, or columns as lists."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from manyway.errors import InvalidInput
from manyway.tables.formats.json_rows import table_of_json_rows
from manyway.tables.formats.source import Source
from manyway.tables.rows import LABELS, table_from_lists
from manyway.tables.table import Table


def read_json(source: Source) -> Iterator[Table]:
    try:
        # This parser, unlike orjson, keeps long integers and takes the NaN that Python writes.
        document = from_json(source.text().encode())
    except ValueError as error:
        hint = (
            " For one object a line, set the `format` option to jsonl."
            if "trailing char" in str(error)
            else ""
        )
        raise InvalidInput("invalid_json", f"The file is not valid JSON: {error}.{hint}") from None
    yield _read_document(document, source)


def _read_document(document: Any, source: Source) -> Table:
    if isinstance(document, list):
        return table_of_json_rows(document, source)
    if isinstance(document, dict):
        return _read_object(document, source)
    raise _no_table()


def _read_object(document: dict[str, Any], source: Source) -> Table:
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    if "rows" in lists and lists.keys() <= {"rows", LABELS}:
        return table_of_json_rows(lists["rows"], source, lists.get(LABELS))
    if lists.keys() == {"columns", "data"} or lists.keys() == {"columns", "index", "data"}:
        return _name_columns(table_of_json_rows(lists["data"], source), lists["columns"])
    if len(lists) == 1 and isinstance((rows := next(iter(lists.values())))[0], dict | list):
        return table_of_json_rows(rows, source)
    if lists and len(lists) == len(document):
        table = table_from_lists(lists)
        return replace(table, default_target="y") if lists.keys() == {"X", "y"} else table
    if document and all(isinstance(value, dict) and value for value in document.values()):
        return table_of_json_rows(_indexed_rows(document), source)
    raise _no_table()


def _indexed_rows(document: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows of pandas' `{column: {index: cell}}`, or of its `{index: {column: cell}}`."""
    first = next(iter(document.values()))
    if all(map(str.isdigit, document)) and not all(map(str.isdigit, first)):
        return list(document.values())
    if any(cells.keys() != first.keys() for cells in document.values()):
        raise _no_table()
    rows = [{name: cells[key] for name, cells in document.items()} for key in first]
    # A column keeps to one type, and a row seldom does.
    if not all(map(str.isdigit, first)) and _mixed(document.values()) and not _mixed(rows):
        return list(document.values())
    return rows


def _mixed(groups: Iterable[dict[str, Any]]) -> bool:
    return any(
        len({isinstance(cell, str) for cell in group.values() if cell is not None}) > 1 for group in groups
    )


def _name_columns(table: Table, names: list[Any]) -> Table:
    if len(set(map(str, names))) != len(names) or len(names) != len(table.names):
        raise InvalidInput("invalid_json", "`columns` must give each value in a row of `data` its own name.")
    return Table(dict(zip(map(str, names), table.columns.values(), strict=True)))


def _no_table() -> InvalidInput:
    return InvalidInput(
        "invalid_json",
        "The JSON holds no table. Send a list of objects or arrays, an object with such a list under "
        "one key, or an object with a list or an object for each column.",
    )
