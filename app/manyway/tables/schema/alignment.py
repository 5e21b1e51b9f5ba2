"""Finding a model's columns in other data: by name, by position, or inside a matrix."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from manyway.errors import InvalidInput
from manyway.tables.schema.cells import column_numbers, plain_numbers
from manyway.tables.table import Column, Table, listed

# Rows. A rule of thumb: in longer columns the fixed cost of a call into Arrow no longer matters.
_SHORT_COLUMN = 20_000


def loose_name(name: str) -> str:
    """A column name without its case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def match_names(wanted: Sequence[str], given: Collection[str], known: Collection[str]) -> dict[str, str]:
    """The given name for each wanted one that has an exact match, or a single loose match.

    A name that the model knows as another column is never a loose match.
    """
    found = {name: name for name in wanted if name in given}
    if len(found) < len(wanted):
        spare: dict[str, list[str]] = {}
        for name in set(given).difference(known):
            spare.setdefault(loose_name(name), []).append(name)
        for name in wanted:
            if name not in found and len(spare.get(loose_name(name), ())) == 1:
                found[name] = spare.pop(loose_name(name))[0]
        if spare and len(found) < len(wanted):
            absent = [name for name in wanted if name not in found]
            found |= _match_rewritten(absent, [name for names in spare.values() for name in names])
    return found


def _match_rewritten(wanted: Sequence[str], given: Sequence[str]) -> dict[str, str]:
    """Pairs without a rival, of which one is the other made an identifier, as by R's make.names."""
    sides: dict[str, tuple[list[str], list[str]]] = {}
    for side, names in enumerate((wanted, given)):
        for name in names:
            if letters := re.sub(r"\W", "", loose_name(name)):
                # R puts an X before a name that starts with no letter.
                key = letters if name.lstrip()[0].isalpha() else f"x{letters}"
                sides.setdefault(key, ([], []))[side].append(name)
    return {
        ours[0]: theirs[0]
        for ours, theirs in sides.values()
        # `price ($)` is not `price (€)`.
        if len(ours) == len(theirs) == 1 and any(re.fullmatch(r"[\w.]+", name) for name in (*ours, *theirs))
    }


def missing_columns(names: Sequence[str], where: str) -> InvalidInput:
    noun = "column" if len(names) == 1 else "columns"
    return InvalidInput(
        "missing_column",
        f"{where} lacks the {noun} {listed(names, 10)}, which the model needs; "
        "for an unknown value, send null or an empty cell.",
    )


def wrong_length(where: str, count: int, widths: Mapping[str, int]) -> InvalidInput:
    return InvalidInput(
        "wrong_row_length",
        f"{where} has {count} values, but the model takes {sum(widths.values())}, "
        f"in the order {listed(widths, 10)}.",
    )


def split_matrix(matrix: Any, widths: Mapping[str, int], matrices: Collection[str]) -> dict[str, Column]:
    """Cut a matrix into named columns, of which `matrices` stay matrices."""
    columns, start = {}, 0
    for name, width in widths.items():
        part = matrix if width == matrix.shape[1] else matrix[:, start : start + width]
        if name not in matrices:
            part = pa.chunked_array([(part.toarray() if sparse.issparse(part) else part).ravel()])
        columns[name] = part
        start += width
    return columns


def fit_width(matrix: sparse.csr_array, width: int) -> tuple[sparse.csr_array, list[str]]:
    """Pad or cut to (n_rows, width), since a sparse file's width is only the highest index that it uses."""
    if matrix.shape[1] <= width:
        return sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], width)), []
    kept = matrix[:, :width]
    lost = matrix.nnz - kept.nnz
    return kept, [f"The model knows indices 0 to {width - 1}; values beyond are ignored: {lost}."] * (
        lost > 0
    )


def join_columns(table: Table, names: Sequence[str]) -> np.ndarray:
    """The named columns as (n_rows, len(names)) float64."""
    columns = [table.cells(name) for name in names]
    # Short columns are read as one long one, since each call into Arrow costs as much as 500 cells.
    if table.n_rows < _SHORT_COLUMN and all(column.type == columns[0].type for column in columns):
        joined = pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)
        numbers = plain_numbers(joined, table.notation)
        if numbers is not None and not np.isinf(numbers).any():
            return numbers.reshape(len(names), -1).T.copy()
    return side_by_side([column_numbers(table, name)[:, None] for name in names])


def side_by_side(blocks: Sequence[Any]) -> Any:
    """Stack (n_rows, width) blocks horizontally. The result is sparse if any block is."""
    if len(blocks) == 1:
        return blocks[0]
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
    if all(block.shape[1] == 1 for block in blocks):
        return np.vstack([block.T for block in blocks]).T.copy()  # far quicker than strided writes
    return np.hstack(blocks)
