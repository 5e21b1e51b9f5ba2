"""Seeded problems, one for each path through the solvers."""

import numpy as np
from scipy import sparse

from manyway.engine.problem import Problem


def blobs(n_rows, n_features, n_classes, seed=0, spread=1.0):
    random = np.random.default_rng(seed)
    labels = np.arange(n_rows) % n_classes
    centres = random.normal(size=(n_classes, n_features)) * 1.5 / np.sqrt(n_features)
    features = (centres[labels] + random.normal(size=(n_rows, n_features)) + 0.3) * spread
    return Problem(features.astype(np.float32), labels, n_classes, random.uniform(0.5, 2, n_rows))


def words(n_rows, n_features, n_classes, seed=0):
    random = np.random.default_rng(seed)
    labels = np.arange(n_rows) % n_classes
    columns = (random.zipf(1.3, (n_rows, 12)) + 3 * labels[:, None]) % n_features
    rows = np.repeat(np.arange(n_rows), 12)
    cells = np.full(rows.size, 0.3, np.float32), (rows.astype(np.int32), columns.ravel().astype(np.int32))
    features = sparse.csr_array(cells, shape=(n_rows, n_features))
    return Problem(features, labels, n_classes, random.uniform(0.5, 2, n_rows))


SHAPES = {
    "tiny": lambda: blobs(40, 3, 3),
    "tall": lambda: blobs(4000, 13, 4),
    "wide": lambda: blobs(90, 2500, 3, spread=0.1),
    "badly scaled": lambda: blobs(500, 6, 3, spread=np.array([1, 1e3, 1e-3, 10, 1, 300])),
    "sparse": lambda: words(600, 3000, 5),
}
