import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import StandardScaler, normalize

from manyway.tables.encode.views import fit_scaled_view
from manyway.tables.table import Table
from tests.tables.files import fitted, read

VALUES = np.random.default_rng(0).normal(size=(50, 3))


def matrix_of(values, scale):
    return fitted(Table({"X": values}), scale)[2]


def test_standard_scaling_is_blind_to_units_and_offsets():
    expected = StandardScaler().fit_transform(VALUES)
    np.testing.assert_allclose(matrix_of(VALUES * [1e4, 1, 1e-12] + [0, 1e9, 0], "auto"), expected, atol=1e-5)


def test_a_constant_in_a_matrix_has_no_effect():
    assert not matrix_of(np.column_stack([VALUES, np.full(50, 14.62)]), "standard")[:, 3].any()


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_unit_norm_scales_rows_and_nothing_else(layout):
    matrix = sparse.csr_array(matrix_of(layout(VALUES), "unit_norm"))
    np.testing.assert_allclose(matrix.toarray(), normalize(VALUES), atol=1e-6)


def test_pixels_share_one_scale():
    pixels = np.random.default_rng(0).integers(0, 256, (200, 64), np.uint8)
    preprocessor = fitted(Table({"X": pixels}))[1]
    assert preprocessor.scale == "global"
    assert len(set(preprocessor.scales)) == 1


def test_a_gap_is_filled_with_the_mean_and_marked():
    _, preprocessor, matrix = fitted(read("size,y\n1,a\n,b\n5,a\n"), "none")
    assert preprocessor.feature_names() == ["size", "size is missing"]
    assert matrix.tolist() == [[1, 0], [3, 1], [5, 0]]


def test_a_weight_of_three_counts_as_three_rows():
    table = Table({"X": VALUES})
    features = fitted(table)[0].read(table)
    weighted = fit_scaled_view(features, "standard", np.array([3.0] + [1.0] * 49))
    repeated = fit_scaled_view(features.take(np.array([0, 0, *range(50)])), "standard", np.ones(52))
    np.testing.assert_allclose(weighted.transform(features), repeated.transform(features), atol=1e-6)


@pytest.mark.parametrize("n_columns", [4, 15, 16, 200])
def test_one_scale_is_shared_by_columns_of_one_range_however_many_they_are(n_columns):
    random = np.random.default_rng(0)
    ratings = random.integers(1, 6, (300, n_columns))
    measurements = np.column_stack([ratings, random.uniform(1, 1.1, 300)])
    assert fitted(Table({"X": ratings}))[1].scale == "global"
    assert fitted(Table({"X": measurements}))[1].scale == "standard"
    assert fitted(Table({"X": random.uniform(size=(300, n_columns))}))[1].scale == "standard"
