import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from manyway.engine.problem import Control
from manyway.engine.trees.machines import mean_of
from manyway.model.learners.trees.check import check_trees
from tests.engine.trees.forests import awkward_rows, fit, mixed_table, plain_margins, random_trees


@pytest.mark.parametrize("leaf_counts", [[], [1], [9, 1, 256, 2]])
@pytest.mark.parametrize("n_machines", [1, 7, 8, 9, 26])
def test_margins_follow_the_rules_alone_and_in_a_batch(leaf_counts, n_machines):
    trees = random_trees(leaf_counts, 3, n_machines)
    rows = awkward_rows(trees, 1100, 6)
    margins = trees.margins(rows)
    assert_allclose(margins, plain_margins(trees, rows), atol=1e-5)
    assert_array_equal(np.vstack([trees.margins(row[None]) for row in rows[:40]]), margins[:40])
    assert_array_equal(trees.margins(rows[:11]), margins[:11])
    assert_array_equal(trees.margins(sparse.csr_array(rows)), margins)


def test_margins_are_the_same_on_any_threads():
    trees = random_trees([6] * 40, 3, 3)
    rows = awkward_rows(trees, 50_000, 6)
    assert_array_equal(trees.margins(rows, 5), trees.margins(rows))


def test_the_mean_of_models_has_their_mean_margins():
    problem = mixed_table(500)
    members = [
        fit(problem, control=Control(seed=seed), rounds=1 + seed, column_share=0.3).machines
        for seed in range(3)
    ]
    members.append(members[0].first(0))
    mean = mean_of(members)
    check_trees(mean, 6)
    expected = np.mean([member.margins(problem.features) for member in members], axis=0)
    assert_allclose(mean.margins(problem.features), expected, atol=1e-6)
