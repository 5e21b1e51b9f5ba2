import numpy as np
import pytest

from manyway.errors import InvalidInput
from manyway.tables.rows import table_from_rows
from manyway.training.fitting.warm_start import carry_over
from tests.training.jobs import blobs, check, fit, inputs_of, predict, rows_of, table_of

WARM = {"type": "softmax", "warm_start": "earlier"}


def test_margins_survive_other_offsets_scales_and_column_order():
    matrix, labels = blobs()
    earlier = fit(table_of(matrix, labels))
    moved = matrix * [2, 0.1, 5, 1] + [3, -7, 0, 40]
    rows = [dict(reversed(row.items())) for row in rows_of(moved)]
    later = fit(table_from_rows(rows, labels.tolist()))
    preprocessor = later.scorer.view.preprocessor
    machines = carry_over(earlier.scorer, preprocessor)
    margins = machines.margins(preprocessor.transform(later.schema.read_rows(rows)))
    np.testing.assert_allclose(margins, predict(earlier, moved).scores, atol=1e-4)


@pytest.mark.parametrize(
    ("then", "now", "agreement"),
    [("auto", "auto", 0.98), ("standard", "auto", 0.8), ("auto", "standard", 0.8)],
)
def test_labels_survive_another_compression(then, now, agreement):
    matrix, labels = blobs()
    matrix[:, 0] = np.exp(1.5 * matrix[:, 0] / matrix[:, 0].std())
    earlier = fit(table_of(matrix[::2], labels[::2]), preprocess={"scale": then})
    later = fit(table_of(matrix, labels), preprocess={"scale": now})
    preprocessor = later.scorer.view.preprocessor
    assert earlier.parameters().compressed or preprocessor.compressions()
    features = preprocessor.transform(later.schema.read_rows(rows_of(matrix)))
    margins = carry_over(earlier.scorer, preprocessor).margins(features)
    assert np.mean(margins.argmax(axis=1) == predict(earlier, matrix).scores.argmax(axis=1)) >= agreement


def test_only_the_final_fit_starts_warm():
    table = table_of(*blobs(separation=2))
    earlier = fit(table)
    warm = fit(table, strategy=WARM | {"max_iter": 1}, earlier=earlier).report
    cold = fit(table, strategy={"type": "softmax", "max_iter": 1}).report
    assert warm.fit.objective == pytest.approx(earlier.report.fit.objective, rel=1e-4)
    assert cold.fit.objective > 1.1 * warm.fit.objective
    assert warm.log_loss == cold.log_loss


@pytest.mark.parametrize(
    ("shape", "strategy", "named"),
    [
        ({"n_features": 5}, "softmax", "x4"),
        ({"n_classes": 4}, "softmax", "classes 0"),
        ({}, "one_vs_one", "one_vs_one"),
    ],
)
def test_another_kind_of_model_is_refused(shape, strategy, named):
    earlier = fit(table_of(*blobs(**shape)), strategy=strategy)
    with pytest.raises(InvalidInput, match=named):
        check(inputs_of(table_of(*blobs()), strategy=WARM, earlier=earlier))
