"""What a file declares about its columns: categories, and a data frame's index."""

import io
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from manyway.tables.schema.profile import describe
from manyway.tables.store import load_table, save_table
from tests.tables.files import read, schema_of

CASES = Path(__file__).parents[2] / "cases"
WRITERS = {"parquet": parquet.write_table, "arrow": feather.write_feather}
ROWS = np.random.default_rng(0).permutation(200)[:60]


def written(table, format):
    WRITERS[format](table, file := io.BytesIO())
    return read(file.getvalue(), f"data.{format}")


def types(table):
    return {column.name: column.type for column in describe(table).columns}


def used(table, **preprocess):
    return [column.name for column in schema_of(table, **preprocess).inputs if not column.left_out]


@pytest.mark.parametrize("name", ["arff-nominal-digits.arff", "parquet-categorical-digits.parquet"])
def test_declared_digits_are_categories_also_once_stored(name, tmp_path):
    with (tmp_path / "stored").open("wb") as file:
        save_table(read((CASES / name).read_bytes(), name), file)
    table = load_table(tmp_path / "stored").take(np.arange(60))
    assert types(table)["kind"] == "category"
    assert schema_of(table).categories[0].levels == ("", *"123456789")
    assert [column.name for column in schema_of(table, types={"kind": "number"}).numbers] == ["kind"]


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("levels", [[1, 2], [1.0, 2.0], ["1", "2"], ["1.0", "2.0"]])
@pytest.mark.parametrize("by_pandas", [True, False])
def test_a_dictionary_holds_categories_in_any_spelling(format, levels, by_pandas):
    cells = [*levels, None] * 3
    arrow = pa.table({"kind": pa.array(cells).dictionary_encode(), "plain": cells, "y": list("abc") * 3})
    table = written(pa.table(arrow.to_pandas()) if by_pandas else arrow, format)
    assert types(table) == {"kind": "category", "plain": "number", "y": "category"}
    features = schema_of(table).read_rows([{"kind": kind, "plain": 1} for kind in (1, 1.0, "1", "1.0", 2)])
    assert features.codes.ravel().tolist() == [1, 1, 1, 1, 2]


def test_categories_of_single_precision_are_found_again():
    kind = pa.array([0.1, 0.2] * 3, pa.float32()).dictionary_encode()
    table = written(pa.table({"kind": kind, "y": list("ab") * 3}), "arrow")
    assert schema_of(table).categories[0].levels == ("", "0.1", "0.2")
    assert not schema_of(table).read(table).unseen


@pytest.mark.parametrize("format", WRITERS)
def test_a_dictionary_that_is_only_an_encoding_is_read_by_its_values(format):
    columns = {
        "text": [f"the parcel came late by {row} days" for row in ROWS],
        "date": np.datetime64("2024-01-01") + ROWS,
        "number": ROWS / 7,
    }
    table = written(
        pa.table({name: pa.array(cells).dictionary_encode() for name, cells in columns.items()}), format
    )
    assert types(table) == {name: name for name in columns}


def test_a_dataset_stored_without_declarations_opens(tmp_path):
    about = {
        "version": 1,
        "warnings": [],
        "default_target": None,
        "decimal": ".",
        "typed": True,
        "widths": {},
    }
    feather.write_feather(
        pa.table({"a": [1, 2]}, metadata={"manyway": orjson.dumps(about)}), tmp_path / "old"
    )
    assert types(load_table(tmp_path / "old")) == {"a": "number"}


def test_a_shuffled_index_is_left_out():
    table = read((CASES / "pandas-index-after-split.csv").read_bytes())
    assert used(table) == ["noise"]
    assert used(table, types={"unnamed_1": "number"}) == ["unnamed_1", "noise"]


@pytest.mark.parametrize(
    "name",
    ["", "Unnamed: 0", "Unnamed: 0.1", "index", "Index", "level_0", "__index_level_0__", "...1"],
)
@pytest.mark.parametrize("index", [ROWS, ROWS * 1.0, np.tile(ROWS[:30], 2), ROWS[:12]])
def test_an_index_is_left_out_under_its_usual_names(name, index):
    rows = "".join(f"{row},{row / 7},{'ab'[at % 2]}\n" for at, row in enumerate(index))
    assert used(read(f"{name},v,y\n{rows}")) == ["v"]


def test_a_measure_called_index_is_used():
    frame = pd.DataFrame({"index": ROWS / 7, "level_0": ROWS % 3, "price_index": ROWS, "y": ROWS % 2})
    assert used(read(frame.to_csv(index=False))) == ["index", "level_0", "price_index"]


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("name", [None, "sample"])
def test_a_stored_index_is_left_out(format, name, tmp_path):
    frame = pd.DataFrame({"v": ROWS / 7, "y": ROWS % 2}, index=pd.Index(ROWS, name=name))
    with (tmp_path / "stored").open("wb") as file:
        save_table(written(pa.table(frame), format), file)
    assert used(load_table(tmp_path / "stored")) == ["v"]


def test_an_index_of_dates_is_used():
    days = pd.DatetimeIndex(np.datetime64("2024-01-01") + ROWS, name="day")
    assert used(written(pa.table(pd.DataFrame({"y": ROWS % 2}, index=days)), "parquet")) == ["day"]
