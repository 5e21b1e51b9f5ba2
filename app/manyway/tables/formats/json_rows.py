"""Rows of JSON and JSON Lines files. For prediction, keys are matched as they are in a request's rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from manyway.tables.formats.source import Source
from manyway.tables.rows import rows_are_objects, table_from_rows
from manyway.tables.schema.alignment import match_names
from manyway.tables.schema.schema import Schema
from manyway.tables.table import Table, listed


def table_of_json_rows(
    rows: Sequence[Any], source: Source, labels: Sequence[Any] | None = None, first_row: int = 0
) -> Table:
    expected = source.expected
    if expected is None or not rows_are_objects(rows):
        return table_from_rows(rows, labels, first_row)
    needed = _needed(expected)
    # Rows may spell their keys differently, so names are matched once for each distinct tuple of keys.
    matches = {
        keys: match_names(needed, keys, expected.table_names) for keys in dict.fromkeys(map(tuple, rows))
    }
    if any(name != key for found in matches.values() for name, key in found.items()):
        # The row's own keys stay, since the `keep` option may name them.
        rows = [row | {name: row[key] for name, key in matches[tuple(row)].items()} for row in rows]
    if any(matches.values()):  # otherwise the other keys may hold the model's matrix
        for name in {key for keys in matches for key in keys}.difference(needed):
            rows = _nested_as_text(rows, name)
    table = table_from_rows(rows, labels, first_row)
    return replace(table, warnings=_misspellings(matches, expected))


def with_model_names(table: Table, expected: Schema | None) -> Table | None:
    """The table with its columns also under the model's names; None if one has several spellings."""
    if expected is None:
        return table
    found = match_names(_needed(expected), table.names, expected.table_names)
    others = set(table.names).difference(found.values())
    if any(match_names(_needed(expected), [name], expected.table_names) for name in others):
        return None
    return replace(table, columns=table.columns | {name: table.columns[key] for name, key in found.items()})


def _needed(expected: Schema) -> list[str]:
    return [column.name for column in expected.inputs if not column.left_out]


def _nested_as_text(rows: Sequence[dict[str, Any]], name: str) -> Sequence[dict[str, Any]]:
    """Turn lists and objects in an unused column into JSON text, so that they cause no error."""
    if not {type(row.get(name)) for row in rows} & {list, dict}:
        return rows
    return [
        row | {name: to_json(row[name]).decode()} if isinstance(row.get(name), list | dict) else row
        for row in rows
    ]


def _misspellings(matches: dict[tuple[str, ...], dict[str, str]], expected: Schema) -> tuple[str, ...]:
    """Warn of rows that lack a needed key and have an unknown one, which may be a typo for it."""
    needed = set(_needed(expected))
    complete = [keys for keys, found in matches.items() if len(found) == len(needed)]
    usual = set(expected.table_names).union(*complete)
    for keys, found in matches.items():
        if complete and (strays := set(keys).difference(usual, found.values())):
            return (
                f"Rows with the unknown key {listed(sorted(strays))} lack "
                f"{listed(sorted(needed - set(found)))}, which is read as a missing cell.",
            )
    return ()
