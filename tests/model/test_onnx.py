"""Exported models under onnxruntime, against their own predictions."""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from scipy import sparse

from manyway.engine.codes.decoders import _DECODERS, FOR_ONE_VS_REST
from manyway.engine.linear.machines import LinearMachines
from manyway.engine.privacy.filter import Cells, Filter
from manyway.errors import InvalidInput
from manyway.model.calibrator import Curve
from manyway.model.onnx_export import to_onnx
from manyway.tables.rows import table_from_rows
from tests.training.jobs import STRATEGIES, blobs, fit, rows_of, table_of

ROOT = Path(__file__).parents[2]
HOLDOUT = {"type": "holdout"}
COLOURS = ["red", "grün", "", "true", "7"]
SPELLINGS = [*COLOURS, "unseen", "NA", "n/A", "?", "TRUE", "7.0"]


def session_of(model):
    exported = to_onnx(model)
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported, options)


def assert_agrees(model, rows, tolerance=1e-6):
    session, expected = session_of(model), model.predict(model.schema.read_rows(rows))
    inputs = {column.name: np.array([row[column.name] for row in rows]) for column in session.get_inputs()}
    labels, probabilities = session.run(None, inputs)
    assert labels.tolist() == expected.labels()
    np.testing.assert_allclose(probabilities, expected.probabilities, rtol=0, atol=tolerance, equal_nan=False)


def mixed(n_classes=4, seed=0, colours=COLOURS, offset=1e9):
    """Gaps, a category and a column far from zero."""
    matrix, labels = blobs(160, n_classes, seed=seed)
    matrix[:, 0] += offset
    matrix[::7, 1] = np.nan
    return matrix, labels, np.random.default_rng(seed).choice(colours, len(labels))


def fit_mixed(n_classes=4, offset=1e9, **spec):
    matrix, labels, colours = mixed(n_classes, offset=offset)
    return fit(table_of(matrix, labels, colour=colours), **{"validation": HOLDOUT, **spec})


def new_rows(offset=1e9):
    matrix, _, colours = mixed(seed=1, colours=SPELLINGS, offset=offset)
    matrix[::5, 2] = np.nan  # had no gaps in training
    matrix[1:4] = [[1e6] * 4, [-1e6] * 4, [np.nan] * 4]
    return rows_of(matrix, colour=colours)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("strategy", STRATEGIES, ids=str)
def test_strategies_agree(strategy, n_classes):
    assert_agrees(fit_mixed(n_classes, strategy=strategy), new_rows(), 1e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "decoder", sorted({*_DECODERS} - {"hastie", "margin"})
)  # the strategies use `margin`
def test_decoders_agree(decoder, n_classes):
    kind = "one_vs_rest" if decoder in FOR_ONE_VS_REST else "one_vs_one"
    model = fit_mixed(n_classes, offset=0, strategy={"type": kind, "decoder": decoder})
    assert_agrees(model, new_rows(offset=0))
    assert_agrees(replace(model, calibrator=None), new_rows(offset=0))


