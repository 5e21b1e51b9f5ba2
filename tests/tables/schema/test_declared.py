"""What a file declares about its columns: categories, and a data frame's index."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from manyway.tables.schema.overview import describe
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
    assert schema_of(table).read(table).codes.ravel().tolist() == [1, 2] * 3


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


@pytest.mark.parametrize("name", ["X", "_c0"])
def test_the_index_of_r_or_spark_is_left_out_only_as_a_first_column_of_distinct_integers(name):
    def used_of(cells, order=(name, "v")):
        frame = pd.DataFrame({name: cells, "v": ROWS[: len(cells)] / 7})[list(order)]
        return used(read(frame.to_csv(index=False)))

    assert used_of(ROWS) == ["v"]
    assert used_of(ROWS, order=("v", name)) == ["v", name]
    for feature in ROWS / 3, np.append(ROWS[1:], ROWS[1]), ROWS[:12]:
        assert used_of(feature) == [name, "v"]


def test_a_parquet_enum_holds_categories():
    table = pa.table({"kind": ["1", "2"] * 3, "plain": ["1", "2"] * 3})
    parquet.write_table(table, file := io.BytesIO(), store_schema=False)
    # pyarrow writes no ENUM, so the column's converted type and logical type are changed in the footer.
    content = file.getvalue().replace(b"kind\x25\x00\x4c\x1c", b"kind\x25\x08\x4c\x4c")
    assert parquet.read_metadata(io.BytesIO(content)).schema.column(0).logical_type.type == "ENUM"
    table = read(content, "data.parquet")
    assert types(table) == {"kind": "category", "plain": "number"}
    assert table.cells("kind").to_pylist() == ["1", "2"] * 3


@pytest.mark.filterwarnings("ignore:.*(BDay|PeriodDtype).*")
@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize(
    "frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "B", "D", "h", "min", "s", "ms", "ns"]
)
def test_a_period_is_the_date_on_which_it_starts(format, frequency):
    periods = pd.PeriodIndex(["2024-05-17 13:45:10", "1965-11-02", None], freq=frequency)
    table = written(pa.table(pd.DataFrame({"when": periods})), format)
    assert types(table) == {"when": "date"}
    starts = [cell and pd.Timestamp(cell) for cell in table.cells("when").to_pylist()]
    assert starts == [periods[0].start_time, periods[1].start_time, None]


def test_periods_are_dates_in_a_process_that_has_not_registered_their_type(tmp_path):
    table = pa.table(pd.DataFrame({"when": pd.PeriodIndex(["2024-05"], freq="M")}))
    for format, write in WRITERS.items():
        write(table, tmp_path / f"data.{format}")
    script = (
        "import pathlib, sys; from tests.tables.files import read\n"
        "for path in pathlib.Path(sys.argv[1]).iterdir():\n"
        "    print(read(path.read_bytes(), path.name).cells('when')[0])"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path], cwd=CASES.parents[1], text=True
    )
    assert output.split() == ["2024-05-01"] * 2
