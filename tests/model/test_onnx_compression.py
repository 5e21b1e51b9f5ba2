"""Skewed columns under onnxruntime."""

import numpy as np

from tests.model.test_onnx import assert_agrees
from tests.training.jobs import blobs, fit, rows_of, table_of


def test_compressed_columns_agree():
    matrix, labels = blobs()
    matrix[:, 1] = np.exp(2 * matrix[:, 1])
    matrix[:5, 3] = -1000 * np.arange(1, 6)  # too many to be set aside as odd values
    matrix[::7, 1] = np.nan
    model = fit(table_of(matrix, labels), strategy="softmax")
    assert [each.feature for each in model.parameters().compressed] == [1, 3]
    assert_agrees(model, rows_of(np.vstack([matrix, [[size] * 4 for size in (1e300, -1e300, np.nan)]])), 1e-5)
