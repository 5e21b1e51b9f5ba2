"""Damaged files and odd cells give a table or a refusal, never another exception."""

import gzip
import random
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.files import FORMATS, saved, table_of
from manyway.errors import InvalidInput, ManywayError
from manyway.tables.read import READERS
from manyway.tables.rows import table_from_rows
from manyway.tables.schema.labels import read_labels
from manyway.tables.schema.overview import describe
from tests.tables.files import fitted, read, schema_of

NUMBERS, LABELS = np.arange(36.0).reshape(12, 3) ** 1.5, np.arange(12) % 2
TABLE = table_of(NUMBERS, y=LABELS)
NAMES = [*FORMATS, "csv.gz"]
TRIALS = 300
# The share of files with one flipped bit that must still give features: about half of the measured share.
# Checksums and strict syntax make it low for some formats.
LEAST_USABLE = {
    "csv": 0.41,
    "jsonl": 0.33,
    "parquet": 0.24,
    "arrow": 0.31,
    "json": 0.36,
    "xlsx": 0.02,
    "arff": 0.37,
    "libsvm": 0.42,
    "npz": 0.07,
    "npy": 0.34,
    "csv.gz": 0.01,
}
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


def damaged(original, chance):
    """The file with one to four random edits, and never unchanged."""
    content = bytearray(original)
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(content) + 1)
        patch = chance.choice([chance.choice(SPLINTERS), chance.randbytes(1), b""])
        content[start : start + chance.choice([len(patch), len(patch), 0, 20])] = patch
    return bytes(content) if content != original else damaged(original, chance)


def with_a_flipped_bit(original, chance):
    content = bytearray(original)
    content[chance.randrange(len(content))] ^= 1
    return bytes(content)


def use(table):
    describe(table).model_dump_json()
    matrix = fitted(table)[2]
    assert np.isfinite(matrix if isinstance(matrix, np.ndarray) else matrix.data).all()


def content_of(name):
    return gzip.compress(saved(TABLE, "csv"), mtime=0) if name == "csv.gz" else saved(TABLE, name)


def usable_share(name, damage):
    """The share of damaged copies that give features. Any exception but a refusal is raised."""
    content, chance, usable = content_of(name), random.Random(0), 0
    for _ in range(TRIALS):
        with suppress(ManywayError):
            use(read(damage(content, chance), f"a.{name}", max_bytes=10**6))
            usable += 1
    return usable / TRIALS


@pytest.mark.parametrize("name", NAMES)
def test_an_undamaged_file_gives_its_table(name):
    table = read(content_of(name), f"a.{name}")
    numbers = schema_of(table).read(table).numbers
    if name == "libsvm":
        numbers = numbers.toarray()[:, -3:]
    np.testing.assert_allclose(numbers, NUMBERS, rtol=1e-6)
    if name != "npy":
        assert read_labels(table, "y").codes.tolist() == LABELS.tolist()
    use(table)


@pytest.mark.parametrize("name", NAMES)
def test_a_damaged_file_is_read_or_refused(name):
    assert usable_share(name, with_a_flipped_bit) >= LEAST_USABLE[name]
    assert usable_share(name, damaged) < 1


@pytest.mark.parametrize("name", NAMES)
def test_a_reader_that_refuses_everything_fails_these_tests(name, monkeypatch):
    def refuse(source):
        raise InvalidInput("refused", "Every file is refused.")

    monkeypatch.setitem(READERS, name.removesuffix(".gz"), refuse)
    with pytest.raises(InvalidInput):
        test_an_undamaged_file_gives_its_table(name)
    with pytest.raises(AssertionError):
        test_a_damaged_file_is_read_or_refused(name)


def test_any_cells_give_finite_features_or_a_refusal():
    outcomes = []

    @given(st.lists(CELLS, min_size=1, max_size=6))
    @settings(max_examples=TRIALS, derandomize=True, deadline=None, database=None)
    def attempt(cells):
        outcomes.append(False)
        with suppress(ManywayError):
            use(table_from_rows([{"x": cell, "z": place} for place, cell in enumerate(cells)]))
            outcomes[-1] = True

    attempt()
    # A single row is refused, since its columns are constant. Most longer tables can be used.
    assert np.mean(outcomes) > 0.5
