import numpy as np
import pytest

from tests.training.jobs import fit, table_of


def importances(matrix, labels, strategy, **columns):
    report = fit(table_of(matrix, labels, **columns), strategy=strategy, validation="none").report
    return {entry.column: entry.importance for entry in report.important_columns}


def test_a_linear_models_columns_count_by_their_effect_not_their_unit():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(3000, 3))
    labels = (matrix @ [3, 1, 0] + rng.logistic(size=3000) > 0).astype(int)
    found = importances(matrix * [1000, 0.001, 1], labels, "softmax")
    assert list(found) == ["x0", "x1", "x2"]
    assert list(found.values()) == pytest.approx([0.75, 0.25, 0], abs=0.05)


def test_a_category_counts_as_one_column():
    rng = np.random.default_rng(0)
    colours = rng.choice(["red", "green", "blue"], 300)
    found = importances(rng.normal(size=(300, 2)), (colours == "red").astype(int), "softmax", colour=colours)
    assert set(found) == {"colour", "x0", "x1"}
    assert found["colour"] > 0.9


def test_a_kernel_model_finds_columns_that_matter_only_together():
    matrix = np.random.default_rng(0).normal(size=(600, 5))
    labels = (matrix[:, 1] * matrix[:, 3] > 0).astype(int)
    found = importances(matrix, labels, {"type": "one_vs_one", "learner": "kernel_svm"})
    assert min(found["x1"], found["x3"]) > 3 * max(found["x0"], found["x2"], found["x4"])
