"""Other spellings of dates, levels, column names and labels."""

from pathlib import Path

import numpy as np
import pytest

from manyway.tables.notation import Notation
from manyway.tables.schema.alignment import match_names
from manyway.tables.schema.columns import UNSEEN, CategoryColumn
from manyway.tables.schema.labels import read_labels
from manyway.tables.schema.overview import describe
from tests.tables.files import read, schema_of

CASES = Path(__file__).parents[2] / "cases"


def case(name, expected=None):
    return read((CASES / f"{name}.csv").read_bytes(), expected=expected)


def predicted(training, prediction):
    schema = schema_of(case(training))
    return schema.read(case(prediction, schema))


def test_epochs_and_zone_names_are_the_plain_dates():
    def instants(name, **preprocess):
        return schema_of(case(name), **preprocess).read(case(name)).dates["timestamp"]

    plain = instants("timestamp-iso-reference")
    assert (instants("timestamp-epoch", types={"timestamp": "date"}) == plain).all()
    assert (instants("timestamp-zone-name") == plain + 5 * 3600).all()


def test_a_file_settles_its_own_order():
    days = predicted("dated", "dated-day-first-predict").dates["when"].astype("datetime64[s]")
    assert (days == np.array(["2023-04-19", "2023-12-06"], "datetime64[s]")).all()


@pytest.mark.parametrize(("name", "level"), [("yes-no", "Yes"), ("zip-codes", "02139")])
def test_other_spellings_find_their_level(name, level):
    features = predicted(name, f"{name}-predict")
    assert set(features.codes[:, 0]) == {features.categories[0].levels.index(level)}
    assert not features.unseen


@pytest.mark.parametrize(
    ("levels", "value", "expected"),
    [
        ("No Yes", True, "Yes"),
        ("N Y", 0, "N"),
        ("Maybe No Yes", "TRUE", "Yes"),
        ("007 012", 7.0, "007"),
        ("Red red", "RED", None),
        ("007 07", "7", None),
        ("No Y Yes", "true", None),
        ("E N S W", "no", None),
        ("0 1 2", "yes", None),
    ],
)
def test_exactly_one_level_must_fit(levels, value, expected):
    levels = ("", *levels.split())
    codes, _ = CategoryColumn("c", levels, matches_loosely=True).read_values([value], Notation())
    assert codes == [levels.index(expected) if expected else UNSEEN]
    assert CategoryColumn("c", levels).read_values([value], Notation())[0] == [UNSEEN]


def test_usual_spellings_are_listed_for_onnx():
    column = CategoryColumn("c", ("", "02139", "New York"), matches_loosely=True)
    assert {"2139", "2139.0", "new york", "TRUE"} <= column.other_spellings()


def test_na_beside_empty_cells_is_a_level():
    table = case("region-na")
    schema, profile = schema_of(table), describe(table).columns[0]
    assert schema.categories[0].levels == ("", "EU", "NA")
    assert (profile.missing, profile.distinct) == (20, 2)
    rows = [{"region": region, "noise": 0} for region in ("NA", " na", "", None, "null")]
    assert schema.read_rows(rows).codes[:, 0].tolist() == [2, 2, 0, 0, 0]
    assert schema_of(read("c,y\nEU,a\nNA,b\nEU,b\n")).categories[0].levels == ("", "EU")


def test_a_header_that_r_rewrote_is_matched():
    assert predicted("header-with-space", "header-with-dot-predict").numbers.tolist() == [[30, 0]]


@pytest.mark.parametrize(
    ("wanted", "given", "matches"),
    [
        (["2020 sales"], "X2020.sales", True),
        (["% done"], "X..done", True),
        (["Price..USD."], "Price (USD)", True),
        (["price ($)"], "price (€)", False),
        (["a+", "a-"], "a.", False),
        (["pos"], "x.pos", False),
    ],
)
def test_rewritten_names(wanted, given, matches):
    assert match_names(wanted, [given], wanted) == ({wanted[0]: given} if matches else {})


@pytest.mark.parametrize(
    ("name", "cause"),
    [("infinite-label", "infinite value 'inf'"), ("integer-measure-as-target", "a measure")],
)
def test_a_doubtful_target_is_warned_of(name, cause):
    assert any(cause in warning for warning in read_labels(case(name), "y").warnings)


def test_numbered_classes_are_no_measure():
    table = read("v,y\n" + "".join(f"1,{row % 30}\n" for row in range(310)))
    assert not read_labels(table, "y").warnings
