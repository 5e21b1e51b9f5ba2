"""Sniffing a delimited file's separator, title lines, header and decimal mark from its first lines."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from manyway.errors import InvalidInput
from manyway.tables.formats.source import Source
from manyway.tables.notation import NO_NUMBER, number_readings
from manyway.tables.rows import table_from_lists
from manyway.tables.schema.alignment import loose_name
from manyway.tables.table import listed, position_names

SEPARATORS = "\t;,|"
# Rules of thumb: a sample that shows the layout, and costs the same however large the file is.
SAMPLE_ROWS = 200
SAMPLE_CHARACTERS = 1 << 16
SAMPLE_COLUMNS = 40
MOST_TITLE_ROWS = 20  # a longer run of nearly empty lines is taken for data
ROWS_TO_RECUR = 20  # in more rows than this, a common category can be expected to occur again
_ROW = re.compile(r'(?:[^"\r\n]++|(?<![^,;|\t\r\n])"[^"]*+(?:""[^"]*+)*+"|")*+(?:\r\n?|\n|\Z)')
_QUOTED_AND_SPACED = re.compile(r'"[^"\n]*"(( "[^"\n]*")+\r?\n|\r?\n"\d+" \S)')

# The default refuses a cell of over 128 KiB. The upload limit is the bound here.
csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    header: list[str] | None
    start: int  # the character at which the data begins
    decimal: str | None
    decimal_assumed: bool
    warnings: list[str]
    quotes_swapped: bool = False


@dataclass(frozen=True)
class _Record:
    cells: list[str]
    end: int  # the offset of the character after the record

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_layout(text: str, source: Source, separator: str | None = None) -> Layout:
    declared = re.match(r'"?sep=(.)"?[^\S\r\n]*(\r\n?|\n)', text, re.IGNORECASE)
    start = declared.end() if declared else 0
    if row := header_row(source):
        start = _start_of_row(text, row)
    offset, head = start, head_of(text[start:] if start else text)
    if separator is None:
        separator = declared[1] if declared and declared[1].isascii() else _find_separator(head)
    records = [record for record in _records(head, 0, separator) if record.filled]
    start = 0
    if not records:
        raise InvalidInput("no_rows", "The file is empty.")
    width = _usual_width(records)
    warnings = []
    named_at = (
        None if source.options.header is False else _header_over_row_names(records, head, separator, source)
    )
    if named_at is not None:
        records[named_at] = _Record(["", *records[named_at].cells], records[named_at].end)
        warnings.append(
            "The header is one name short, so each row's first cell is taken for its name, as in R."
        )
        n_titles = named_at
    else:
        n_titles = 0 if row else _count_notes(records, width, source) or _count_titles(records, width, source)
    if n_titles:
        start, records = records[n_titles - 1].end, records[n_titles:]
        warnings.append(f"Skipped {n_titles} line(s) of titles or notes above the table.")
    has_header = True if row or named_at is not None else source.options.header
    if has_header is None:
        has_header, sure = _guess_header(records, source)
        if not sure:
            taken, other = ("column names", "false") if has_header else ("data, not a header", "true")
            warnings.append(f"The first row was taken as {taken}; if that is wrong, set `header` to {other}.")
    header = records[0].cells if has_header else None
    if has_header:
        start, records = records[0].end, records[1:]
        if _starts_with_units(records, source) and not is_model_input(
            dict(zip(header or (), records[0].cells, strict=False)), source
        ):
            warnings.append(
                f"Skipped the row of units under the header: {listed(filter(None, records[0].cells))}."
            )
            start, records = records[0].end, records[1:]
    return Layout(
        separator,
        width,
        header,
        offset + start,
        *find_decimal([each.cells for each in records], separator),
        warnings,
    )


def header_row(source: Source) -> int | None:
    """The `header` option, if it is a row number."""
    return None if isinstance(source.options.header, bool) else source.options.header


def _start_of_row(text: str, number: int) -> int:
    row = next(islice(_ROW.finditer(text), number - 1, None), None)
    if row is None or not row[0].strip(f' "\r\n{SEPARATORS}'):
        raise InvalidInput("no_header", f"`header` is {number}, but that row is empty; rows count from 1.")
    return row.start()


def is_model_input(row: dict[str, str], source: Source) -> bool:
    """Whether the file is being scored by a model that can read the row.

    Such a row must get a prediction, however much it looks like a total or like units.
    """
    if source.expected is None:
        return False
    cells = {name: [None if cell in source.options.missing else cell] for name, cell in row.items()}
    try:
        source.expected.read(table_from_lists(cells))
    except InvalidInput:
        return False
    return True


def head_of(text: str) -> str:
    """Whole lines, and at least a few of them however long they are."""
    end = SAMPLE_CHARACTERS
    while end < len(text) and text.count("\n", 0, end) + text.count("\r", 0, end) < MOST_TITLE_ROWS:
        end *= 2
    return text if end >= len(text) else text[: max(text.rfind("\n", 0, end), text.rfind("\r", 0, end)) + 1]


def _records(head: str, start: int, separator: str) -> list[_Record]:
    file = io.StringIO(head, newline="")
    file.seek(start)
    reader = csv.reader(iter(file.readline, ""), delimiter=separator, skipinitialspace=True)
    try:
        return [_Record(list(map(str.strip, row)), file.tell()) for row in islice(reader, SAMPLE_ROWS)]
    except (csv.Error, ValueError):
        return []


def _usual_width(records: list[_Record]) -> int:
    """The commonest number of cells; on a tie the later one, since titles come first."""
    widths = Counter(len(record.cells) for record in reversed(records))
    return widths.most_common(1)[0][0]


def _find_separator(head: str) -> str:
    """The separator that gives the most lines of equal width. Commas lose ties: they can be decimal."""

    def regularity(separator: str) -> float:
        records = [record for record in _records(head, 0, separator) if record.filled]
        width = _usual_width(records) if records else 0
        return sum(len(record.cells) == width for record in records) / len(records) if width > 1 else 0

    if _QUOTED_AND_SPACED.match(head):
        return " "
    candidates = [separator for separator in SEPARATORS if separator in head] or [","]
    if len(candidates) == 1 and candidates[0] in head.partition("\n")[0]:
        return candidates[0]
    best = max(candidates, key=regularity)
    if regularity(best) > 0:
        return best
    first, *rows = [record.cells for record in _records(head, 0, " ") if record.filled] or [[]]
    if (
        len(first) > 1
        and len(rows) > 1
        and all(len(row) == len(first) + 1 and row[0].isdigit() for row in rows)
    ):
        return " "  # with R's row numbers
    spaced = head.partition("\n")[2].split()[:SAMPLE_ROWS]
    return " " if regularity(" ") == 1 and sum(map(_is_number, spaced)) > len(spaced) / 2 else ","


def _header_over_row_names(records: list[_Record], head: str, separator: str, source: Source) -> int | None:
    """Which record is a header that, as R writes it, has no cell above the rows' names."""
    width = max(len(record.cells) for record in records[-2:])
    at = next(index for index, record in enumerate(records) if len(record.cells) == width) - 1
    if at < 0 or (at and header_row(source)) or not len(records[at].cells) == records[at].filled == width - 1:
        return None
    rows = records[at + 1 :]
    is_ragged = any(len(row.cells) != width for row in rows[:-1]) or any(
        each.filled > 1 and len(each.cells) == width - 1 for each in records[:at]
    )
    if is_ragged or any(map(_is_number, records[at].cells)):
        return None
    names = [row.cells[0] for row in rows]
    if len(set(names)) < len(names) or not any(row.cells[-1] for row in rows):
        return None
    is_quoted = head.startswith('"', records[at].end)
    if width == 2 and not (is_quoted and names[0].isdigit()):
        return None  # a title is likelier
    if separator == "," and not is_quoted and names != [str(n) for n in range(1, max(3, len(names)) + 1)]:
        return None  # a stray comma in each row is likelier
    if names[0].isdigit() or header_row(source):
        return at
    # A real header below would make this line a title.
    has_numbers = any(map(_is_number, rows[0].cells[1:]))
    return at if has_numbers and _guess_header(rows, source) != (True, True) else None


