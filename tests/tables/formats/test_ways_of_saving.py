import bz2
import io
import lzma
import uuid
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from manyway.errors import InvalidInput, TooLarge
from manyway.settings import Limits
from manyway.spec import ReadOptions
from manyway.tables.read import read_batches
from tests.tables.files import read, schema_of

CASES = Path(__file__).parents[2] / "cases"


def case(name, **options):
    return read((CASES / name).read_bytes(), name, **options)


def rows(table):
    return pa.table(table.columns).to_pylist()


def as_parquet(table, **options):
    parquet.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def as_zip(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("single-quoted.csv", {"v": "41.1", "y": "mid"}),
        ("notes-row-above-header.xlsx", {"name": "item0", "size": "41", "weight": "1.2", "y": "mid"}),
        ("r-write-table.txt", {"unnamed_1": "1", "v": "1.5", "y": "a"}),
        ("r-write-table-tabs.tsv", {"unnamed_1": "1", "v": "1.5", "y": "a"}),
        ("parquet-delta-strings.parquet", {"v": 41.1, "y": "mid"}),
        ("arff-trailing-comment.arff", {"v": 1, "y": "a"}),
        ("pandas-default-to-json.json", {"v": 1, "y": "a"}),
        ("json-tag-lists.json", {"tags": "rock, live", "y": "a"}),
        ("one-csv.zip", {"v": "1", "y": "a"}),
        ("one-csv.csv.bz2", {"v": "1", "y": "a"}),
    ],
)
def test_cases(name, first):
    assert rows(case(name))[0] == first


def test_row_names_are_no_feature():
    assert [each.name for each in schema_of(case("r-write-table.txt")).inputs if not each.left_out] == ["v"]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("'v';'y'\n1;'a; b'\n2;'it''s \"c\"'\n", ["a; b", 'it\'s "c"']),
        ("v,y\n1,'a'\n2,b\n", ["'a'", "b"]),
        ('"v" "y"\n"Fiat 128" 1 "a, b"\n"Volvo" 2 "c"\n', ["a, b", "c"]),
        ("v y\n1 x a\n2 z b\n", ["a", "b"]),
    ],
)
def test_quotes_and_row_names(text, labels):
    assert read(text).cells("y").to_pylist() == labels


def test_header_by_row_number():
    assert rows(read("a,b\n\nv;y\n1;c\n", header="3")) == [{"v": "1", "y": "c"}]
    assert case("notes-row-above-header.xlsx", header=3).names == ["name", "size", "weight", "y"]
    given = [ReadOptions(header=text).header for text in ("true", "false", "0", "1", "2")]
    assert list(map(repr, given)) == ["True", "False", "False", "1", "2"]
    with pytest.raises(InvalidInput, match="`header` is 9"):
        read("v,y\n1,a\n", header=9)


def test_vectors_in_cells():
    table = case("vector-in-csv-cell.csv")
    assert table.columns["v"][0].tolist() == [2.0, 2.57, 2.11]
    schema = schema_of(table)
    assert schema.read(read("v,noise\n[1. 2.  3.],4\n", expected=schema)).numbers.tolist() == [[1, 2, 3, 4]]
    assert read('v,y\n"(1,250.00)",a\n"(2,100.50)",b\n').cells("v")[0].as_py() == "(1,250.00)"


@pytest.mark.parametrize("length", [140_000, 9_000_000])
@pytest.mark.parametrize("quote", ["", '"'])
def test_long_cells(length, quote):
    text = f"v,note,y\n1,{quote}{'x' * length}{quote},a\n2,short,b\n"
    batches = read_batches(text.encode(), ReadOptions(), filename=None, media_type=None, limits=Limits())
    for found in rows(read(text)), [row for batch in batches for row in rows(batch)]:
        assert [len(row["note"]) for row in found] == [length, 5]


def test_parquet_types():
    key = uuid.UUID(int=7)
    columns = {
        "id": pa.array([key.bytes, None], pa.uuid()),
        "took": pa.array([1500, None], pa.duration("ms")),
        "tags": [["a", "b"], []],
    }
    assert rows(read(as_parquet(pa.table(columns)), "a.parquet")) == [
        {"id": str(key), "took": 1.5, "tags": "a, b"},
        dict.fromkeys(columns),
    ]


def test_arff_spellings():
    text = (
        "@relation\tr\n@attribute\t'Ann\\'s'\tnumeric % it's\n@attribute y {'a % b','it\\'s'}\n@data % rows\n"
        "1\t'a % b' % note\n2,\t'it\\'s', {3}\n{0 4, 1 'a % b'}, {0.5}\n"
    )
    table = read(text, "a.arff")
    assert pa.table(table.columns).to_pydict() == {"Ann's": [1, 2, 4], "y": ["a % b", "it's", "a % b"]}
    assert "2 row(s)" in table.warnings[0]


@pytest.mark.parametrize("encoding", ["utf-7", "UTF7", "punycode", "idna", "unicode_escape", "rot13"])
def test_only_text_encodings(encoding):
    with pytest.raises(InvalidInput, match="text encoding"):
        read("v,y\n1,a\n", encoding=encoding)


def test_packed_files_keep_to_the_limit():
    text = b"v,y\n" + b"1,a\n" * 100_000
    prefixed = as_parquet(
        pa.table({"t": ["x" * 1000] * 1000}), use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"
    )
    for content, name in (bz2.compress(text), "a"), (as_zip({"a.csv": text}), "a"), (prefixed, "a.parquet"):
        with pytest.raises(TooLarge):
            read(content, name, max_bytes=100_000)


def test_archives():
    assert read(as_zip({"d/a.json": '[{"v": 1}]', "__MACOSX/d/._a.json": ""}), "d.zip").names == ["v"]
    for content, name in (as_zip({"a.csv": "", "b.csv": ""}), "zip archive"), (lzma.compress(b"v"), "xz"):
        with pytest.raises(InvalidInput, match=name):
            read(content)


def test_an_odd_row_does_not_replace_the_header():
    assert read("name,v,y,\nq,unknown,x,note\nr,4,z,\ns,6,w,\n").names == ["name", "v", "y", "unnamed_4"]
    with pytest.raises(InvalidInput, match="Line 4"):
        read("v;y\nk;a\nm;b\n3;c;d\n")
