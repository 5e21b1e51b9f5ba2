from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest

from manyway.errors import InvalidInput
from manyway.tables.encode.dates import fit_date_waves
from manyway.tables.schema.date_text import DAY, parse_date
from tests.tables.files import fitted, read, schema_of


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def file_of(*days):
    return read("size,day,y\n" + "".join(f"{row * 1.5},{day},a\n" for row, day in enumerate(days)))


def read_as_json(schema, day):
    return schema.read_rows([{"size": 1, "day": day}]).dates["day"][0]


def read_as_file(schema, day):
    return schema.read(file_of(day)).dates["day"][0]


@pytest.mark.parametrize(
    "text", ["2021-03-25", "2021/3/25", "20210325", "25.03.21", "3/25/2021", "25-Mar-21", "March 25th, 2021"]
)
def test_spellings_of_a_day(text):
    assert parse_date(text, None) == seconds(2021, 3, 25)


@pytest.mark.parametrize(
    "text", ["2021-03-25T14:30:00Z", "2021-03-25 16:30+02:00", "Thu, 25 Mar 2021 2:30 PM"]
)
def test_times_are_read_in_utc(text):
    assert parse_date(text, None) == seconds(2021, 3, 25, 14, 30)


@pytest.mark.parametrize("reader", [read_as_json, read_as_file])
@pytest.mark.parametrize(
    ("training", "day", "expected"),
    [
        (["13/01/2021", "02/03/2021"], "03/04/2021", (2021, 4, 3)),
        (["01/13/2021", "02/03/2021"], "03/04/2021", (2021, 3, 4)),
        (["01.02.2021", "02.03.2021"], "03.04.2021", (2021, 4, 3)),
        (["01/13/2021", "02/03/2021"], "2021-04-03", (2021, 4, 3)),
        (["2021-01-13", "2021-02-03"], "25/03/2021", (2021, 3, 25)),
        (["01/13/2021", "02/03/2021"], "25/03/2021", (2021, 3, 25)),
        (["01/01/2021", "02/02/2021"], "25/03/2021", (2021, 3, 25)),
    ],
)
def test_a_date_is_read_in_the_order_of_training_or_the_only_one_it_fits(reader, training, day, expected):
    assert reader(fitted(file_of(*training))[0], day) == seconds(*expected)


@pytest.mark.parametrize("reader", [read_as_json, read_as_file])
@pytest.mark.parametrize(
    ("training", "day", "code"),
    [
        (["2021-01-13", "2021-02-03"], "03/04/2021", "ambiguous_date"),
        (["2021-01-13", "2021-02-03"], "2021-02-30", "not_a_date"),
    ],
)
def test_a_doubtful_date_is_refused_with_its_place(reader, training, day, code):
    with pytest.raises(InvalidInput, match="Row 1 of column 'day'") as refusal:
        reader(fitted(file_of(*training))[0], day)
    assert refusal.value.code == code


def test_a_column_that_fits_both_orders_is_left_out():
    schema = fitted(file_of("01/02/2021", "03/04/2021"))[0]
    assert "'day' is left out: its dates could be" in schema.warnings[0]
    assert not schema.read_rows([{"size": 1, "day": "25/03/2021"}]).dates


@pytest.mark.parametrize(
    "text",
    [
        "2021-07-25 09:30:00 EST",
        "2021-07-25 10:30 AM EDT",
        "2021-07-25 10:30 ET",
        "25/07/2021 20:00 IST",
        "2021-07-25 16:30:00 Europe/Paris",
        "2021-07-25T16:30+02:00[Europe/Paris]",
        "2021-07-25 14:30:00 +0000 UTC",
        "2021-07-25 16:30 UTC+2",
        "Sun Jul 25 16:30:00 CEST 2021",
        "Sun Jul 25 2021 16:30:00 GMT+0200 (Central European Summer Time)",
    ],
)
def test_named_zones(text):
    assert parse_date(text, None) == seconds(2021, 7, 25, 14, 30)