def _count_notes(records: list[_Record], width: int, source: Source) -> int:
    """The number of rows with gaps above a full row that names every column of numbers."""
    if source.options.header is False:
        return 0
    fullest = max(record.filled for record in records)
    # A header may lack the name of an index, its first column.
    is_full = [
        len(each.cells) >= width and each.filled + (not each.cells[0]) >= fullest
        for each in records[: MOST_TITLE_ROWS + 1]
    ]
    count = is_full.index(True) if any(is_full) else 0
    record = records[count]
    names = [cell for cell in record.cells if cell]
    if (
        not count
        or len(set(names)) < len(names)
        or any(_is_number(name) or name[0] in "([" for name in names)
    ):
        return 0
    columns = _sample_columns([each.cells for each in records[count + 1 :]], width)
    numeric = [at for at, cells in columns.items() if cells and _mostly_numbers(cells)]
    is_data = any(record.cells[at].lower() in NO_NUMBER for at in numeric if at) or any(
        record.cells[at] in cells for at, cells in columns.items()
    )
    # One word among numbers, such as "unknown", does not unseat a row above that names its column.
    above = records[count - 1].cells
    if len(numeric) == 1 and len(above) >= width and above[0] and above[numeric[0]]:
        return 0
    return count if numeric and not is_data else 0


