import math
from dataclasses import fields, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from manyway.engine.trees import shap
from manyway.engine.trees.shap import tree_shap
from tests.engine.trees.forests import awkward_rows, fit, mixed_table, random_trees, splits_of


def paths_of(trees, number, rows):
    """z (n_leaves, n_features) and o (n_leaves, n_rows, n_features), as the module defines them."""
    splits = splits_of(trees, number, rows)
    covers = trees.leaf_weights[slice(*trees.leaf_starts[number : number + 2])].astype(float)
    z, o, shares = np.ones((len(covers), rows.shape[1])), np.ones((len(covers), *rows.shape)), {}
    for target in range(len(splits), 0, -1):
        source = splits[target - 1][0]
        covers[source] += covers[target]
        shares[target] = covers[target] / covers[source] if covers[source] else 0.5
    for target, (source, feature, moves) in enumerate(splits, 1):
        z[target], o[target] = z[source], o[source]
        z[[source, target], feature] *= [1 - shares[target], shares[target]]
        o[[source, target], :, feature] *= [~moves, moves]
    return z, o


def leads_of(trees, number, signs):
    return trees.leaf_values[slice(*trees.leaf_starts[number : number + 2])].astype(float) @ signs.T


def brute_force(trees, rows, signs):
    """From the mean lead given each subset of the features."""
    n = rows.shape[1]
    subsets = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)
    worth = np.tile(signs @ trees.intercepts, (2**n, 1))
    for number in range(trees.n_trees):
        z, o = paths_of(trees, number, rows)
        reach = np.where(subsets[:, None, None], o, z[:, None]).prod(axis=3)
        worth += (reach * leads_of(trees, number, signs)).sum(axis=1)
    values = np.zeros(rows.shape)
    for subset, feature in zip(*np.nonzero(~subsets), strict=True):
        gain = worth[subset | 1 << feature] - worth[subset]
        values[:, feature] += gain / (n * math.comb(n - 1, subsets[subset].sum()))
    return worth[0], values


def some_signs(n_rows, n_machines):
    return np.random.default_rng(0).choice([0, 0, 1, -1, 0.5], (n_rows, n_machines))


def assert_is_shapley(trees, rows):
    signs = some_signs(len(rows), len(trees.intercepts))
    bases, contributions = tree_shap(trees, rows, signs)
    true_bases, values = brute_force(trees, rows, signs)
    assert_allclose(contributions.toarray(), values, atol=1e-11)
    assert_allclose(bases, true_bases, atol=1e-5)
    assert_allclose(bases + contributions.sum(axis=1), (signs * trees.margins(rows)).sum(axis=1), atol=1e-12)


@pytest.mark.parametrize("leaf_counts", [[], [1], [2], [9, 1, 40, 3], [256]])
@pytest.mark.parametrize("chain", [False, True])
def test_values_are_shapley_values(leaf_counts, chain):
    trees = random_trees(leaf_counts, 3, 4, chain=chain)
    assert_is_shapley(trees, awkward_rows(trees, 20, 6))


def test_fitted_trees_get_shapley_values_and_the_training_mean_as_base():
    problem = mixed_table(600)
    trees = fit(problem, leaves=20, rounds=6).machines
    assert_is_shapley(trees, problem.features[:15])
    bases, _ = tree_shap(trees, problem.features[:1], np.array([[1, 0, 0]]))
    assert bases[0] == pytest.approx(trees.margins(problem.features)[:, 0].mean(), abs=1e-5)


@pytest.mark.parametrize("depth", [16, 17, 33, 255])
def test_long_paths_of_different_columns_are_exact(depth):
    trees = random_trees([depth + 1], depth, 1, most_rules=1, chain=True)
    # Wide ranges, so that rows get far down the chain.
    trees.rules[:, 3] = 250
    rows, signs = awkward_rows(trees, 2, 2 * depth), np.ones((2, 1))
    (z, o), (points, weights) = paths_of(trees, 0, rows), np.polynomial.legendre.leggauss(130)
    expected, slopes = np.zeros(rows.shape), o - z[:, None]
    for point, weight in zip((points + 1) / 2, weights / 2, strict=True):
        factors = z[:, None] + slopes * point
        whole = factors.prod(axis=2) * leads_of(trees, 0, signs)
        expected += weight * (whole[..., None] * slopes / np.maximum(factors, 1e-300)).sum(axis=0)
    assert_allclose(tree_shap(trees, rows, signs)[1].toarray(), expected, atol=1e-10)


def test_threads_blocks_and_sparse_rows_change_nothing():
    trees = random_trees([12] * 5, 4, 3)
    rows, signs = np.maximum(awkward_rows(trees, 600, 8), 0), some_signs(600, 3)
    bases, contributions = tree_shap(trees, rows, signs)
    for n_rows, form, threads in [(600, sparse.csr_array, 1), (600, np.array, 5), (1, np.array, 2)]:
        own_bases, own = tree_shap(trees, form(rows[:n_rows]), signs[:n_rows], threads)
        assert_array_equal(own.toarray(), contributions[:n_rows].toarray())
        assert_array_equal(own_bases, bases[:n_rows])
    assert tree_shap(trees, rows[:0], signs[:0])[1].shape == (0, 8)


def test_one_compiled_version_serves_all_inputs():
    trees = random_trees([5], 2, 3)
    loaded = replace(trees, **{field.name: getattr(trees, field.name).copy() for field in fields(trees)})
    loaded.leaf_values.flags.writeable = loaded.leaf_weights.flags.writeable = False
    for machines, n_rows, dtype in [(trees, 1, np.int8), (loaded, 20, np.float32)]:
        tree_shap(machines, np.ones((n_rows, 4)), np.ones((n_rows, 3), dtype))
    assert len(shap._explain.signatures) == 1
