import gzip
import io
import json

import numpy as np
import pytest

from manyway.errors import ManywayError
from manyway.tables.schema.cells import column_numbers
from manyway.tables.schema.labels import read_labels
from manyway.tables.store import load_table, save_table
from tests.tables.files import fitted, read

HEADER = ["size", "colour", "y"]
ROWS = [[1.5, "red", "a"], [2250.25, "grün", "b"], [None, "red", "a"], [-4.0, "blue", "b"]]
CLEAN = "size,colour,y\n1.5,red,a\n2250.25,grün,b\n,red,a\n-4,blue,b\n"


def npz(**arrays):
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)
    return file.getvalue()


SAVED_AS = {
    "windows": ("data.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
    "tabs": ("data.tsv", CLEAN.replace(",", "\t")),
    "decimal commas": ("data.csv", CLEAN.replace(",", ";").replace(".", ",")),
    "declared separator": ("data.csv", "sep=|\n" + CLEAN.replace(",", "|")),
    "thousands": ("data.csv", CLEAN.replace("2250.25", '"2,250.25"')),
    "title": ("data.csv", "Survey of sizes\n\n" + CLEAN),
    "empty rows": ("data.csv", CLEAN.replace("b\n", "b\n\n,,\n")),
    "spaces": ("data.csv", CLEAN.replace(",", " , ")),
    "no header": ("data.csv", CLEAN.partition("\n")[2]),
    "missing spelt out": ("data.csv", CLEAN.replace("\n,", "\nN/A,")),
    "gzip": ("data.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
    "json objects": ("data.json", json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS])),
    "json arrays": ("data.json", json.dumps({"records": ROWS})),
    "json columns": ("data.json", json.dumps(dict(zip(HEADER, zip(*ROWS, strict=True), strict=True)))),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(form):
    filename, content = SAVED_AS[form]
    table = read(content, filename)
    target = table.names[-1]
    np.testing.assert_array_equal(column_numbers(table, table.names[0]), [1.5, 2250.25, np.nan, -4])
    np.testing.assert_array_equal(fitted(table, target=target)[2], fitted(read(CLEAN))[2])
    assert read_labels(table, target).codes.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("content", "filename", "cause"),
    [
        (CLEAN.encode("cp1252"), "data.csv", "encoding"),
        (CLEAN + "1,red,a,extra\n", "data.csv", "Line 6"),
        (CLEAN + '1,"red,a\n', "data.csv", "quote"),
        ("size,colour,y\n", "data.csv", "no rows"),
        ('[{"size": 1}]', "data.csv", "JSON"),
        ('[{"size": {"deep": 1}}]', "data.json", "size"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "data.csv.gz", "gzip"),
        (npz(X=np.array([[{}]], dtype=object)), "data.npz", "object"),
        (npz(X=np.zeros((3, 2)), y=np.zeros(4)), "data.npz", "3 rows"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(content, filename, cause):
    with pytest.raises(ManywayError, match=cause):
        read(content, filename)


def test_another_encoding_is_read_when_named():
    assert read(CLEAN.encode("cp1252"), encoding="cp1252").cells("colour")[1].as_py() == "grün"


@pytest.mark.parametrize(
    ("content", "filename"),
    [(gzip.compress(b"1,2\n" * 10**5), "a.csv.gz"), (npz(X=np.zeros((500, 500))), "a.npz")],
    ids=["gzip", "npz"],
)
def test_the_limit_is_on_the_unpacked_size(content, filename):
    assert len(content) < 10_000
    with pytest.raises(ManywayError) as refusal:
        read(content, filename, max_bytes=10_000)
    assert refusal.value.status == 413


def test_a_stored_table_comes_back_whole(tmp_path):
    table = read(npz(X=np.arange(6, dtype=np.uint8).reshape(3, 2), y=np.array(["b", "a", "b"])), "data.npz")
    with (tmp_path / "table").open("wb") as file:
        save_table(table, file)
    loaded = load_table(tmp_path / "table")
    np.testing.assert_array_equal(loaded.columns["X"], table.columns["X"], strict=True)
    assert (loaded.cells("y").to_pylist(), loaded.default_target) == (["b", "a", "b"], "y")


def test_a_row_of_units_is_skipped_but_a_faulty_row_is_not():
    table = read("size,mass,y\nmm,kg,\n1,2,a\n3,4,b\n")
    assert (table.n_rows, "'mm', 'kg'" in table.warnings[0]) == (2, True)
    assert read("size,mass,y\noops,lost,a\n1,2,a\n3,4,b\n").n_rows == 3


@pytest.mark.parametrize("slip", ["RED", "red.", "ｒｅｄ"])
def test_categories_that_look_alike_are_pointed_out(slip):
    (warning,) = read(f"{CLEAN}3,{slip},a\n").warnings
    assert all(repr(part) in warning for part in ("colour", "red", slip))
