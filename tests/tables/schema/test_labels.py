import pyarrow as pa
import pytest

from manyway.errors import InvalidInput
from manyway.tables.schema.labels import match_labels, read_labels
from manyway.tables.table import Table
from tests.tables.files import read


def labelled(*labels):
    return read("x,y\n" + "".join(f"{row}.5,{label}\n" for row, label in enumerate(labels)))


def test_labels_stay_verbatim_and_the_empty_one_is_counted():
    labels = read_labels(labelled("01", "1", "NA", "None", "hid", "hId", ""), "y")
    assert labels.classes == ["01", "1", "NA", "None", "hId", "hid"]
    assert labels.codes.tolist() == [0, 1, 2, 3, 5, 4, -1]
    warnings = " ".join(labels.warnings)
    assert all(part in warnings for part in ("'NA'", "'hId'", "1 row"))


def test_plain_integers_are_ordered_by_value():
    assert read_labels(labelled(10, 9, -1, 10), "y").classes == [-1, 9, 10]


@pytest.mark.parametrize(("labels", "cause"), [(["a"] * 5, "one class"), (range(40), "a number or an id")])
def test_a_target_without_classes_is_refused(labels, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_labels(labelled(*labels), "y")


def test_labels_that_match_nothing_get_a_map_that_works():
    table = labelled("low.", "high.", "odd")
    with pytest.raises(InvalidInput, match=r'"low\.":"low"'):
        match_labels(table, "y", ["high", "low"], {})
    matched = match_labels(table, "y", ["high", "low"], {"low.": "low", "high.": "high"})
    assert (matched.codes.tolist(), matched.unseen) == ([1, 0, -2], {"odd": 1})


def test_invisible_differences_make_no_class():
    table = read('{"y": ["café", "cafe\\u0301", " café ", "tea", " "]}', "a.json")
    labels = read_labels(table, "y")
    assert (labels.classes, labels.codes.tolist()) == (["café", "tea"], [0, 0, 0, 1, -1])


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        (pa.array([10.0, 2.0, float("nan")]), [2, 10]),
        (pa.array([0.1, 0.2], pa.float32()), ["0.1", "0.2"]),
        (pa.array([True, False]), ["false", "true"]),
        (pa.array(["1", "2"]), ["1", "2"]),
    ],
)
def test_typed_labels_come_back_as_they_were_written(values, classes):
    assert read_labels(Table({"y": pa.chunked_array([values])}), "y").classes == classes
