import numpy as np
import pytest

from manyway.errors import InvalidInput
from manyway.tables.rows import table_from_lists
from tests.tables.files import fitted, read, schema_of

TRAINING = "size,grade,y\n1.5,1,a\n2,top,b\n3,top,a\n4,1,b\n"


def matrix_for(rows):
    schema, preprocessor, _ = fitted(read(TRAINING))
    features = schema.read(read(rows, expected=schema)) if isinstance(rows, str) else schema.read_rows(rows)
    return preprocessor.transform(features), features.unseen


@pytest.mark.parametrize(
    "rows",
    [
        [{"grade": 1, "size": 2.0, "extra": "ignored"}],
        [{"size": "2", "grade": 1.0}],
        [[2, "1"]],
        "grade,extra,size\n1.0,ignored,2.0\n",
        "2,1\n",
    ],
)
def test_a_row_means_the_same_however_it_is_sent(rows):
    matrix, notes = matrix_for(rows)
    np.testing.assert_array_equal(matrix, matrix_for([{"size": 2, "grade": "1"}])[0])
    assert matrix[0, 1:].tolist() == [1, 0]
    assert not notes


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"size": 2}], "'grade'"),
        ([{"size": 2, "grade": 1}, {"size": "big", "grade": 1}], "Row 2 of column 'size'"),
        ("size,grade\n2,1\nbig,1\n", "Row 2 of column 'size'"),
        ([[1, 2, 3, 4]], "4 values"),
    ],
)
def test_a_bad_row_is_refused_with_its_place(rows, cause):
    with pytest.raises(InvalidInput, match=cause):
        matrix_for(rows)


def test_an_unseen_category_gets_an_answer_and_a_note():
    matrix, notes = matrix_for([{"size": 2, "grade": "new"}])
    assert matrix[0, 1:].tolist() == [0, 0]
    assert notes == {"grade": ["new"]}


def test_counters_and_constants_are_left_out_but_an_ascending_measurement_is_kept():
    depth = np.random.default_rng(0).exponential(size=60).cumsum().tolist()
    columns = {"n": list(range(60)), "depth": depth, "flat": [14.62] * 60, "y": ["a"] * 30 + ["b"] * 30}
    schema = schema_of(table_from_lists(columns))
    assert [column.name for column in schema.inputs if not column.left_out] == ["depth"]
    assert all(name in " ".join(schema.warnings) for name in ("'n'", "'flat'"))
