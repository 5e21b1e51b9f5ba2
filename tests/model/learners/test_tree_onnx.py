import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from manyway import onnx_graph
from manyway.model.learners.trees.onnx import onnx_margins
from tests.engine.trees.forests import awkward_rows, fit, mixed_table, random_trees


def export(trees, n_features):
    graph = onnx_graph.Graph(["rows"])
    margins = onnx_margins(trees, graph.input("rows", np.float64, n_features))
    graph.output("margins", margins, np.float64, len(trees.intercepts))
    return graph.serialize()


def assert_agrees(trees, rows):
    file = export(trees, rows.shape[1])
    onnx.checker.check_model(file, full_check=True)
    session = onnxruntime.InferenceSession(file)
    for some in (rows, rows[:1], rows[:0]):
        assert_allclose(session.run(None, {"rows": some})[0], trees.margins(some), atol=1e-5)


@pytest.mark.parametrize("leaf_counts", [[], [1], [1, 1], [2] * 60, [9, 1, 40, 3], [256, 256]])
@pytest.mark.parametrize(("n_machines", "n_edges"), [(1, 254), (2, 0), (3, 100), (9, 254)])
def test_any_rules_give_the_engines_margins(leaf_counts, n_machines, n_edges):
    trees = random_trees(leaf_counts, 3, n_machines, n_edges=n_edges)
    assert_agrees(trees, awkward_rows(trees, 1000, 6))


def test_the_deepest_tree_with_many_runs_of_levels():
    trees = random_trees([256], 3, 2, most_rules=12, chain=True)
    assert_agrees(trees, awkward_rows(trees, 1000, 6))


@pytest.mark.parametrize("n_classes", [2, 5])
def test_fitted_trees_give_the_engines_margins(n_classes):
    problem = mixed_table(2000, n_classes)
    trees = fit(problem, leaves=24).machines
    assert_agrees(trees, np.vstack([problem.features, awkward_rows(trees, 2000, 6)]))


def test_the_file_grows_in_step_with_the_model():
    small, large = (len(export(random_trees([n] * 10, 3, 4, chain=True), 6)) for n in (25, 250))
    assert large < 12 * small


def test_too_many_trees_are_refused(monkeypatch):
    monkeypatch.setattr(onnx_graph, "MOST_BYTES", 1000)
    with pytest.raises(Exception, match="trees would take the ONNX file past"):
        export(random_trees([50], 3, 4), 6)