@pytest.mark.parametrize("zone", ["XYZ", "Europe/Nowhere"])
def test_an_unknown_zone_is_no_date(zone):
    assert parse_date(f"2021-07-25 16:30 {zone}", None) == np.inf


@pytest.mark.parametrize("odd", [[], ["pending"]])
@pytest.mark.parametrize(
    "spell", [int, *(lambda at, n=n: int(at) * 10**n for n in (3, 6, 9)), lambda at: at / DAY + 25569]
)
def test_numbers_typed_as_dates_are_read_in_the_unit_of_training(spell, odd):
    instants = [seconds(2021, 3, day, 8, 7, day) for day in range(1, 9)]
    table = file_of(*map(spell, instants), *odd)
    schema = schema_of(table, types={"day": "date"})
    assert schema.read(table).dates["day"][:8].tolist() == instants
    assert read_as_json(schema, spell(instants[0])) == instants[0]
    assert read_as_json(schema, "2021-03-25") == read_as_file(schema, "2021-03-25") == seconds(2021, 3, 25)


@pytest.mark.parametrize("reader", [read_as_json, read_as_file])
def test_a_number_in_another_unit_is_refused(reader):
    schema = schema_of(file_of(1685434020000, 1715484540000), types={"day": "date"})
    with pytest.raises(InvalidInput, match="Unix milliseconds"):
        reader(schema, 1685434020)


def test_odd_cells_are_gaps_and_are_named():
    table = file_of(*(f"2021-03-{day}" for day in range(10, 28)), "Pending", "0000-00-00")
    schema = schema_of(table)
    assert "'0000-00-00', 'pending'" in schema.warnings[-1]
    assert np.isnan(schema.read(table).dates["day"]).sum() == 2
    assert np.isnan(read_as_json(schema, "pending"))


@pytest.mark.parametrize("training", [["2021-01-13", "2021-02-03"], ["01/13/2021", "02/03/2021"]])
def test_rows_are_read_by_their_own_clue_and_later_batches_alike(training):
    schema, days, orders = schema_of(file_of(*training)), ["06/12/2023", "19/04/2023"], {}
    expected = [seconds(2023, 12, 6), seconds(2023, 4, 19)]
    assert schema.read_rows([{"size": 1, "day": day} for day in days]).dates["day"].tolist() == expected
    assert schema.read(file_of(*days), orders).dates["day"].tolist() == expected
    assert schema.read(file_of(days[0]), orders).dates["day"][0] == expected[0]
    with pytest.raises(InvalidInput, match="the column is day/month"):
        schema.read(file_of("04/19/2023"), orders)


def test_a_clue_that_comes_after_a_batch_was_read_otherwise_is_refused():
    schema, orders = schema_of(file_of("01/13/2021", "02/03/2021")), {}
    schema.read(file_of("06/12/2023"), orders)
    with pytest.raises(InvalidInput, match="the column is month/day"):
        schema.read(file_of("19/04/2023"), orders)


def test_features_follow_the_calendar_and_the_trend_stops_at_the_last_day_seen():
    monday = seconds(2024, 1, 1)
    days = monday + DAY * np.arange(28)
    encoder = fit_date_waves("d", np.append(days, np.nan), np.ones(29))
    later = np.array([*days, seconds(2040, 1, 1), np.nan])
    encoder.fill(SimpleNamespace(dates={"d": later}), matrix := np.zeros((len(later), encoder.width)))
    features = dict(zip(encoder.feature_names(), matrix.T, strict=True))
    trend = (days - days.mean()) / days.std()
    np.testing.assert_allclose(features["d trend"], [*trend, trend[-1], 0], atol=1e-9)
    assert features["d is at a weekend"][:7].tolist() == [0, 0, 0, 0, 0, 1, 1]
    np.testing.assert_allclose(
        features["d weekday sine"][:28], np.sin(np.arange(28) * 2 * np.pi / 7), atol=1e-9
    )
    np.testing.assert_allclose(features["d season cosine"][28], features["d season cosine"][0], atol=1e-3)
    assert features["d is missing"].tolist() == [0] * 29 + [1]
