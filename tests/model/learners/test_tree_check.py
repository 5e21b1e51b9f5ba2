from dataclasses import fields, replace

import numpy as np
import pytest

from manyway.engine.trees.rules import SOURCE, TARGET
from manyway.model.learners.trees.check import check_trees
from tests.engine.trees.forests import random_trees

TREES = random_trees([6, 1, 9], 3, 2, n_edges=5)
GOES_ON = 1 + np.flatnonzero(np.diff(TREES.rules[:, TARGET]) == 0)[-1]  # a rule that continues a split


def assert_refused(trees, n_features=6):
    with pytest.raises(ValueError, match="a fault in"):
        check_trees(trees, n_features)


@pytest.mark.parametrize("leaf_counts", [[], [1], [6, 1, 9], [256]])
def test_whole_trees_pass(leaf_counts):
    check_trees(random_trees(leaf_counts, 3, 2), 6)


@pytest.mark.parametrize("name", [field.name for field in fields(TREES)])
def test_an_array_of_the_wrong_form_is_refused(name):
    array = getattr(TREES, name)
    longer, scalar = np.concatenate([array, array[-1:]]), np.array(array.flat[0])
    for damaged in (None, array[:-1], array[:0], longer, array[None], scalar, array.astype(np.int16)):
        assert_refused(replace(TREES, **{name: damaged}))


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("columns", 0, -1),
        ("columns", 0, 3),
        ("columns", -1, 6),
        ("edges", 0, 99),
        ("edges", 0, np.nan),
        ("edge_starts", 0, 1),
        ("edge_starts", 1, 11),
        ("rules", (0, SOURCE), 1),
        ("rules", (0, TARGET), 0),
        ("rules", (-1, TARGET), 9),
        ("rules", (-1, TARGET), 255),
        ("rules", (GOES_ON, SOURCE), TREES.rules[GOES_ON, SOURCE] ^ 1),
        ("rule_columns", 0, -1),
        ("rule_columns", 0, 3),
        ("rule_columns", GOES_ON, (TREES.rule_columns[GOES_ON] + 1) % 3),
        ("rule_starts", 1, 0),
        ("rule_starts", 1, -(2**63)),
        ("leaf_values", (0, 0), np.nan),
        ("leaf_weights", 0, -1),
        ("leaf_weights", 0, np.inf),
        ("leaf_starts", 1, 5),
        ("leaf_starts", 1, 7),
        ("intercepts", 0, np.inf),
    ],
)
def test_a_wrong_value_is_refused(name, place, value):
    array = getattr(TREES, name).copy()
    array[place] = value
    assert_refused(replace(TREES, **{name: array}))


def test_too_many_edges_and_a_lone_edge_that_is_no_number_are_refused():
    assert_refused(random_trees([2], 3, 2, n_edges=255))
    assert_refused(replace(random_trees([2], 3, 2, n_edges=1), edges=np.full(3, np.nan)))
