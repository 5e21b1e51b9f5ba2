"""Files quoted with `'`. They are read with the two kinds of quote swapped, so one set of rules serves."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from manyway.tables.notation import BOOLEANS, NO_NUMBER, number_readings

_SWAP = str.maketrans("'\"", "\"'")
_OPENING = re.compile(r"[,;|\s]'")


def may_be_single_quoted(sample: str) -> bool:
    return "'" in sample and bool(_OPENING.search("\n" + sample))


def swap_quotes(text: str) -> str:
    return text.translate(_SWAP)


def quotes_all_text(rows: str, separator: str) -> bool:
    """Whether `"` encloses some cells, and every cell that is text."""
    mark = re.escape(separator)
    quoted = rf'(?<![^{mark}\r\n]) *+"[^"]*+(?:""[^"]*+)*+" *(?![^{mark}\r\n])'
    rest, n_quoted = re.subn(quoted, "", rows)
    bare = {cell.strip().lower() for cell in re.split(rf"[{mark}\r\n]", rest)} - NO_NUMBER - BOOLEANS.keys()
    return n_quoted > 0 and all(
        re.fullmatch(r"[\d\s:./+tz-]+", cell) or number_readings(cell) for cell in bare
    )


def swapped_back(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.match_substring_regex(cells, "['\"]")).as_py():
        return cells
    return pa.chunked_array([[cell and swap_quotes(cell) for cell in cells.to_pylist()]], pa.string())
