import csv
import gzip
import io
import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from manyway.errors import InvalidInput
from manyway.settings import Limits
from manyway.spec import ReadOptions
from manyway.tables import read as reading
from tests.tables.files import read, schema_of


@pytest.fixture(scope="module")
def batches(tmp_path_factory):
    path = tmp_path_factory.mktemp("batches") / "upload"

    def read_in(size, content, filename="a.csv", expected=None, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(reading, "BATCH_BYTES", size)
            yield from reading.read_batches(
                path,
                ReadOptions(**options),
                filename=filename,
                media_type=None,
                limits=Limits(max_upload_bytes=10**8),
                expected=expected,
            )

    return read_in


def joined(tables, name):
    return [cell for table in tables for cell in table.cells(name).to_pylist()]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text('aé晶",\n\r ', max_size=8), min_size=40, max_size=40), st.integers(100, 200))
def test_a_cut_never_falls_inside_a_record(batches, notes, size):
    notes = ["plain"] * 10 + [f"<{note}>" for note in notes]
    file = io.StringIO()
    csv.writer(file).writerows([["id", "note"], *enumerate(notes)])
    tables = list(batches(size, file.getvalue()))
    assert len(tables) > 1
    assert joined(tables, "note") == notes
    assert [table.first_row for table in tables] == [int(table.cells("id")[0].as_py()) for table in tables]


def test_every_streamed_format_comes_in_pieces(batches):
    whole = pa.table({"id": range(20_000), "note": ["2024-01-01", None] * 10_000})
    lines = "".join(json.dumps(row) + "\n" for row in whole.to_pylist())
    files = {
        "a.parquet": io.BytesIO(),
        "a.arrow": io.BytesIO(),
        "a.jsonl.gz": io.BytesIO(gzip.compress(lines.encode())),
    }
    parquet.write_table(whole, files["a.parquet"])
    with pa.ipc.new_stream(files["a.arrow"], whole.schema) as writer:
        writer.write_table(whole, max_chunksize=100)
    for filename, file in files.items():
        tables = list(batches(100_000, file.getvalue(), filename))
        assert len(tables) > 2
        assert {name: joined(tables, name) for name in whole.column_names} == whole.to_pydict()


def test_json_lines_may_change_type_late():
    table = read('{"code": 1}\n' * 10_000 + '{"code": "x", "more": 2}\n', "a.jsonl")
    assert (table.cells("code").to_pylist()[-2:], table.names) == (["1", "x"], ["code", "more"])


def test_a_title_and_a_total_are_each_reported_once(batches):
    tables = list(batches(200, "Sales\nshop,n,y\n" + '5" wide,2,a\n' * 100 + "Total,200,\n"))
    assert joined(tables, "shop") == ['5" wide'] * 100
    assert len([warning for table in tables for warning in table.warnings]) == 2


@pytest.mark.parametrize("fault", ["1,2,3\n", '1,"open\n'])
def test_a_late_fault_is_named_by_its_line_in_the_file(batches, fault):
    tables = batches(200, "a,b\n" + "1,2\n" * 500 + fault + "1,2\n" * 100)
    assert next(tables).n_rows < 100
    with pytest.raises(InvalidInput, match=r"(?i)line 502"):
        list(tables)


def test_an_empty_cell_of_a_single_column_keeps_its_row(batches):
    schema = schema_of(read("x,y\n1.5,a\n2.5,b\n0.5,a\n"))
    content = "x\r\n" + '1\r\n\r\n""\r\n' * 50 + "\r\n"
    for size in range(40, 49):
        assert joined(batches(size, content, expected=schema), "x") == ["1", None, None] * 50
