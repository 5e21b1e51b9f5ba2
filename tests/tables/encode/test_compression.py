from dataclasses import replace

import numpy as np
import pytest

from manyway.tables.encode.views import fit_scaled_view
from manyway.tables.table import Table
from tests.tables.files import fitted

NORMAL = np.random.default_rng(0).normal(size=(400, 3))
SKEWED = np.column_stack([NORMAL[:, 0], np.exp(2 * NORMAL[:, 1]), NORMAL[:, 2]])


def compressed(values, scale="auto"):
    return [each.feature for each in fitted(Table({"X": values}), scale)[1].compressions()]


@pytest.mark.parametrize("n_rows", [200, 20_000])
def test_only_skewed_columns_are_compressed(n_rows):
    random = np.random.default_rng(0)
    tail, rare = random.lognormal(0, 2, n_rows), random.random(n_rows) < 0.2
    columns = [random.normal(size=n_rows), rare, np.arange(n_rows) % 2, tail, -tail, tail * rare]
    assert compressed(np.column_stack(columns)) == [3, 4, 5]


@pytest.mark.parametrize("scale", ["standard", "global", "unit_norm", "none"])
def test_an_explicit_scale_compresses_nothing(scale):
    assert not compressed(SKEWED, scale)


@pytest.mark.parametrize(
    ("code", "rows", "columns"), [(999999, 1, 1), (-999, 8, 1), (-999, 8, 3), (999999, 1, 3)]
)
def test_far_codes_do_not_flatten_columns(code, rows, columns):
    values = NORMAL.copy()
    values[:rows, :columns] = code
    _, preprocessor, matrix = fitted(Table({"X": values}))
    assert preprocessor.scale == "auto"
    assert (matrix[rows:].std(axis=0) > 0.5).all()


def test_gaps_become_the_compressed_mean_and_far_values_the_end_of_the_range():
    values = SKEWED.copy()
    values[::9, 1] = np.nan
    schema, preprocessor, matrix = fitted(Table({"X": values}))
    assert not matrix[::9, 1].any()
    np.testing.assert_allclose(matrix.mean(axis=0), preprocessor.baseline, atol=1e-5)
    far = preprocessor.transform(schema.read(Table({"X": np.array([[0, 1e300, 0], [0, -1e300, 0]])})))
    assert far[:, 1].tolist() == [matrix[:, 1].max(), matrix[:, 1].min()]
    assert "compressed" in preprocessor.treatments(schema)["X"]


@pytest.mark.parametrize("tiles", [1, 20])
def test_weights_count_as_copies(tiles):
    table = Table({"X": np.tile(SKEWED, (tiles, 1))})
    features = fitted(table)[0].read(table)
    counts = np.tile(np.where(NORMAL[:, 1] > 0, 3, np.arange(400) % 2), tiles)
    weighted = fit_scaled_view(features, "auto", counts.astype(float))
    copies = features.take(np.repeat(np.arange(len(counts)), counts))
    repeated = fit_scaled_view(copies, "auto", np.ones(counts.sum()))
    assert weighted.compressions() == repeated.compressions() != []
    np.testing.assert_allclose(weighted.transform(features), repeated.transform(features), atol=1e-5)


@pytest.mark.parametrize(
    ("field", "values"),
    [("positions", [3]), ("spreads", [0.0]), ("spreads", [1e-300]), ("lows", [1e9]), ("highs", [9.0, 9.0])],
)
def test_a_faulty_compressor_is_refused(field, values):
    (scaler,) = fitted(Table({"X": SKEWED}))[1].encoders[0].scalers
    scaler.check()
    with pytest.raises(ValueError, match="compressed columns"):
        replace(scaler, compressor=replace(scaler.compressor, **{field: np.array(values)})).check()
