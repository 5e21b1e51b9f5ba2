"""A scored file gets an answer for each row, and the one that the row gets inline."""

import io
import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from manyway.settings import Limits
from manyway.spec import ReadOptions
from manyway.tables import read as reading
from manyway.tables.schema.dates import DateColumn
from tests.tables.files import read, schema_of

CASES = Path(__file__).parents[2] / "cases"


def case(name, **options):
    return read((CASES / name).read_bytes(), name, **options)


@pytest.fixture(scope="module")
def kinds():
    return schema_of(case("kinds.csv"))


@pytest.fixture(scope="module")
def clean():
    return schema_of(case("clean-reference.csv"))


def batches(content, filename, schema):
    about = {"filename": filename, "media_type": None, "limits": Limits(), "expected": schema}
    return list(reading.read_batches(content.encode(), ReadOptions(), **about))


def test_an_empty_row_and_a_last_row_called_sum_are_scored(kinds):
    table = case("kinds-predict.csv", expected=kinds)
    assert table.cells("kind").to_pylist() == ["mean", None, "max", "sum"]
    assert table.warnings == ()


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("empty", [",,", ",", ",,,,", '"","",""', '"",""', " , , "])
def test_empty_rows_are_scored_unless_they_end_the_file(kinds, empty, end, separator):
    lines = ["kind,v,noise", empty, "max,1,2", "", empty, "max,3,4", empty, empty, ""]
    table = read(end.join(lines).replace(",", separator), expected=kinds)
    assert table.cells("v").to_pylist() == [None, "1", None, "3"]


def test_a_line_of_separators_in_a_quoted_cell_is_text(kinds):
    table = read('kind,v,noise\n"a\n,\nb",1,2\n,\nmax,3,4\nmax,5,6\n', expected=kinds)
    assert table.cells("kind").to_pylist() == ["a\n,\nb", None, "max", "max"]


def test_empty_rows_are_scored_wherever_the_file_is_cut(kinds, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_BYTES", 64)
    tables = batches("kind,v,noise\n" + ("max,1,2\n" * 9 + ",,\n" * 70) * 2, "data.csv", kinds)
    assert [cell for table in tables for cell in table.cells("v").to_pylist()] == (
        ["1"] * 9 + [None] * 70 + ["1"] * 9
    )


def test_every_row_of_a_sheet_is_scored(kinds):
    book = openpyxl.Workbook()
    for row in [["kind", "v", "noise"], ["mean", 5, 1], [None], ["max", 56, 3], ["Total", None, 2]]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    table = read(file.getvalue(), "data.xlsx", expected=kinds)
    assert table.cells("kind").to_pylist() == ["mean", None, "max", "Total"]


def test_a_first_row_of_words_is_scored_if_the_model_reads_them():
    schema = schema_of(read("a,b,y\n1,2,p\nmany,few,q\n3,1,p\n"), types={"a": "category", "b": "category"})
    assert read("a,b\nmany,few\n1,2\n3,1\n", expected=schema).n_rows == 3


def test_units_and_totals_that_the_model_cannot_read_are_passed_over_aloud(clean):
    table = read("v,noise\nkg,mm\n1,2\n3,4\n5,6\nTotal,\n", expected=clean)
    assert (table.n_rows, len(table.warnings)) == (3, 2)


def test_an_upload_tells_of_the_empty_rows_that_it_skips():
    assert read("a,b\n1,2\n,\n3,4\n,\n").warnings == ("Skipped 1 empty row(s) inside the table.",)


def test_a_key_in_another_case_is_no_gap(clean):
    table = case("json-file-key-case-predict.json", expected=clean)
    assert clean.read(table).numbers.tolist() == [[55, 0], [55, 0]]


@pytest.mark.parametrize("counts", [(1, 1), (3000, 3000), (0, 6000), (6000, 1)])
@pytest.mark.parametrize("filename", ["data.json", "data.jsonl"])
def test_json_files_are_read_as_inline_rows(clean, monkeypatch, filename, counts):
    monkeypatch.setattr(reading, "BATCH_BYTES", 70_000)
    rows = [{"v": 1, "noise": 2}] * counts[0] + [{" V": 3, "No_ise": 4}] * counts[1]
    rows.append({"v": None, "V": 7, "noise": "8", "meta": {"tags": ["a"]}})
    text = json.dumps({"rows": rows}) if filename == "data.json" else "\n".join(map(json.dumps, rows))
    numbers = np.vstack([clean.read(table).numbers for table in batches(text, filename, clean)])
    assert numbers.tolist()[:-1] == [[1, 2]] * counts[0] + [[3, 4]] * counts[1]
    np.testing.assert_array_equal(numbers, clean.read_rows(rows).numbers)


@pytest.mark.parametrize("filename", ["data.json", "data.jsonl"])
def test_a_json_number_beside_text_keeps_its_value_for_a_model_of_decimal_commas(filename):
    schema = schema_of(
        read("v;kind;y\n1,5;0,5;a\n2,25;x;b\n3,5;0,5;a\n4,5;x;b\n"), types={"kind": "category"}
    )
    rows = [{"v": 1.125, "kind": 0.5}, {"v": "1,250", "kind": "x"}]
    text = json.dumps(rows) if filename == "data.json" else "\n".join(map(json.dumps, rows))
    features = schema.read(read(text, filename, expected=schema))
    assert features.numbers.tolist() == [[1.125], [1.25]]
    assert not features.unseen


def test_a_misspelt_key_is_told(clean):
    rows = [{"v": 1, "noise": 2}, {"noise": 2}, {"vv": 1, "noise": 2}]
    assert read(json.dumps(rows), "data.json", expected=clean).warnings == (
        "Rows with the unknown key 'vv' lack 'v', which is read as a missing cell.",
    )


def test_far_dates_from_spark_are_read_as_written():
    assert case("spark-far-dates.parquet").cells("c").to_pylist() == [
        "9999-12-31",
        "0001-01-01",
        "2024-01-01",
    ]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "+09:00"])
def test_far_dates_in_a_time_zone_keep_their_instant(zone):
    moments = [(9999, 12, 31, 23, 59, 59), (1, 1, 1), (1500, 1, 1), (2024, 6, 1)]
    moments = [datetime(*moment, tzinfo=UTC) for moment in moments]
    parquet.write_table(pa.table({"c": pa.array(moments, pa.timestamp("us", zone))}), file := io.BytesIO())
    seconds = DateColumn("c", None).read(read(file.getvalue(), "data.parquet"))
    assert seconds.tolist() == [moment.timestamp() for moment in moments]
