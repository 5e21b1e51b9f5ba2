"""Reading a file of any format as a table, whole or in batches."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from manyway.errors import InvalidInput
from manyway.settings import Limits
from manyway.spec import ReadOptions
from manyway.tables.formats.arff import read_arff
from manyway.tables.formats.columnar import read_arrow, read_parquet
from manyway.tables.formats.csv import read_csv
from manyway.tables.formats.json import read_json
from manyway.tables.formats.jsonl import read_jsonl
from manyway.tables.formats.libsvm import read_libsvm
from manyway.tables.formats.npz import read_npy, read_npz
from manyway.tables.formats.source import Source
from manyway.tables.formats.vectors import with_vectors
from manyway.tables.formats.xlsx import read_xlsx
from manyway.tables.notation import Notation, number_readings
from manyway.tables.schema.cells import look_alike
from manyway.tables.schema.declared_missing import blank_table
from manyway.tables.schema.schema import Schema
from manyway.tables.table import Table, check_shape, is_matrix, listed

READERS: dict[str, Callable[[Source], Iterator[Table]]] = {
    "csv": read_csv,
    "json": read_json,
    "jsonl": read_jsonl,
    "parquet": read_parquet,
    "arrow": read_arrow,
    "xlsx": read_xlsx,
    "arff": read_arff,
    "libsvm": read_libsvm,
    "npz": read_npz,
    "npy": read_npy,
}
FORMAT_BY_EXTENSION = {name: name for name in READERS} | {
    "tsv": "csv",
    "ndjson": "jsonl",
    "pq": "parquet",
    "arrows": "arrow",
    "feather": "arrow",
    "xlsm": "xlsx",
    "svm": "libsvm",
    "svmlight": "libsvm",
}
FORMAT_BY_MEDIA_TYPE = {
    "application/json": "json",
    "application/jsonl": "jsonl",
    "application/x-ndjson": "jsonl",
    "application/vnd.apache.parquet": "parquet",
    "application/vnd.apache.arrow.file": "arrow",
    "application/vnd.apache.arrow.stream": "arrow",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "application/x-npz": "npz",
    "application/x-npy": "npy",
}
# Rules of thumb: a batch is large enough to hide the cost per call, and small enough to bound memory.
BATCH_BYTES = 1 << 22
BATCH_ROWS = 50_000
# The rows that decide whether a column is checked for look-alike values. A rule of thumb, to keep it cheap.
CATEGORY_SAMPLE = 200


def read_table(
    content: Path | bytes,
    options: ReadOptions,
    *,
    filename: str | None,
    media_type: str | None,
    limits: Limits,
    expected: Schema | None = None,
) -> Table:
    """`expected` is the schema of the model that will read the rows."""
    matched: set[str] = set()
    (table,) = _read(Source(content, options, limits, expected, None), filename, media_type, matched)
    if expected:
        return table
    warnings = [*table.warnings, *_spelling_warnings(table)]
    if unmatched := [spelling for spelling in options.missing if spelling not in matched]:
        warnings.append(f"The `missing` option names {listed(unmatched)}, which no cell holds.")
    return replace(table, warnings=tuple(warnings))


def read_batches(
    content: Path | bytes,
    options: ReadOptions,
    *,
    filename: str | None,
    media_type: str | None,
    limits: Limits,
    expected: Schema | None = None,
) -> Iterator[Table]:
    """The rows of `read_table`, in order. Each warning is given once, and errors are raised lazily."""
    first_row, told = 0, set[str]()
    for table in _read(Source(content, options, limits, expected, BATCH_BYTES), filename, media_type, set()):
        for start in range(0, table.n_rows, BATCH_ROWS):
            batch = table.slice(start, start + BATCH_ROWS) if table.n_rows > BATCH_ROWS else table
            news = tuple(warning for warning in table.warnings if warning not in told)
            told.update(news)
            yield replace(batch, warnings=news, first_row=first_row + start)
        first_row += table.n_rows


def _read(source: Source, filename: str | None, media_type: str | None, matched: set[str]) -> Iterator[Table]:
    """`matched` collects the spellings of the `missing` option that were found."""
    source.check_size(source.packed_size)
    filename = (source.packing and source.packing.member) or filename
    reader = READERS[source.options.format or _format_of(filename or "", media_type or "")]
    table = None
    for table in reader(source):
        check_shape(table.n_rows, len(table.columns), source.limits)
        table = _with_options(with_vectors(table, source), source.options)
        yield blank_table(table, table.notation, matched)
    if table is None:
        raise InvalidInput("no_rows", "The file has no rows of data.")


def _with_options(table: Table, options: ReadOptions) -> Table:
    if options.decimal is None and not options.missing:
        return table
    notation = Notation(options.decimal or table.notation.decimal, tuple(options.missing))
    return replace(table, notation=notation, decimal_assumed=table.decimal_assumed and not options.decimal)


def _format_of(filename: str, media_type: str) -> str:
    extension = re.sub(r"\.(gz|bz2|zip)$", "", filename.lower()).rpartition(".")[2]
    essence = media_type.partition(";")[0].strip().lower()
    return FORMAT_BY_EXTENSION.get(extension) or FORMAT_BY_MEDIA_TYPE.get(essence, "csv")


def _spelling_warnings(table: Table) -> list[str]:
    """`Red` beside `red` may be a typo or two real categories, which only the user can tell."""
    alike = {name: values for name, column in table.columns.items() if (values := _alike_categories(column))}
    return [
        f"In {name!r}, values that look alike are separate categories: {listed(values, 6)}. "
        "If they mean the same, spell them the same."
        for name, values in list(alike.items())[:10]
    ]


def _alike_categories(column: Any) -> list[str]:
    """Values that look alike. Columns of numbers, or of mostly distinct values, are not checked."""
    if is_matrix(column) or not pa.types.is_string(column.type):
        return []
    sample = column[:CATEGORY_SAMPLE].unique().drop_null()
    if not 0 < len(sample) <= CATEGORY_SAMPLE / 2 or all(
        number_readings(cell.as_py()) for cell in sample[:3]
    ):
        return []
    values = column.unique()
    if len(values) > 10 * CATEGORY_SAMPLE:
        return []
    keys = {Notation().category(value) for value in values.to_pylist()} - {""}
    return sorted(look_alike(list(keys)), key=str.casefold)
