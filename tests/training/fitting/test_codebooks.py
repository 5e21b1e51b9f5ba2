from typing import get_args

import numpy as np
import pytest
from pydantic import ValidationError

from manyway.errors import InvalidInput
from manyway.spec import AnyCodeDecoder, Encoder, OneVsRestDecoder, PairDecoder
from tests.training.jobs import blobs, check, fit, inputs_of, predict, table_of

CODES = [
    *({"type": "ecoc", "encoder": encoder} for encoder in get_args(Encoder)),
    *({"type": "ecoc", "decoder": decoder} for decoder in get_args(AnyCodeDecoder)),
    *({"type": "one_vs_one", "decoder": decoder} for decoder in get_args(PairDecoder)),
    *({"type": "one_vs_rest", "decoder": decoder} for decoder in get_args(OneVsRestDecoder)),
    {"type": "ecoc", "encoder": "one_vs_one", "decoder": "hastie", "learner": "kernel_svm"},
]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("strategy", CODES, ids=lambda strategy: "-".join(strategy.values()))
def test_every_code_and_decoder_learns(strategy, n_classes):
    model = fit(table_of(*blobs(120, n_classes, 8, separation=2)), strategy=strategy)
    matrix, labels = blobs(200, n_classes, 8, separation=2, seed=1)
    assert np.mean(predict(model, matrix).codes == labels) > 0.9
    assert model.report.accuracy > 0.9
    assert len(model.report.codebook.machine_accuracy) == model.report.fit.machines


def test_a_users_codebook_is_used_as_given_and_each_machine_is_judged_on_its_own_classes():
    matrix, labels = blobs(300, 3, 6, separation=4)
    matrix[labels == 2] = matrix[labels == 1] + np.random.default_rng(0).normal(size=(100, 6)) * 0.1
    codebook = [[0, 1, -1], [1, -1, -1]]
    model = fit(table_of(matrix, labels), strategy={"type": "ecoc", "codebook": codebook})
    twins, easy = model.report.codebook.machine_accuracy
    assert model.parameters().codebook == codebook
    assert (twins < 0.6, easy, model.report.codebook.min_distance) == (True, 1, 1)


def test_platt_decoders_are_not_judged_on_the_rows_that_fitted_them():
    matrix, labels = blobs(400, 20, separation=0)
    strategy = {"type": "one_vs_one", "decoder": "wu_lin_weng"}
    assert fit(table_of(matrix, labels), strategy=strategy).report.accuracy < 0.085


@pytest.mark.parametrize(
    ("n_classes", "strategy", "cause"),
    [
        (3, {"codebook": [[1, -1, 0], [1, -1]]}, "row 2 has 2 entries"),
        (3, {"codebook": [[1, -1, 0], [1, 1, 0]]}, "row 2 needs"),
        (3, {"codebook": [[1, -1, 0], [1, 0, -1], [-1, 1, 0]]}, "row 3 repeats or negates row 1"),
        (3, {"codebook": [[1, -1, 0], [1, 0, -1]]}, "class 1 from class 2"),
        (3, {"encoder": "random_dense", "code_length": 4}, "from 2 to 3"),
        (9, {"code_length": 3}, "from 4 to"),
        (26, {"encoder": "exhaustive"}, "33,554,431 machines"),
        (4, {"decoder": "vote"}, "needs the `one_vs_one` code"),
        (4, {"encoder": "hadamard", "decoder": "platt_softmax"}, "needs the `one_vs_rest` code"),
        (4, {"encoder": "one_vs_one", "decoder": "price"}, "held-out rows"),
    ],
)
def test_an_impossible_code_is_refused_before_training(n_classes, strategy, cause):
    inputs = inputs_of(
        table_of(*blobs(200, n_classes)), strategy={"type": "ecoc", **strategy}, validation="none"
    )
    with pytest.raises(InvalidInput, match=cause):
        check(inputs)


@pytest.mark.parametrize(
    "strategy",
    [
        {"type": "ecoc", "encoder": "hadamard", "code_length": 5},
        {"type": "ecoc", "encoder": "hadamard", "codebook": [[1, -1]]},
        {"type": "one_vs_one", "learner": {"type": "kernel_svm", "gamma": 1, "width": 1}},
    ],
)
def test_settings_that_contradict_each_other_are_refused(strategy):
    with pytest.raises(ValidationError, match=r"not both|of its own"):
        inputs_of(None, strategy=strategy)
