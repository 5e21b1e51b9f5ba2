from itertools import combinations

import numpy as np
import pytest

from manyway.engine.codes import encoders
from manyway.engine.codes.class_trees import class_trees
from manyway.engine.problem import Problem
from tests.engine.problems import blobs, words


def assert_valid(codebook, n_classes):
    assert codebook.shape[1] == n_classes
    assert np.isin(codebook, (-1, 0, 1)).all()
    assert ((codebook == 1).any(axis=1) & (codebook == -1).any(axis=1)).all()
    assert len({row.tobytes() for row in np.vstack([codebook, -codebook])}) == 2 * len(codebook)
    opposed = (codebook == 1).T.astype(np.float32) @ (codebook == -1).astype(np.float32)
    assert (opposed + opposed.T + np.eye(n_classes)).all()


def usual_random_code(n_classes, sparse, seed):
    return encoders.random_code(n_classes, sparse, encoders.usual_length(n_classes, sparse), seed)


@pytest.mark.parametrize("n_classes", [*range(2, 13), 33, 100])
def test_fixed_codes_are_valid(n_classes):
    for encoder in (encoders.one_vs_rest, encoders.one_vs_one, encoders.hadamard):
        assert_valid(encoder(n_classes), n_classes)
    if n_classes <= 12:
        assert_valid(encoders.exhaustive(n_classes), n_classes)


@pytest.mark.parametrize("sparse", [False, True])
def test_random_codes_are_valid_for_any_seed(sparse):
    for seed in range(200):
        n_classes = 3 + seed % 10
        assert_valid(usual_random_code(n_classes, sparse, seed), n_classes)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3, 4, 5, 8, 16, 26, 1000])
def test_random_codes_are_valid_from_the_shortest_length_to_the_usual(n_classes, sparse):
    for length in (encoders.shortest_length(n_classes), encoders.usual_length(n_classes, sparse)):
        codebook = encoders.random_code(n_classes, sparse, length, seed=1)
        assert len(codebook) == length
        assert_valid(codebook, n_classes)


def test_usual_lengths_are_shoguns_unless_fewer_rows_exist():
    assert [encoders.usual_length(k, sparse=False) for k in (2, 3, 4, 5, 10)] == [1, 3, 7, 15, 23]
    assert [encoders.usual_length(k, sparse=True) for k in (2, 3, 10)] == [1, 6, 35]


@pytest.mark.parametrize("make", [blobs, words])
@pytest.mark.parametrize("n_classes", [2, 3, 7, 12])
def test_trees_are_valid_for_any_seed(make, n_classes):
    problem = make(60, 300 if make is words else 4, n_classes)
    for seed in range(10):
        tree, forest = class_trees(problem, 1, seed), class_trees(problem, 3, seed)
        assert len(tree) == n_classes - 1
        assert_valid(tree, n_classes)
        assert_valid(forest, n_classes)


def test_a_thousand_classes_get_valid_codes():
    assert_valid(encoders.hadamard(1000), 1000)
    assert_valid(class_trees(blobs(1500, 3, 1000), 1, 0), 1000)


def test_a_tree_first_parts_the_classes_that_differ_most():
    labels = np.arange(400) % 4
    features = np.random.default_rng(0).normal(size=(400, 3)) + 20 * (labels % 2)[:, None]
    roots = [class_trees(Problem(features, labels, 4, np.ones(400)), 1, seed)[0] for seed in range(20)]
    assert np.mean([root[0] == root[2] != root[1] == root[3] for root in roots]) >= 0.9


@pytest.mark.parametrize(
    ("codebook", "distance", "errors"),
    [
        (encoders.exhaustive(6), 16, 7),
        (encoders.hadamard(10), 8, 3),
        (encoders.one_vs_rest(5), 2, 0),
        (encoders.one_vs_one(10), 9, 0),
    ],
)
def test_known_distances(codebook, distance, errors):
    assert min(np.abs(a - b).sum() / 2 for a, b in combinations(codebook.T, 2)) == distance
    assert (encoders.smallest_distance(codebook), encoders.correctable_errors(codebook)) == (distance, errors)
