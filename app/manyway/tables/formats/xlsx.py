"""Excel workbooks. A sheet is converted to CSV text, so that both follow one set of rules."""

import csv
import io
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from zipfile import BadZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from manyway.errors import InvalidInput
from manyway.tables.formats.csv import read_delimited
from manyway.tables.formats.csv_layout import SAMPLE_ROWS, find_decimal, find_layout, header_row
from manyway.tables.formats.source import Source
from manyway.tables.formats.xlsx_size import check_workbook_size
from manyway.tables.notation import cell_text
from manyway.tables.table import Table, listed

_DAMAGE = (BadZipFile, CalamineError, EOFError, KeyError, OSError, RuntimeError, ValueError, zlib.error)


def read_xlsx(source: Source) -> Iterator[Table]:
    data = source.data()
    try:
        check_workbook_size(data, source)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet, warnings = _choose_sheet(workbook, source.options.sheet)
        rows = _rows(sheet)
    except _DAMAGE:
        raise InvalidInput(
            "invalid_xlsx",
            "The file is not a whole xlsx workbook; save it as xlsx without a password, or set the "
            "`format` option.",
        ) from None
    typed_in = [[cell if isinstance(cell, str) else "" for cell in row] for row in rows[1:SAMPLE_ROWS]]
    found, is_assumed = find_decimal(typed_in, ",")
    if is_assumed and source.expected:
        found = source.expected.notation.decimal
    decimal = source.options.decimal or found or "."
    # Empty rows above the first cell count in the header's row number.
    text = "\n" * (sheet.start[0] if sheet.start and header_row(source) else 0) + _as_csv(rows, decimal)
    layout = find_layout(text, source, ",")
    layout = replace(layout, decimal=decimal, decimal_assumed=False, warnings=warnings + layout.warnings)
    return read_delimited(text, iter(()), layout, source)


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> tuple[CalamineSheet, list[str]]:
    if wanted is not None:
        return workbook.get_sheet_by_name(
            _sheet_name(workbook.sheet_names, wanted), load_merged_cells=True
        ), []
    shown = [
        workbook.get_sheet_by_name(about.name, load_merged_cells=True)
        for about in workbook.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    filled = sorted((sheet for sheet in shown if sheet.height), key=lambda sheet: -sheet.height * sheet.width)
    if not filled:
        raise InvalidInput(
            "no_rows", "The workbook's sheets are empty; name a hidden one in the `sheet` option."
        )
    largest, *others = filled
    # A rule of thumb: a sheet over half as wide as the largest may be data too, and a narrower one is notes.
    if any(sheet.height > 1 and 2 * sheet.width > largest.width for sheet in others):
        names = listed([sheet.name for sheet in filled], 10)
        raise InvalidInput("several_sheets", f"The sheets {names} hold data; name one in the `sheet` option.")
    unread = listed(sheet.name for sheet in others)
    warning = f"Read the sheet {largest.name!r} and not {unread}; the `sheet` option chooses another."
    return largest, [warning] if others else []


def _sheet_name(names: list[str], wanted: str) -> str:
    by_number = {str(number): name for number, name in enumerate(names, start=1)}
    if name := wanted if wanted in names else by_number.get(wanted):
        return name
    raise InvalidInput(
        "unknown_sheet", f"There is no sheet {listed([wanted])}; the sheets are {listed(names, 20)}."
    )


def _rows(sheet: CalamineSheet) -> list[list[Any]]:
    """The sheet's rows, with a vertically merged cell's value copied into each row that it spans."""
    rows: list[list[Any]] = sheet.to_python()
    first_row, first_column = sheet.start or (0, 0)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        start, column = top - first_row, left - first_column
        if left == right and 0 < start < len(rows) and 0 <= column < sheet.width:
            for row in rows[start + 1 : bottom - first_row + 1]:
                if rows[start][column] == "" or row[column] != "":
                    break
                row[column] = rows[start][column]
    return rows


def _as_csv(rows: list[list[Any]], decimal: str) -> str:
    def with_comma(cell: Any) -> str:
        return cell_text(cell).replace(".", ",") if isinstance(cell, float) else cell_text(cell)

    spell = cell_text if decimal == "." else with_comma
    text = io.StringIO()
    csv.writer(text).writerows(map(spell, row) for row in rows)
    return text.getvalue()
