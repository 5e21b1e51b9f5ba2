import numpy as np
import pytest

from manyway.model.calibrator import Cutoffs


@pytest.mark.parametrize(
    ("n_rows", "coverage", "rank"), [(8, 0.9, 0), (9, 0.9, 1), (98, 0.99, 0), (99, 0.99, 1), (199, 0.95, 10)]
)
def test_the_cutoff_is_the_conformal_quantile(n_rows, coverage, rank):
    probabilities = np.random.default_rng(0).permutation(np.arange(1, n_rows + 1)) / n_rows
    assert Cutoffs.of(probabilities).at(coverage) == rank / n_rows


def test_many_rows_are_stored_in_few_and_never_cover_less():
    cutoffs = Cutoffs.of(np.arange(1, 10**6) / 10**6)
    assert len(cutoffs.ranks) < 1200
    for coverage in (1e-12, 0.1, 0.5, 0.9, 0.99, 0.9999):
        assert 0.99 * (1 - coverage) <= cutoffs.at(coverage) <= 1 - coverage + 1e-12


def test_a_row_with_no_class_at_the_cutoff_gets_a_set_that_holds_the_coverage():
    cutoffs = Cutoffs.of(np.random.default_rng(0).beta(8, 1, 2000))
    junk = np.random.default_rng(1).dirichlet(np.full(77, 3.0), 300)
    members = cutoffs.label_sets(junk, 0.9)
    assert (junk * members).sum(axis=1).min() >= 0.9
    assert members.sum(axis=1).max() < 77
    assert cutoffs.label_sets(np.array([[0.88, 0.07, 0.05]]), 0.9).tolist() == [[True, False, False]]


def test_sets_grow_with_the_coverage():
    cutoffs = Cutoffs.of(np.random.default_rng(0).beta(3, 1, 500))
    probabilities = np.random.default_rng(1).dirichlet(np.full(6, 0.4), 500)
    sizes = [cutoffs.label_sets(probabilities, coverage).sum(axis=1) for coverage in np.arange(0.1, 1, 0.02)]
    assert (np.diff(sizes, axis=0) >= 0).all()
