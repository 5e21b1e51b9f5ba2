"""Numbers as people write them, and the odd cells among them."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from manyway.errors import InvalidInput
from manyway.model.file.archive import load_model, save_model
from manyway.model.onnx_export import to_onnx
from manyway.spec import PredictOptions, Preprocess
from manyway.tables.rows import table_from_lists, table_from_rows
from manyway.tables.schema.overview import describe
from manyway.tables.schema.quantities import read_amount, read_seconds
from manyway.tables.schema.selection import infer_schema
from tests.tables.files import read
from tests.training.jobs import fit

CASES = Path(__file__).parents[2] / "cases"
VALUES = [round(float(value), 2) for value in np.random.default_rng(0).uniform(-3000, 9000, 40)]


def case(name):
    return read((CASES / name).read_text())


def schema_of(cells, **preprocess):
    table = table_from_lists({"v": cells})
    return infer_schema(table, [], Preprocess(**preprocess)), table


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "spell",
    [
        lambda value: f"${value:,.2f}",
        lambda value: f"{'-' * (value < 0)}R$ {german(abs(value))}",
        lambda value: f"{german(value)}\xa0€",
        lambda value: f"CHF {value:,.2f}".replace(",", "'"),
        lambda value: f"XOF {value:.2f}",
        lambda value: f"{german(value).replace('.', ' ')} zł",
        lambda value: f"{value}%",
        lambda value: f"{value} km/h",
        lambda value: f"{value:,.2f}" if value > 0 else f"({-value:,.2f})",
        lambda value: f"£{value:.2f}" if value > 0 else f"£({-value:.2f})",
        lambda value: f"${value:.2f}" if value > 0 else f"(${-value:.2f})",
        lambda value: f"{abs(value)}{'-' * (value < 0)}",
    ],
)
def test_an_amount_is_its_number_in_files_and_in_rows(spell):
    cells = list(map(spell, VALUES))
    schema, table = schema_of(cells)
    assert (describe(table).columns[0].type, schema.warnings) == ("number", [])
    assert schema.read(table).numbers[:, 0].tolist() == VALUES
    assert schema.read_rows([[cell] for cell in [*cells, 12.125]]).numbers[:, 0].tolist() == [*VALUES, 12.125]


def test_a_column_settles_the_decimal_mark_of_its_own_amounts():
    schema, table = schema_of(["1.234 €", *(f"{german(value)} €" for value in VALUES)])
    assert schema.read(table).numbers[0, 0] == 1234
    assert schema.read_rows([["2.500 EUR"]]).numbers.tolist() == [[2500]]


@pytest.mark.parametrize(
    ("text", "value"), [("₹1,23,456.50", 123456.5), ("$1.5M", 1.5e6), ("Rs. 40", 40), ("−5 °C", -5)]
)
def test_rarer_amounts(text, value):
    assert read_amount(text).readings["."] == value


@pytest.mark.parametrize(
    "text", ["T0012", "SKU 123", "<19", "1-5", "12/3", "a1b2", "$5 €", "555-0100", "1.2.3"]
)
def test_codes_and_ranges_are_no_amounts(text):
    assert read_amount(text) is None


@pytest.mark.parametrize(
    ("text", "seconds"),
    {
        "08:07": 29_220,
        "8:07 PM": 72_420,
        "12:00 a.m.": 0,
        "100:00:01": 360_001,
        "-0:01:30.5": -90.5,
        "1:02.5": 62.5,
        "2 days 03:00:00": 183_600,
        "1 day, 0:00:05": 86_405,
        "1h 30m": 5400,
        "P1DT2M": 86_520,
        "P1M": None,
        "5 kg": None,
    }.items(),
)
def test_times_are_seconds(text, seconds):
    assert read_seconds(text) == seconds


def test_short_times_beside_long_ones_are_minutes_if_no_clock_could_show_them():
    schema, table = schema_of([*(f"{minutes}:30" for minutes in range(20, 60)), "1:02:03"])
    assert schema.read(table).numbers[[0, -1], 0].tolist() == [1230, 3723]


@pytest.mark.parametrize("units", [("$", "€"), ("kg", "lb"), ("%", "")])
def test_mixed_units_are_levels_and_are_named(units):
    schema, table = schema_of([f"{value} {units[row % 2]}" for row, value in enumerate(VALUES)])
    assert "different units" in schema.warnings[0]
    assert len(set(schema.read(table).codes[:2, 0])) == 2


def test_another_unit_is_refused_at_prediction():
    schema, _ = schema_of([f"${value}" for value in VALUES])
    with pytest.raises(
        InvalidInput, match="Row 2 of column 'v' holds '€5', but the model was trained on 'usd'"
    ):
        schema.read_rows([["USD 5"], ["€5"]])


@pytest.mark.parametrize(
    ("extra", "odd"),
    [([999_999], (999_999,)), ([-99_999] * 9 + [1e12], (-99_999, 1e12)), ([40_000], ()), ([9999], ())],
)
def test_only_values_far_from_all_others_are_odd(extra, odd):
    assert schema_of(VALUES + extra)[0].numbers[0].odd_values == odd


@pytest.mark.parametrize("preprocess", [{"scale": "standard"}, {"types": {"v": "number"}}])
def test_an_odd_value_stays_a_number_on_request(preprocess):
    schema, table = schema_of([*VALUES, 999_999], **preprocess)
    assert schema.read(table).numbers[-1, 0] == 999_999


@pytest.mark.parametrize(
    ("name", "least", "named"),
    [
        ("one-huge-outlier.csv", 0.83, "999999"),
        ("sentinel-minus-999.csv", 0.8, "-999"),
        ("number-with-quarter-unknown.csv", 0.65, "'unknown'"),
        ("number-with-quarter-below-limit.csv", 0.73, "'<19'"),
        ("currency.csv", 0.8, None),
        ("currency-code-prefix.csv", 0.83, None),
        ("percent.csv", 0.8, None),
        ("accounting-negatives.csv", 0.8, None),
        ("time-of-day.csv", 0.83, None),
        ("duration.csv", 0.83, None),
    ],
)
def test_a_written_column_trains_as_a_clean_one(name, least, named):
    table = case(name)
    upload, report = describe(table), fit(table, target="y", strategy="auto").report
    assert upload.columns[0].type == "number"
    assert report.accuracy >= least
    assert named is None or all(named in " ".join(each.warnings) for each in (upload, report))


def test_leading_zeros_mean_a_code():
    table = case("zip-codes.csv")
    assert describe(table).columns[0].type == "category"
    assert fit(table, target="y").report.accuracy == 1


def test_the_upload_warns_of_what_training_leaves_out():
    table = table_from_lists({"order_id": list(range(40)), "flat": [1] * 40, "v": VALUES})
    assert describe(table).warnings == infer_schema(table, [], Preprocess()).warnings != []


@pytest.mark.parametrize("strategy", ["softmax", "boosted_trees"])
def test_levels_beside_numbers_are_stored_explained_and_exported(strategy, tmp_path):
    cells = [*(abs(value) / 100 for value in VALUES * 2), *["unknown"] * 20, *[-999] * 20]
    labels = [*("low" if cell < 30 else "high" for cell in cells[:80]), *["word"] * 20, *["odd"] * 20]
    with (tmp_path / "model").open("wb") as file:
        save_model(fit(table_from_lists({"v": cells, "y": labels}), target="y", strategy=strategy), file)
    model = load_model(tmp_path / "model", checked=True)
    answers = model.answer(
        model.schema.read_rows([[2], [80], ["Unknown"], [-999.0]]), PredictOptions(explain=3)
    )
    assert answers.labels == ["low", "high", "word", "odd"]
    assert [[(each["column"], each["value"]) for each in row["reasons"]] for row in answers.explanations] == [
        [("v", value)] for value in (2, 80, "unknown", "-999")
    ]
    assert [column.column for column in model.report.important_columns] == ["v"]
    feed = {"v": np.array([2, 80, np.nan, -999]), "v:word": np.array(["", "", "Unknown", ""], object)}
    _, probabilities = onnxruntime.InferenceSession(to_onnx(model)).run(None, feed)
    np.testing.assert_allclose(probabilities, answers.probabilities, atol=1e-4)
    assert "'withheld'" in model.predict(model.schema.read_rows([["withheld"]])).warnings[0]


def test_fractions_sent_for_percentages_give_a_warning():
    schema, _ = schema_of([f"{value}%" for value in VALUES])
    assert "0.5%" in schema.read_rows([[0.411]]).warnings[0]
    assert "0.5%" in schema.read(table_from_lists({"v": [0.411, None]})).warnings[0]
    assert not schema.read_rows([[41.1], ["0.4%"]]).warnings


def test_tags_and_written_vectors_are_read_inline_as_in_a_file():
    rows = [{"tags": [["a", "b"], ["c"]][row % 2], "v": [row, 0.5]} for row in range(30)]
    schema = infer_schema(table := table_from_rows(rows), [], Preprocess())
    inline = schema.read_rows([row | {"v": str(row["v"])} for row in rows])
    np.testing.assert_array_equal(inline.row_hashes(), schema.read(table).row_hashes())
