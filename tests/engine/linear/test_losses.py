import numpy as np

from manyway.engine.linear.losses import cross_entropy


def test_cross_entropy_is_exact_from_tiny_to_huge_score_gaps():
    gaps = np.concatenate([np.geomspace(1e-9, 1e6, 200), -np.geomspace(1e-9, 1e6, 200)])
    scores = np.stack([np.zeros_like(gaps), gaps])
    loss = cross_entropy(scores, np.zeros(len(gaps), np.int64), np.ones(len(gaps)))
    np.testing.assert_allclose(loss, np.logaddexp(0, gaps).sum(), rtol=1e-12)
    np.testing.assert_allclose(scores[1], np.exp(-np.logaddexp(0, -gaps)), rtol=1e-10, atol=1e-25)
