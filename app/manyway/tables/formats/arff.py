"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import arff
import numpy as np
from scipy import sparse

from manyway.errors import InvalidInput
from manyway.tables.formats.source import Source
from manyway.tables.rows import table_from_lists
from manyway.tables.table import Table

# A rule of thumb: sparse files with more attributes hold word counts or the like, and stay a matrix.
MOST_SPARSE_COLUMNS = 1000
BYTES_PER_CELL = 8  # a float64, or a pointer in a Python list
_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_ATTRIBUTE = rf"(?im)^[ \t]*@attribute[ \t]+({_QUOTED}|[^\s{{]+)[ \t]*"
_WEIGHT = re.compile(r"(?m)(?:,|(?<=[^\s,])[ \t]|(?<=\}))[ \t]*+\{[ \t]*[\d.eE+-]+[ \t]*\}[ \t\r]*$")


def read_arff(source: Source) -> Iterator[Table]:
    header, *rest = re.split(r"(?im)^[ \t]*@data\b", source.text(), maxsplit=1)
    if not rest:
        raise InvalidInput("invalid_arff", "The file has no @data line; is the `format` option right?")
    header, n_attributes = re.subn(_ATTRIBUTE, r"@attribute \1 ", _without_comments(header))
    body = _without_comments(rest[0])
    body, n_weights = _WEIGHT.subn("", body) if "{" in body else (body, 0)
    warnings = (
        (
            f"The weights in braces on {n_weights:,} row(s) are not used; to weigh rows, give the weights "
            "an attribute and name it in `weight`.",
        )
        if n_weights
        else ()
    )
    is_wide = n_attributes > MOST_SPARSE_COLUMNS and bool(re.search(r"(?m)^[ \t]*\{", rest[0]))
    if not is_wide:
        source.check_size(n_attributes * rest[0].count("\n") * BYTES_PER_CELL)
    lines = f"{_readable(header)}@data{_with_commas(body)}".split("\n")
    try:
        content = arff.load(lines, return_type=arff.LOD if is_wide else arff.DENSE)
    except (arff.ArffException, ValueError, IndexError) as error:
        raise _damaged(error) from None
    # The package leaves escapes in names, and strips an escaped quote from their ends.
    attributes = dict(
        zip(map(_name, re.findall(_ATTRIBUTE, header)), dict(content["attributes"]).values(), strict=False)
    )
    if len(attributes) != len(content["attributes"]):
        raise _damaged(arff.BadLayout())
    rows = content["data"]
    if rows and is_wide:
        yield replace(_sparse_table(attributes, rows, source), warnings=warnings)
    elif rows:
        yield replace(_table(attributes, zip(*rows, strict=True)), warnings=warnings)


def _name(written: str) -> str:
    return re.sub(r"""\\(['"\\%])""", r"\1", written[1:-1]) if written[0] in "'\"" else written


def _without_comments(text: str) -> str:
    """A `%` that touches a value, as in `5%`, is part of it."""
    if "%" not in text:
        return text
    return re.sub(rf"""({_QUOTED})|(?<![^\s'"}}])%.*""", lambda found: found[1] or "", text)


def _with_commas(body: str) -> str:
    """Weka also takes tabs between the values of a dense row. Sparse rows are stepped over."""
    if "\t" not in body:
        return body
    kept = rf"(^[ \t]*+\{{.*|{_QUOTED})"
    gap = r"(?<=[^\s,])([ \t]++)(?=[^\s,])|[ \t]++"

    def spell(found: re.Match[str]) -> str:
        return found[1] or (("," if "\t" in found[2] else found[2]) if found[2] else "")

    return re.sub(rf"(?m){kept}|{gap}", spell, body)


def _readable(header: str) -> str:
    """Rewrite types for the `arff` package, which rejects dates and truncates fractions in integers."""
    header = re.sub(rf"{_ATTRIBUTE} date\b.*", r"@attribute \1 string", header)
    header = re.sub(rf"{_ATTRIBUTE} (integer|real|numeric)\b.*", r"@attribute \1 numeric", header)
    return header.replace("\t", " ")


def _damaged(error: Exception) -> InvalidInput:
    causes = {
        arff.BadNominalValue: "a value that its @attribute does not list",
        arff.BadNumericalValue: "text where a number is declared",
        arff.BadDataFormat: "not one value for each attribute",
        arff.BadAttributeType: "a type other than numeric, string, date or a list of values",
        arff.BadAttributeName: "an attribute whose name is taken",
    }
    place = f"Line {error.line}" if isinstance(error, arff.ArffException) and error.line > 0 else "The file"
    return InvalidInput(
        "invalid_arff", f"{place} has {causes.get(type(error), 'text that is not ARFF')}; correct it."
    )


def _table(attributes: dict[str, Any], columns: Iterable[Any]) -> Table:
    table = table_from_lists(dict(zip(attributes, columns, strict=True)))
    nominal = frozenset(name for name, kind in attributes.items() if isinstance(kind, list))
    return Table(table.columns, typed=False, categories=nominal)  # a class declared as {1, 2, 3} is integers


def _sparse_table(attributes: dict[str, Any], rows: list[dict[int, Any]], source: Source) -> Table:
    """Numbers become the matrix `X`. The rest, and the last attribute as the usual target, are columns."""
    names, kinds = list(attributes), list(attributes.values())
    apart = [at for at, kind in enumerate(kinds) if kind != "NUMERIC" or at == len(kinds) - 1]
    source.check_size(len(apart) * len(rows) * BYTES_PER_CELL)
    defaults = [kinds[at][0] if isinstance(kinds[at], list) else 0 for at in apart]
    columns = ([row.pop(at, default) for row in rows] for at, default in zip(apart, defaults, strict=True))
    table = _table({names[at]: kinds[at] for at in apart}, columns)
    if len(apart) == len(kinds):
        return table
    values = np.array(list(chain.from_iterable(map(dict.values, rows))), np.float64)
    indices = np.fromiter(chain.from_iterable(rows), np.int32)
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    matrix = sparse.csr_array((values, indices, starts), (len(rows), len(kinds)))
    matrix = matrix[:, np.setdiff1d(np.arange(len(kinds)), apart)].sorted_indices()
    return replace(table, columns={"X_" if "X" in table.columns else "X": matrix} | table.columns)
