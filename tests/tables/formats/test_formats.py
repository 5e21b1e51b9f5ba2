import datetime
import decimal
import io
import json
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from manyway.errors import ManywayError
from manyway.tables.schema.labels import read_labels
from tests.tables.files import fitted, read, schema_of

HEADER = ["size", "colour", "seen", "y"]
ROWS = [
    [1.5, "red", datetime.date(2024, 1, 31), 1],
    [2250.25, "grün", datetime.date(2023, 6, 1), 2],
    [None, "red", datetime.date(2022, 12, 24), 1],
    [-4.0, "blue", datetime.date(2024, 3, 2), 2],
]
CLEAN = (
    "size,colour,seen,y\n1.5,red,2024-01-31,1\n2250.25,grün,2023-06-01,2\n"
    ",red,2022-12-24,1\n-4,blue,2024-03-02,2\n"
)
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
TYPED = pa.Table.from_pylist(OBJECTS)
ARFF = """% a comment
@RELATION sizes
@attribute size\tinteger
@attribute 'colour' {red, grün, blue}
@attribute seen date "yyyy-MM-dd"
@attribute y{1,2}
@data
"""


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def as_parquet(table, **options):
    return written(lambda file: parquet.write_table(table, file, **options))


def as_arrow(table, new=pa.ipc.new_file, compression=None):
    def write(file):
        with new(file, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
            writer.write_table(table)

    return written(write)


def as_xlsx(merge=None, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    return written(workbook.save)


def with_sheet(xml):
    def write(file):
        with (
            zipfile.ZipFile(io.BytesIO(as_xlsx())) as old,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new,
        ):
            for name in old.namelist():
                new.writestr(
                    name,
                    f"<worksheet><sheetData>{xml}</sheetData></worksheet>"
                    if "sheet1" in name
                    else old.read(name),
                )

    return written(write)


def as_npy(array):
    return written(lambda file: np.save(file, array))


RICH = pa.table(
    {
        "size": pa.array([row[0] and decimal.Decimal(str(row[0])) for row in ROWS], pa.decimal128(9, 2)),
        "colour": TYPED["colour"].cast(pa.large_string()).dictionary_encode(),
        "seen": TYPED["seen"].cast(pa.timestamp("ns")),
        "y": TYPED["y"].cast(pa.float32()),
        "__index_level_0__": [7, 3, 9, 4],
    }
)
SAVED_AS = {
    "lines.jsonl": "\r\n".join(json.dumps(row, default=str) for row in OBJECTS) + "\r\n\r\n",
    "plain.parquet": as_parquet(TYPED),
    "rich.parquet": as_parquet(RICH, row_group_size=3),
    "file.arrow": as_arrow(RICH, compression="zstd"),
    "stream.arrow": as_arrow(
        TYPED.set_column(1, "colour", TYPED["colour"].cast(pa.string_view())), pa.ipc.new_stream
    ),
    "plain.xlsx": as_xlsx(Data=[HEADER, *ROWS]),
    "dressed.xlsx": as_xlsx(
        Data=[["Survey"], [], HEADER, ["(mm)"], *ROWS[:2], [], *ROWS[2:], ["Total", None, None, 6]]
    ),
    "dense.arff": ARFF + CLEAN.partition("\n")[2].replace("\n,", "\n?,"),
    "sparse.arff": ARFF
    + "{0 1.5, 2 2024-01-31}\n{0 2250.25, 1 grün, 2 2023-06-01, 3 2}\n{0 ?, 2 2022-12-24}\n"
    "{0 -4, 1 blue, 2 2024-03-02, 3 2}\n",
}


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize("filename", SAVED_AS)
def test_every_format_gives_what_the_csv_gives(filename):
    schema, preprocessor, matrix = fitted(read(CLEAN))
    table = read(SAVED_AS[filename], filename)
    assert table.names == HEADER
    assert table.cells("seen")[0].as_py() == "2024-01-31"
    assert read_labels(table, "y").classes == [1, 2]
    np.testing.assert_array_equal(dense(fitted(table)[2]), dense(matrix))
    to_predict = read(SAVED_AS[filename], filename, expected=schema)
    if filename == "dressed.xlsx":
        assert to_predict.n_rows == 5  # its empty row is owed an answer
        to_predict = to_predict.take(np.array([0, 1, 3, 4]))
    np.testing.assert_array_equal(dense(preprocessor.transform(schema.read(to_predict))), dense(matrix))


@pytest.mark.parametrize("filename", [name for name in SAVED_AS if not name.endswith("jsonl")])
def test_a_file_sent_without_its_format_is_told_the_option(filename):
    with pytest.raises(ManywayError, match=f"`format` option to {filename.partition('.')[2]}"):
        read(SAVED_AS[filename], "upload")


@pytest.mark.parametrize("filename", SAVED_AS)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(filename):
    content = SAVED_AS[filename]
    content = content.encode() if isinstance(content, str) else content
    assert read(content, filename).n_rows == len(ROWS)
    random, refused = np.random.default_rng(0), 0
    for position in random.integers(len(content), size=30):
        for damaged in content[:position], content[:position] + random.bytes(1) + content[position + 1 :]:
            try:
                read(damaged, filename)
            except ManywayError:
                refused += 1
    assert refused > 5


REFUSED = {
    "struct.parquet": (as_parquet(pa.table({"place": [{"x": 1}]})), "'place' has the type struct"),
    "bytes.arrow": (as_arrow(pa.table({"photo": [b"\xff"]})), "'photo' has the type binary"),
    "uneven.arrow": (as_arrow(pa.table({"X": [[1], [1, 2]]})), "'X' holds empty or uneven"),
    "twice.arrow": (as_arrow(pa.table([[1], [2]], ["a", "a"])), "called 'a'"),
    "nested.jsonl": ('{"a": 1}\n{"a": {"b": 2}}\n', "Row 2 of column 'a'"),
    "uneven.json": ('[{"a": [1, 2]}, {"a": [1, 2]}, {"a": null}]', "Row 3 of column 'a'"),
    "broken.jsonl": ('{"a": 1}\n\n{"a": }\n', "Line 3"),
    "lines.json": ('{"a": 1}\n{"a": 2}\n', "jsonl"),
    "stranger.arff": (ARFF + "1,pink,2024-01-31,1\n", "Line 8 has a value"),
    "objects.npy": (as_npy(np.array([[{}]], dtype=object)), "object"),
    "vector.npy": (as_npy(np.zeros(3)), "reshape"),
    "repeated.libsvm": ("1 1:1\n2 3:1 2:1 3:4\n", "Line 2 has '3:4'"),
    "absurd.libsvm": ("1 99999999999:1\n", "indices must be under"),
    "negative.libsvm": ("1 1:1\n1 -2:1\n", "Line 2 has '-2:1'"),
    "stray.libsvm": ("1 1:1 7\n", "Line 1 has '7'"),
    "labels.libsvm": ("1,2 1:1\n", "one label"),
}


@pytest.mark.parametrize("filename", REFUSED)
def test_a_refusal_names_the_place(filename):
    content, cause = REFUSED[filename]
    with pytest.raises(ManywayError, match=cause):
        read(content, filename)


ZEROS = pa.table({"x": np.zeros(10**6)})
REPEATED_TEXT = pa.table({"x": pa.DictionaryArray.from_arrays(np.zeros(5000, np.int8), ["long" * 1000])})
BOMBS = {
    "zeros.parquet": as_parquet(ZEROS),
    "text.parquet": as_parquet(REPEATED_TEXT, store_schema=False),
    "zeros.arrow": as_arrow(ZEROS, compression="zstd"),
    "text.arrow": as_arrow(REPEATED_TEXT),
    "nulls.arrow": as_arrow(pa.table({"x": pa.nulls(10**7)})),
    "padding.xlsx": with_sheet(" " * 10**7),
    "corners.xlsx": as_xlsx(Data=[{"A": 1}, *[[]] * 50, {"XFD": 1}]),
    "unplaced.xlsx": with_sheet(f'<row>{"<c><v>1</v></c>" * 9}</row><row r="99999"><c><v>1</v></c></row>'),
    "shape.npy": as_npy(np.zeros((1, 1))).replace(b"(1, 1), }" + b" " * 8, b"(99999, 99999), }"),
}


@pytest.mark.parametrize("filename", BOMBS)
def test_a_small_file_that_unpacks_past_the_limit_is_refused(filename):
    assert len(BOMBS[filename]) < 10**5
    with pytest.raises(ManywayError) as refusal:
        read(BOMBS[filename], filename, max_bytes=5 * 10**6)
    assert refusal.value.status == 413


def test_a_matrix_stays_one_block():
    matrix = np.arange(6, dtype=np.float32).reshape(3, 2)
    lists = pa.table({"X": pa.FixedSizeListArray.from_arrays(matrix.ravel(), 2)})
    for content, filename in (
        (as_parquet(lists), "a.parquet"),
        (as_arrow(lists), "a.arrow"),
        (as_npy(matrix), "a.npy"),
    ):
        np.testing.assert_array_equal(read(content, filename).columns["X"], matrix, strict=True)


def test_further_arrays_of_an_npz_are_columns():
    days = np.array(["2024-01-31", "NaT"], "datetime64[D]")
    table = read(written(lambda file: np.savez(file, X=np.eye(2), y=[0, 1], seen=days)), "a.npz")
    assert (table.default_target, table.cells("seen").to_pylist()) == ("y", ["2024-01-31", None])


def test_other_sheets_are_never_passed_over_in_silence():
    assert "'Notes'" in read(as_xlsx(Notes=[["By Ann"]], Data=[HEADER, *ROWS]), "a.xlsx").warnings[0]
    workbook = as_xlsx(Train=[HEADER, *ROWS], Test=[HEADER, ROWS[0]])
    with pytest.raises(ManywayError, match="'Train', 'Test' hold data"):
        read(workbook, "a.xlsx")
    assert [read(workbook, "a.xlsx", sheet=sheet).n_rows for sheet in ("Test", "2")] == [1, 4]


def test_a_label_merged_over_rows_holds_for_each():
    workbook = as_xlsx(merge="B2:B3", Data=[["x", "y"], [1, "a"], [2], [3, "b"]])
    assert read(workbook, "a.xlsx").cells("y").to_pylist() == ["a", "a", "b"]


def test_libsvm_agrees_with_scikit_learn():
    matrix = sparse.random_array((50, 30), density=0.2, format="csr", random_state=0)
    labels = np.arange(50) % 3 - 1
    content = written(
        lambda file: dump_svmlight_file(matrix, labels, file, comment="a: b", query_id=labels + 1)
    )
    table = read(content, "a.libsvm")
    np.testing.assert_allclose(table.columns["X"].toarray(), matrix.toarray())
    assert read_labels(table, "y").codes.tolist() == (labels + 1).tolist()


def test_libsvm_as_people_write_it():
    table = read("+1 2:5 1:-9 # first\r\n\r\n-1\r\n 1:2\t\r\n", "a.svm", missing=["-9"])
    np.testing.assert_array_equal(table.columns["X"].toarray(), [[0, np.nan, 5], [0, 0, 0], [0, 2, 0]])
    labels = read_labels(table, "y")
    assert (labels.classes, labels.codes.tolist()) == ([-1, 1], [1, 0, -1])


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("1 1:7\n", [[0, 7, 0, 0]]),
        ("1 3:7 9:1\n", [[0, 0, 0, 7]]),
        ("0:1\n\n2:7\n", [[1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 7, 0]]),
    ],
)
def test_a_libsvm_file_of_another_width_stays_aligned(content, rows):
    schema = schema_of(read("1 0:1 3:2\n2 1:1 2:4\n", "a.libsvm"))
    assert schema.read(read(content, "b.libsvm", expected=schema)).numbers.toarray().tolist() == rows


