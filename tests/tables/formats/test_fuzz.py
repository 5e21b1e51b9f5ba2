"""Damaged files and odd cells give a table or a refusal, never another exception."""

import gzip
import random
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.files import FORMATS, saved, table_of
from manyway.errors import ManywayError
from manyway.tables.rows import table_from_rows
from manyway.tables.schema.profile import describe
from tests.tables.files import fitted, read

TABLE = table_of(np.arange(36.0).reshape(12, 3) ** 1.5, y=np.arange(12) % 2)
SPLINTERS = [
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b":",
    b"-",
    b"1e999",
    b"9" * 30,
    b"[",
    b"{",
    b"@",
    b"?",
    b" ",
]
CELLS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(max_size=8),
    st.from_regex(r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}([ T][0-9]{1,2}:[0-9]{2})?", fullmatch=True),
    st.text("0123456789.,e+- ", max_size=8),
)


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(content) + 1)
        patch = chance.choice([chance.choice(SPLINTERS), chance.randbytes(1), b""])
        content[start : start + chance.choice([len(patch), len(patch), 0, 20])] = patch
    return bytes(content)


def use(table):
    describe(table).model_dump_json()
    matrix = fitted(table)[2]
    assert np.isfinite(matrix if isinstance(matrix, np.ndarray) else matrix.data).all()


@pytest.mark.parametrize("name", [*FORMATS, "csv.gz"])
def test_a_damaged_file_is_read_or_refused(name):
    content = gzip.compress(saved(TABLE, "csv"), mtime=0) if name == "csv.gz" else saved(TABLE, name)
    assert read(content, f"a.{name}").n_rows == 12
    chance = random.Random(0)
    for _ in range(300):
        with suppress(ManywayError):
            use(read(damaged(content, chance), f"a.{name}", max_bytes=10**6))


@given(st.lists(CELLS, min_size=1, max_size=6))
@settings(max_examples=300, derandomize=True, deadline=None, database=None)
def test_any_cells_give_finite_features_or_a_refusal(cells):
    with suppress(ManywayError):
        use(table_from_rows([{"x": cell, "z": place} for place, cell in enumerate(cells)]))
