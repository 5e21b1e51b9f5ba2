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