def test_a_wide_sparse_arff_is_a_matrix():
    words = "".join(f"@attribute w{number} numeric\n" for number in range(2000))
    table = read(
        f"@relation r\n@attribute y {{a,b}}\n{words}@attribute n real\n@data\n{{0 b, 5 2}}\n{{2000 3}}\n",
        "a.arff",
    )
    assert table.cells("y").to_pylist() == ["b", "a"]
    assert dict(table.columns["X"].todok()) == {(0, 4): 2, (1, 1999): 3}


def test_a_parquet_footer_at_odds_with_its_columns_does_not_end_the_process():
    content = as_parquet(pa.table({"size": [1.5, None]}))
    optional, required = b"\x25\x02\x18\x04size", b"\x25\x00\x18\x04size"
    with pytest.raises(ManywayError, match="not whole Parquet"):
        read(content.replace(optional, required), "a.parquet")


def test_a_stored_libsvm_test_file_is_cut_to_the_model_with_a_warning():
    schema = schema_of(read("a 1:1 2:2\nb 1:3\n", "train.libsvm"))
    features = schema.read(read("a 1:5 9:7\n", "test.libsvm"))
    assert features.numbers.toarray().tolist() == [[0, 5, 0]]
    assert "values beyond are ignored: 1" in features.warnings[0]