@pytest.mark.parametrize("scale", ["standard", "global", "unit_norm", "none"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_scales_agree(scale, offset):
    model = fit_mixed(offset=offset, preprocess={"scale": scale})
    assert_agrees(model, [*new_rows(offset), *rows_of([[0.0] * 4, [1e300] * 4], colour=["red"] * 2)], 1e-5)


# A polynomial kernel is not centred, so here its margins would be rounding noise.
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_kernels_agree_on_an_unscaled_large_offset(kernel):
    strategy = {"type": "one_vs_one", "learner": {"type": "kernel_svm", "kernel": kernel}}
    assert_agrees(fit_mixed(strategy=strategy, preprocess={"scale": "none"}), new_rows()[3:], 1e-4)


@pytest.mark.parametrize("leads", [[0.0], [0.0, 1.0, 1.0, 2.0]])
def test_a_curve_with_one_knot_or_a_repeated_one_agrees(leads):
    model, curve = fit_mixed(), Curve(np.array(leads), np.arange(len(leads), dtype=float), 0.5)
    assert_agrees(replace(model, calibrator=replace(model.calibrator, curve=curve)), new_rows())


@pytest.mark.parametrize("learner", ["linear_svm", "kernel_svm"])
@pytest.mark.parametrize(("scale", "method"), [("auto", "tf_idf"), ("standard", "standard")])
def test_a_sparse_matrix_beside_a_number_agrees(learner, scale, method):
    numbers, labels = blobs()
    counts = np.random.default_rng(0).integers(1, 5, (150, 60)) * (np.arange(60) % 15 == labels[:, None])
    table = table_of(numbers[:, :1], labels)
    table = replace(table, columns={"counts": sparse.csr_array(counts.astype(float)), **table.columns})
    strategy = {"type": "one_vs_rest", "learner": {"type": learner}}
    model = fit(table, strategy=strategy, preprocess={"scale": scale}, validation=HOLDOUT)
    assert model.scorer.view.preprocessor.encoders[0].scalers[0].method == method
    queries = np.random.default_rng(1).poisson(0.5, counts.shape).astype(float)
    queries[0], queries[1, 0], queries[2, :9] = 0, np.nan, -0.5
    assert_agrees(model, rows_of(numbers[:, :1], counts=queries), 1e-4)


def test_pooled_levels_agree_in_a_model_of_one_category():
    towns = [f"town{n % 24}" for n in range(144)] + [f"hamlet{n}" for n in range(6)]
    table = table_from_rows([{"town": town} for town in towns], [f"class{n % 3}" for n in range(150)])
    model = fit(table, preprocess={"types": {"town": "category"}}, validation=HOLDOUT)
    assert "town is rare" in model.parameters().features
    assert_agrees(model, [{"town": town} for town in [*towns, "unseen", ""]])


def test_a_trained_privacy_filter_agrees():
    matrix, labels, colours = mixed()
    table = table_of(matrix, labels, colour=colours, secret=np.where(matrix[:, 3] > 0, "a", "b"))
    assert_agrees(fit(table, privacy={"private": "secret", "filter": "linear"}), new_rows(), 1e-5)


@pytest.mark.parametrize("n_cuts", [None, 0, 2])
def test_a_network_filter_and_its_cells_agree(n_cuts):
    model, normal = fit_mixed(), np.random.default_rng(0).normal
    width = model.scorer.view.preprocessor.n_features
    first, second, head = (
        LinearMachines(normal(size=shape), normal(size=shape[1]))
        for shape in [(width, 5), (5, width), (width, 4)]
    )
    cells = None
    if n_cuts is not None:
        cells = Cells(head, np.sort(normal(3, 2, (4, n_cuts))), normal(size=(4 * (n_cuts + 1), width)))
    scorer = replace(model.scorer, view=replace(model.scorer.view, filter=Filter((first, second), cells)))
    assert_agrees(replace(model, scorer=scorer), new_rows())


def test_names_do_not_collide_with_columns():
    matrix, labels = blobs(n_features=5)
    names = ["label", "label_", "probabilities", "_constant0", "größe (cm)"]
    rows = [dict(zip(names, row, strict=True)) | {"unused": 1} for row in matrix.tolist()]
    model = fit(table_from_rows(rows, labels.tolist()), preprocess={"ignore": ["unused"]}, validation=HOLDOUT)
    session = session_of(model)
    assert [column.name for column in session.get_inputs()] == names
    assert [output.name for output in session.get_outputs()] == ["label__", "probabilities_"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == [0, 1, 2]
    assert_agrees(model, rows)


def assert_refused(model, naming):
    with pytest.raises(InvalidInput, match=naming) as refusal:
        to_onnx(model)
    assert refusal.value.code == "not_exportable"


@pytest.mark.parametrize(("kind", "cell"), [("text", "seen on day{} of May"), ("date", "2024-05-1{}")])
def test_text_and_dates_are_refused_by_name(kind, cell):
    matrix, labels = blobs()
    table = table_of(matrix, labels, seen=[cell.format(n % 10) for n in range(150)])
    model = fit(table, preprocess={"types": {"seen": kind}}, validation=HOLDOUT)
    assert_refused(model, f"'seen' is a {kind}")


def test_an_iterative_decoder_is_refused_by_name():
    assert_refused(fit_mixed(strategy={"type": "one_vs_one", "decoder": "hastie"}), "`hastie`")


def test_too_large_a_model_is_refused_before_it_is_made_dense():
    model = fit_mixed(strategy={"type": "one_vs_one", "learner": {"type": "kernel_svm"}})
    machines = replace(model.scorer.machines, support=sparse.csr_array((10**5, 10**6)))
    assert_refused(replace(model, scorer=replace(model.scorer, machines=machines)), "support vectors")


def test_the_documented_example_runs(tmp_path, monkeypatch, capsys):
    rows = list(csv.DictReader((ROOT / "examples/penguins.csv").read_text().splitlines()))
    labels = [row.pop("species") for row in rows]
    (tmp_path / "model.onnx").write_bytes(to_onnx(fit(table_from_rows(rows, labels), validation=HOLDOUT)))
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/onnx.md").read_text(), re.DOTALL)[1], {})
    assert capsys.readouterr().out == "Gentoo\n"
