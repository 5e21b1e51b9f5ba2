import numpy as np
import pytest
from scipy import sparse

from manyway.tables.schema.features import Features
from manyway.training.validation.grouping import group_rows


def groups_of(numbers, named=None):
    features = Features(numbers, np.empty((numbers.shape[0], 0), np.int32), [], [], {})
    groups, warnings = group_rows(features, features.row_hashes(), named)
    return groups.tolist(), warnings


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_repeats_are_natural_only_among_few_combinations(container):
    bits = np.random.default_rng(0).integers(2, size=(40, 30)).repeat(5, axis=0)
    assert len(set(groups_of(container(bits))[0])) == 40
    assert len(set(groups_of(container(bits[:, :4]))[0])) == 200


def test_a_repeated_measurement_is_a_duplicate():
    assert len(set(groups_of(np.linspace(0, 1, 50).repeat(5)[:, None])[0])) == 50


def test_a_shared_row_joins_two_groups():
    numbers = np.random.default_rng(0).normal(size=(10, 2))
    numbers[2] = numbers[0]
    assert groups_of(numbers, np.arange(10) // 2 * 7) == ([0, 0, 0, 0, 1, 1, 2, 2, 3, 3], [])


def test_a_row_shared_by_most_groups_leaves_them_apart_with_a_warning():
    numbers = np.random.default_rng(0).normal(size=(10, 2))
    numbers[:8:2] = 0
    groups, warnings = groups_of(numbers, np.arange(10) // 2)
    assert groups == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    assert "Duplicate rows link" in warnings[0]


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("first_level", [0, 1])
def test_one_hot_columns_count_as_the_categories_they_spell(container, first_level):
    def one_hot(codes):
        return container(np.hstack([np.eye(6)[column][:, first_level:] for column in codes.T]))

    codes = np.random.default_rng(0).integers(6, size=(300, 8))
    assert len(set(groups_of(one_hot(codes[:, :3]))[0])) == 300
    assert len(set(groups_of(one_hot(codes[:60].repeat(5, axis=0)))[0])) == 60