def _count_titles(records: list[_Record], width: int, source: Source) -> int:
    """The number of title lines: leading lines with a cell or two, above a much fuller row."""
    fullest = max(record.filled for record in records)

    def is_title(record: _Record) -> bool:
        if len(record.cells) != width and (record.filled == 1 or record.cells[0].startswith("#")):
            return True
        return record.filled <= 2 and record.filled < (fullest if len(record.cells) < width else fullest / 2)

    count = next((index for index, record in enumerate(records) if not is_title(record)), 0)
    if count == 0 or count > MOST_TITLE_ROWS:
        return 0
    # Without a header below them, full-width lines are data with many missing cells.
    if source.options.header is not False and _guess_header(records[count:], source)[0]:
        return count
    return next(index for index, record in enumerate(records) if index == count or len(record.cells) == width)


def _is_number(text: str) -> bool:
    return text.removeprefix("-").replace(".", "", 1).isdigit() or bool(number_readings(text))


def _mostly_numbers(cells: list[str]) -> bool:
    return sum(map(_is_number, cells[:10])) > len(cells[:10]) / 2


def _sample_columns(rows: list[list[str]], width: int) -> dict[int, list[str]]:
    """The cells that are not missing, in the first and last few columns."""
    positions = {*range(width)[: SAMPLE_COLUMNS // 2], *range(width)[-SAMPLE_COLUMNS // 2 :]}
    rows = [row for row in rows if len(row) >= width]
    return {at: [row[at] for row in rows if row[at].lower() not in NO_NUMBER] for at in positions}


def _guess_header(records: list[_Record], source: Source) -> tuple[bool, bool]:
    """Whether the first record is a header, and whether that guess is certain."""
    first = records[0].cells
    if source.expected:
        known = set(map(loose_name, source.expected.table_names))
        matches = [cell for cell in first if loose_name(cell) in known]
        if 2 * len(matches) > len(first) or (len(matches) > 1 and not any(map(_is_number, matches))):
            return True, True
    # A word above a numeric column suggests a header. A cell that recurs in its column suggests data.
    words_over_numbers, numbers_over_numbers, recurs = 0, 0, []
    for position, cells in _sample_columns([record.cells for record in records[1:]], len(first)).items():
        if not cells or first[position].lower() in NO_NUMBER:
            continue
        if _mostly_numbers(cells):
            numbers_over_numbers += _is_number(first[position])
            words_over_numbers += not _is_number(first[position])
        elif len(set(cells)) <= len(cells) / 2:
            recurs.append(first[position] in cells)
    if words_over_numbers > numbers_over_numbers:
        return True, True
    if source.expected and source.expected.table_names[0] == position_names(1)[0]:
        return False, False  # the model was trained without a header too
    if len(records) == 1:
        return not source.expected and not any(map(_is_number, first)), False
    if len(first) > 2 and first[:-1] == [str(position) for position in range(len(first) - 1)]:
        return True, False  # what a data frame without names writes
    if recurs and (len(records) > ROWS_TO_RECUR or not numbers_over_numbers):
        return not any(recurs), False
    return words_over_numbers > 0 or not numbers_over_numbers, False


def _starts_with_units(records: list[_Record], source: Source) -> bool:
    """Whether the first record is like `mm,,kg`: no number, words above numbers, and nothing that recurs."""
    if len(records) < 2 or any(re.match(r"\W*\d(?!/[^\W\d])", cell) for cell in records[0].cells):
        return False
    first = records[0].cells
    columns = _sample_columns([record.cells for record in records[1:]], len(first))
    words = {at: first[at] for at in columns if first[at].lower() not in NO_NUMBER}
    if any(word in columns[at] or word in source.options.missing for at, word in words.items()):
        return False
    units = [word for at, word in words.items() if _mostly_numbers(columns[at])]
    bracketed = any(unit[0] in "([" for unit in units)
    return bracketed or len(set(units)) > 1 or (len(first) > 1 and len(units) == len(words) > 0)


def find_decimal(rows: list[list[str]], separator: str) -> tuple[str | None, bool]:
    """The decimal mark of the unambiguous cells (None if unclear), and whether it is only a default."""
    marks: set[str] = set()
    has_commas = any("," in "".join(row) for row in rows)
    if separator != "," or has_commas:
        for cells in _sample_columns(rows, len(rows[0]) if rows else 0).values():
            readings = [number_readings(cell) for cell in set(cells) if not cell.isdigit()]
            if all(readings):
                marks.update(mark for each in readings if len(each) == 1 for mark in each)
    if marks:
        return marks.pop() if len(marks) == 1 else None, False
    if separator == ",":
        return ".", has_commas  # a decimal comma would have shown as a quoted cell
    return None if separator == ";" or has_commas else ".", True
