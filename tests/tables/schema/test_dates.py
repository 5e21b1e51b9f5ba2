from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest

from manyway.errors import InvalidInput
from manyway.tables.encode.dates import fit_date_waves
from manyway.tables.schema.dates import DAY, parse_date
from tests.tables.files import fitted, read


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
        (["01/13/2021", "02/03/2021"], "25/03/2021", "ambiguous_date"),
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
