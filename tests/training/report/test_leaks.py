import numpy as np
import pytest
from scipy import sparse

from manyway.tables.table import Table
from manyway.training.data.training_set import read_training_set
from manyway.training.report.leaks import leak_warnings
from tests.training.jobs import blobs, fit, inputs_of, table_of

RECODINGS = {
    "category": lambda labels, rng: np.array(["won", "lost", "open"])[labels],
    "code": lambda labels, rng: np.array([70, -3, 12])[labels],
    "score that was cut into classes": lambda labels, rng: labels + rng.uniform(size=len(labels)),
    "gap for one class": lambda labels, rng: np.array([1.5, None, 4.5])[labels],
    "date": lambda labels, rng: np.array(["2024-01-31", "2023-05-06", "2024-07-01"])[labels],
}


def warnings_of(table, **spec):
    return leak_warnings(read_training_set(inputs_of(table, **spec).spec, table), 0)


def beside_noise(labels, column):
    return table_of(np.random.default_rng(1).normal(size=(len(labels), 2)), labels, suspect=column)


@pytest.mark.parametrize("shares", [(0.4, 0.3, 0.3), (0.99, 0.006, 0.004)])
@pytest.mark.parametrize("recode", RECODINGS.values(), ids=RECODINGS)
def test_a_recoding_of_the_target_is_flagged(recode, shares):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 5000, p=shares)
    [warning] = warnings_of(beside_noise(labels, recode(labels, rng)))
    assert warning.startswith("Column 'suspect' may give the target away")


@pytest.mark.parametrize(("wrong", "flagged"), [(0.01, True), (0.05, False)])
@pytest.mark.parametrize("recode", RECODINGS.values(), ids=RECODINGS)
def test_a_few_wrong_rows_do_not_hide_a_leak(recode, wrong, flagged):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=2000)
    blurred = (labels + (np.arange(2000) < 2000 * wrong)) % 3
    assert bool(warnings_of(beside_noise(labels, recode(blurred, rng)))) == flagged


def test_naming_the_commonest_class_is_no_leak():
    labels = (np.arange(1000) < 8).astype(int)
    assert not warnings_of(beside_noise(labels, np.array(["a", "b"])[np.arange(1000) % 2]))


@pytest.mark.parametrize("copies", [1, 10])
@pytest.mark.parametrize("kind", ["number", "category"])
def test_an_id_is_no_leak(kind, copies):
    labels = np.random.default_rng(0).integers(3, size=100).repeat(copies)
    table = beside_noise(labels, np.arange(100).repeat(copies))
    assert not warnings_of(table, preprocess={"types": {"suspect": kind}})


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("width", "flagged"), [(5, True), (500, False)])
def test_only_a_narrow_matrix_is_searched(layout, width, flagged):
    matrix, labels = blobs(n_features=width)
    matrix[:, 2] = labels
    table = Table({"X": layout(matrix), "y": table_of(matrix[:, :1], labels, code=labels).cells("code")})
    assert any("'X[2]' may give" in warning for warning in warnings_of(table, target="y")) == flagged


def test_a_leak_reaches_the_report_and_is_still_used():
    matrix, labels = blobs(separation=0.1)
    table = table_of(matrix, labels, outcome=np.array(["won", "lost", "open"])[labels])
    report = fit(table).report
    assert report.accuracy == 1
    assert any("'outcome' may give the target away" in warning for warning in report.warnings)
    assert not warnings_of(table, preprocess={"ignore": ["outcome"]})
