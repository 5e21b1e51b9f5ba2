import subprocess
import sys

import numpy as np
import pytest

from manyway.errors import InvalidInput
from tests.training.jobs import blobs, check, inputs_of, table_of


@pytest.mark.parametrize(
    ("spec", "code", "named"),
    [
        ({"target": "nope"}, "unknown_column", "nope"),
        ({"weight": "nope"}, "unknown_column", "weight"),
        ({"validation": {"group": "nope"}}, "unknown_column", "group"),
        ({"weight": "labels"}, "column_used_twice", "labels"),
        ({"validation": {"group": "zero"}}, "one_group", "zero"),
        ({"class_weight": {"7": 2}}, "unknown_class", "7"),
        ({"class_weight": {"0": 0, "1": 0}}, "one_class", "one class"),
        ({"target": "zero"}, "one_class", "one class"),
    ],
)
def test_refusals_name_their_cause(spec, code, named):
    table = table_of(*blobs(), zero=np.zeros(150, dtype=int))
    with pytest.raises(InvalidInput, match=named) as refusal:
        check(inputs_of(table, **spec))
    assert refusal.value.code == code


def test_weights_that_are_all_zero_are_refused():
    table = table_of(*blobs(), w=np.zeros(150))
    with pytest.raises(InvalidInput, match="weight"):
        check(inputs_of(table, weight="w", class_weight="balanced"))


@pytest.mark.parametrize(
    ("strategy", "limit", "cause"), [("one_vs_one", 316, "50,000;"), ("softmax", 5000, "5000;")]
)
def test_too_many_classes_are_refused(strategy, limit, cause):
    with pytest.raises(InvalidInput, match=cause):
        check(inputs_of(table_of(*blobs(3 * limit, limit + 1, 1)), strategy=strategy))


def test_a_test_dataset_is_checked_before_training():
    matrix, labels = blobs()
    validation = {"type": "test_dataset", "dataset": "t"}
    with pytest.raises(InvalidInput, match=r"test dataset.*x3"):
        check(inputs_of(table_of(matrix, labels), table_of(matrix[:, :3], labels), validation=validation))


def test_checking_and_loading_import_no_compiler():
    script = "import sys, manyway.training.check, manyway.model.file.archive; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
