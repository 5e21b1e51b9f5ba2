"""Delimited text. Arrow reads the cells, all as text."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from manyway.errors import InvalidInput
from manyway.tables.formats.csv_layout import (
    MOST_TITLE_ROWS,
    SAMPLE_CHARACTERS,
    Layout,
    find_layout,
    head_of,
    header_row,
    is_model_input,
)
from manyway.tables.formats.csv_quotes import may_be_single_quoted, quotes_all_text, swap_quotes, swapped_back
from manyway.tables.formats.source import Source, whole_records
from manyway.tables.notation import Notation
from manyway.tables.table import Table, check_shape, listed, position_names

# Arrow needs a row to fit in a block. Rules of thumb: 4 MiB, or in a wide table this much for each column.
BLOCK_BYTES = 1 << 22
BLOCK_BYTES_PER_COLUMN = 2000


def read_csv(source: Source) -> Iterator[Table]:
    pieces = source.texts()
    head = next(pieces)
    _check_is_csv(head)
    # The layout shows only in several whole rows, and one row can be longer than a piece.
    n_lines = MOST_TITLE_ROWS + (header_row(source) or 0)
    while not re.match(rf"(?:[^\r\n]*+(?:\r\n?+|\n)){{{n_lines}}}", head) and (piece := next(pieces, "")):
        head += piece
    if layout := _single_quoted_layout(head, source):
        return read_delimited(swap_quotes(head), map(swap_quotes, pieces), layout, source)
    return read_delimited(head, pieces, find_layout(head, source), source)


def _single_quoted_layout(head: str, source: Source) -> Layout | None:
    sample = head_of(head)
    if not may_be_single_quoted(sample):
        return None
    sample = swap_quotes(head if header_row(source) else sample)
    layout = find_layout(sample, source)
    if not quotes_all_text(head_of(sample[layout.start :]), layout.separator):
        return None
    header = layout.header and list(map(swap_quotes, layout.header))
    return replace(layout, header=header, quotes_swapped=True)


def read_delimited(head: str, rest: Iterator[str], layout: Layout, source: Source) -> Iterator[Table]:
    """A table for each chunk of text: `head` is the first chunk, and `rest` gives the others."""
    check_shape(0, layout.width, source.limits)
    is_scored = source.expected is not None
    # With one column, an empty line is a row with an empty cell, and must get a prediction.
    keep_lines = is_scored and layout.width == 1
    line = head.count("\n", 0, layout.start) + 1
    held: list[pa.Table] = []
    end_of = partial(_end_of_records, separator=layout.separator)
    for body, is_last in whole_records(head[layout.start :], rest, end_of):
        if is_last:
            _check_quotes(body, layout, line)
        cells = _read_cells(body.rstrip() if keep_lines and is_last else body, layout, line, keep_lines)
        filled = np.arange(cells.num_rows) if keep_lines else _filled_rows(cells)
        # Empty rows at the end of a piece are held until it is known that they do not end the file.
        end = int(filled[-1]) + 1 if len(filled) else 0
        if end:
            rows, held = pa.concat_tables([*held, cells[:end]]), []
            table = _named(rows, layout, source)
            if not is_scored and len(filled) < rows.num_rows:
                table = _without_empty_rows(table, filled + (rows.num_rows - end))
            yield _without_total(table, source) if is_last else table
        if end < cells.num_rows:
            held.append(cells[end:])
        if not is_last:
            line += body.count("\n")


def _named(cells: pa.Table, layout: Layout, source: Source) -> Table:
    warnings = list(layout.warnings)
    if layout.quotes_swapped:
        cells = pa.table(list(map(swapped_back, cells.columns)), cells.column_names)
    if layout.header is None:
        columns = _columns_by_position(cells, source)
    else:
        columns = _columns_by_header(cells, layout.header, warnings)
    return Table(
        columns,
        tuple(warnings),
        notation=Notation(layout.decimal),
        typed=False,
        decimal_assumed=layout.decimal_assumed,
    )


def _check_is_csv(text: str) -> None:
    if "\0" in text[:SAMPLE_CHARACTERS]:
        raise InvalidInput(
            "invalid_csv", "The file holds NUL bytes; set the `format` option, or `encoding` if it is UTF-16."
        )
    if re.match(r'\s*(\[\s*[\[{]|\{\s*")', text):
        raise InvalidInput(
            "invalid_csv", "The file looks like JSON, not CSV; set the `format` option to json or jsonl."
        )
    if re.match(r"(?i)(\s*+%.*+\n)*+\s*@relation\s", text):
        raise InvalidInput("invalid_csv", "The file looks like ARFF; set the `format` option to arff.")
    if re.match(r"[+-]?[\d.]+( (qid|\d+):-?[\d.e-]+){3}", text):
        raise InvalidInput("invalid_csv", "The file looks like LIBSVM; set the `format` option to libsvm.")


def _read_cells(
    text: str, layout: Layout, line: int, keep_lines: bool, block_bytes: int = BLOCK_BYTES
) -> pa.Table:
    body = _tidy(text, layout.separator)
    names = position_names(layout.width)
    ragged: list[Any] = []
    uneven_gaps: list[str] = []

    def on_invalid_row(row: Any) -> str:
        if row.text.strip(f' \t"{layout.separator}'):
            ragged.append(row)
            return "error"
        if row.text.strip(" \t") or (layout.separator == "\t" and "\t" in row.text):
            uneven_gaps.append(row.text)
        return "skip"

    data = body.encode(errors="replace") or b"\n"
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                column_names=names, block_size=max(block_bytes, BLOCK_BYTES_PER_COLUMN * layout.width)
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values='"' in body,
                ignore_empty_lines=not (keep_lines and body),
                invalid_row_handler=on_invalid_row,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        if ragged:
            raise _ragged_row(ragged[0], text, layout, line) from None
        if block_bytes < min(len(data), 1 << 30):  # a row may be longer than a block
            return _read_cells(text, layout, line, keep_lines, min(4 * block_bytes, 1 << 30))
        raise InvalidInput("invalid_csv", f"The CSV cannot be read ({error}); check its quotes.") from None
    if uneven_gaps and (padded := _pad_empty_rows(body, layout)) != body:
        return _read_cells(padded, layout, line, keep_lines)
    if not body.isascii() or any(space in body for space in ' \t\v\f\x1c\x1d\x1e\x1f"'):
        cells = pa.table([_trim(column) for column in cells.columns], names)
    return cells


def _pad_empty_rows(body: str, layout: Layout) -> str:
    """Give a row of nothing but separators the usual number of them. Quoted cells are stepped over."""
    mark = re.escape(layout.separator)
    empty_row = rf'(?<![^\r\n])(?=[^\r\n]*?[{mark}"])(?:[ \t{mark}]|"[ \t]*+"(?!"))++(?![^\r\n])'
    quoted = rf'(?<![^{mark}\r\n])"[^"]*+(?:""[^"]*+)*+"'
    padded = layout.separator.join(['""'] * layout.width)
    return re.sub(f"{empty_row}|({quoted})", lambda found: found[1] or padded, body)


def _tidy(body: str, separator: str) -> str:
    """Remove the spaces that Arrow would take for cells, or that would hide an opening quote from it."""
    if separator == " ":
        return re.sub(r"(?m)^ | (?=\r?$)", "", re.sub(" +", " ", body))
    if '"' in body and f'{separator} "' in body:
        return re.sub(rf'(?m)(?:^|(?<={re.escape(separator)})) *("[^"]*(?:""[^"]*)*")', r"\1", body)
    return body


def _end_of_records(text: str, separator: str) -> int:
    """Where the last whole record ends: at a line break outside quotes."""
    stop = len(text) - text.endswith("\r")  # its line feed may be in the next piece
    if '"' not in text:
        return max(text.rfind("\n"), text.rfind("\r", 0, stop)) + 1
    mark = re.escape(separator)
    inside_cell, quoted = rf'(?<=[^{mark}\r\n])(?<!{mark} )"', '"[^"]*+(?:""[^"]*+)*+"'
    records = re.compile(rf'(?:(?:[^"\r\n]++|{inside_cell}|{quoted})*+[\r\n])*+').match(text, 0, stop)
    return records.end() if records else 0


def _check_quotes(body: str, layout: Layout, line: int) -> None:
    """Arrow lets a quote that is never closed swallow the rest of the file."""
    if '"' in body and body.count('"') % 2:
        end = _end_of_records(body + "\n", layout.separator)
        if end < len(body):
            line += body.count("\n", 0, end)
            raise InvalidInput(
                "invalid_csv", f"A quote in line {line} is not closed; close it, or double it."
            )


def _ragged_row(row: Any, text: str, layout: Layout, first_line: int) -> InvalidInput:
    found = re.search(
        rf"(?m)^{re.escape(row.text[:1000])}{'' if len(row.text) > 1000 else chr(13) + '?$'}", text
    )
    line = f"Line {text.count(chr(10), 0, found.start()) + first_line}" if found else "A line"
    return InvalidInput(
        "ragged_row",
        f"{line} ({listed([row.text])}) has {row.actual_columns} cells where others have {layout.width}. "
        f"Complete or remove it, and quote cells that contain {layout.separator!r}.",
    )


def _trim(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not any(map(_may_hold_spaces, column.chunks)):
        return column
    trimmed = pc.utf8_trim_whitespace(column)
    blank = pc.equal(trimmed, "")
    return pc.if_else(blank, None, trimmed) if pc.any(blank).as_py() else trimmed


def _may_hold_spaces(cells: pa.Array) -> bool:
    """A quick filter: as int8, ASCII white space and all non-ASCII bytes are at most 32."""
    return bool(np.frombuffer(cells.buffers()[2] or b"", np.int8).min(initial=127) <= ord(" "))


def _filled_rows(cells: pa.Table) -> np.ndarray:
    """The positions of the rows that have a value."""
    if not all(column.null_count for column in cells.columns):
        return np.arange(cells.num_rows)
    filled = cells.column(0).is_valid()
    for column in cells.columns[1:]:
        filled = pc.or_(filled, column.is_valid())
    return np.flatnonzero(filled.to_numpy())


def _without_empty_rows(table: Table, filled: np.ndarray) -> Table:
    """Drop empty rows with a warning, since predictions for this dataset will not line up with the file."""
    warning = f"Skipped {table.n_rows - len(filled)} empty row(s) inside the table."
    return replace(table.take(filled), warnings=(*table.warnings, warning))


def _is_empty(column: pa.ChunkedArray) -> bool:
    return column.null_count == len(column)


def _columns_by_position(cells: pa.Table, source: Source) -> dict[str, pa.ChunkedArray]:
    columns = cells.columns
    while not (names := source.expected and source.expected.names_by_position(len(columns))):
        if not _is_empty(columns[-1]):
            break
        columns.pop()  # left by a separator at the end of every line
    return dict(zip(names or position_names(len(columns)), columns, strict=True))


def _columns_by_header(cells: pa.Table, header: list[str], warnings: list[str]) -> dict[str, pa.ChunkedArray]:
    width = cells.num_columns
    if any(header[width:]) or not all(map(_is_empty, cells.columns[len(header) :])):
        raise InvalidInput(
            "ragged_row",
            f"The header has {len(header)} names but the rows have {width} cells. Give every column "
            "a name, and quote cells that contain the separator.",
        )
    columns: dict[str, pa.ChunkedArray] = {}
    taken, renamed = set(header), []
    for position, (given, column) in enumerate(zip(header, cells.columns, strict=False), start=1):
        if not given and _is_empty(column):
            continue
        name = given
        if not given or given in columns:
            name = f"{given or 'unnamed'}_{position}"
            while name in taken:
                name += "_"
            renamed.append(name)
        columns[name] = column
    if renamed:
        warnings.append(f"Columns with an empty or repeated name are called {listed(renamed)}.")
    return columns


def _without_total(table: Table, source: Source) -> Table:
    if not _ends_in_total(table):
        return table
    if is_model_input({name: table.cells(name)[-1].as_py() or "" for name in table.names}, source):
        return table
    return replace(
        table.slice(0, -1), warnings=(*table.warnings, "The last row is a total, and is left out.")
    )


def _ends_in_total(table: Table) -> bool:
    """Whether the last row is like `Total,,812,`: a word that is unique in its column, and empty cells."""
    columns = list(table.columns.values())
    word = columns[0][-1].as_py() or ""
    if word.lower().rstrip(":") not in ("total", "totals", "grand total", "sum") or table.n_rows < 3:
        return False
    has_gap = any(not column[-1].is_valid for column in columns)
    return has_gap and pc.sum(pc.equal(columns[0], word)).as_py() == 1
