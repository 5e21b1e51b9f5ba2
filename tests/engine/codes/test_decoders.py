from typing import get_args

import numpy as np
import pytest
from scipy.special import logit
from sklearn.utils.multiclass import _ovr_decision_function

from manyway.engine.codes import encoders
from manyway.engine.codes.decoders import COUPLING, Decoder
from manyway.engine.codes.platt import fit_platt
from manyway.spec import AnyCodeDecoder, OneVsRestDecoder, PairDecoder

PAIRS, RESTS, DENSE = encoders.one_vs_one(6), encoders.one_vs_rest(6), encoders.random_code(6, False, 12, 0)


def margins_for(codebook, spread=1.5):
    return np.random.default_rng(0).normal(size=(300, len(codebook))) * spread


def labels(name, codebook):
    return Decoder(name, codebook).scores(margins_for(codebook)).argmax(axis=1).tolist()


def fitted(name, codebook, slopes=-1.0):
    platt = np.stack([np.ones(len(codebook)) * slopes, np.zeros(len(codebook))])
    reliabilities = np.abs(codebook) / np.abs(codebook).sum(axis=0)
    return Decoder(name, codebook, False, platt, np.ones(codebook.shape[1]), reliabilities)


@pytest.mark.parametrize(
    ("name", "costs"),
    [
        ("hamming", (0.5, 1.5, 2.5)),
        ("inverse_hamming", (-0.875, -0.375, 0.125)),
        ("euclidean", (2.3345, 1.5652, 3.2016)),
        ("attenuated_euclidean", (1.2042, 1.5620, 3.1953)),
        ("linear_loss", (-0.3, -1.8, 2.1)),
        ("hinge_loss", (2.7, 2.2, 5.1)),
        ("exponential_loss", (2.7236, 2.3567, 9.4942)),
        ("logistic_loss", (1.8043, 1.6243, 5.5094)),
        ("loss_weighted", (-0.15, -0.9, 1.05)),
    ],
)
def test_known_costs(name, costs):
    scores = fitted(name, encoders.one_vs_one(3)).scores(np.array([[0.2, 0.1, 2]]))
    np.testing.assert_allclose(-scores[0], costs, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("price", (0.5254, 0.1316, 0.3430)),
        ("hamamura", (0.5902, 0.1148, 0.2951)),
        ("hastie", (0.4811, 0.2416, 0.2773)),
        ("wu_lin_weng", (0.4572, 0.2021, 0.3406)),
    ],
)
def test_known_couplings(name, expected):
    scores = fitted(name, encoders.one_vs_one(3)).scores(logit([[0.9, 0.4, 0.7], [0.5, 0.5, 0.5]]))
    np.testing.assert_allclose(np.exp(scores), [expected, [1 / 3] * 3], atol=1e-4)


def test_hastie_is_the_fixed_point_of_the_papers_iteration_with_unequal_classes():
    sizes, margins = np.array([5.0, 50, 20, 1, 9, 300]), margins_for(PAIRS, spread=4)
    decoder = Decoder("hastie", PAIRS, platt=fitted("hastie", PAIRS).platt, class_sizes=sizes)
    probabilities, (first, second) = np.exp(decoder.scores(margins)), np.triu_indices(6, 1)
    expected = probabilities[:, first] / (probabilities[:, first] + probabilities[:, second])
    balance = ((1 / (1 + np.exp(-margins)) - expected) * (sizes[first] + sizes[second])) @ PAIRS
    np.testing.assert_allclose(balance, 0, atol=1e-4)


def test_known_one_vs_rest_probabilities():
    codebook = encoders.one_vs_rest(3)
    normalized = fitted("platt_normalized", codebook).scores(logit([[0.1, 0.2, 0.3]]))
    softmax = fitted("platt_softmax", codebook, np.array([0.1, 0.2, 0.3])).scores(np.array([[1.0, 2, 3]]))
    reordered = fitted("platt_normalized", codebook[[2, 0, 1]]).scores(logit([[0.3, 0.1, 0.2]]))
    np.testing.assert_allclose(
        np.exp(np.vstack([normalized, reordered])), [[1 / 6, 1 / 3, 1 / 2]] * 2, atol=1e-5
    )
    np.testing.assert_allclose(np.exp(softmax[0]), (0.456590, 0.338250, 0.205159), atol=1e-5)


def test_known_platt_fit_and_machines_without_rows():
    margins = np.array([0.6, -0.2, 0.7, 0.9, -0.1, -0.3, 0.9, 0.6, -0.3, 0.7])
    signs = np.array([1, -1, 1, 1, -1, -1, 1, 1, -1, -1])
    platt = fit_platt(np.column_stack([margins, margins]), np.column_stack([signs, 0 * signs]), np.ones(10))
    np.testing.assert_allclose(platt.T, [(-2.888987, 1.085086), (0, 0)], atol=1e-5)


@pytest.mark.parametrize(
    "name",
    ["linear_loss", "euclidean", "attenuated_euclidean", "hinge_loss", "exponential_loss", "logistic_loss"],
)
def test_on_one_vs_rest_a_falling_loss_picks_the_highest_margin(name):
    assert labels(name, RESTS) == margins_for(RESTS).argmax(axis=1).tolist()


@pytest.mark.parametrize(
    ("first", "second", "codebook"),
    [
        ("inverse_hamming", "hamming", RESTS),
        ("inverse_hamming", "hamming", PAIRS),
        ("euclidean", "linear_loss", PAIRS),
        ("euclidean", "linear_loss", DENSE),
        ("attenuated_euclidean", "euclidean", DENSE),
    ],
)
def test_equivalent_decoders(first, second, codebook):
    assert labels(first, codebook) == labels(second, codebook)


@pytest.mark.parametrize("n_classes", [6, 50])
def test_votes_agree_with_scikit_learn_with_hamming_and_with_a_clear_min_margin(n_classes):
    codebook = encoders.one_vs_one(n_classes)
    margins = (
        margins_for(codebook) + 4 * codebook.T[np.arange(300) % n_classes] * (np.arange(300) < 150)[:, None]
    )
    scores = Decoder("vote", codebook).scores(margins)
    np.testing.assert_allclose(scores, _ovr_decision_function(margins < 0, -margins, n_classes))
    votes = np.round(scores)
    assert (Decoder("hamming", codebook).scores(margins).argmax(axis=1) == votes.argmax(axis=1)).all()
    clear = votes.max(axis=1) == n_classes - 1
    assert (Decoder("min_margin", codebook).scores(margins).argmax(axis=1) == votes.argmax(axis=1))[
        clear
    ].all()


@pytest.mark.parametrize("n_classes", [2, 6])
@pytest.mark.parametrize(
    "name", [*get_args(AnyCodeDecoder), *get_args(PairDecoder), *get_args(OneVsRestDecoder)]
)
def test_scores_are_finite_and_independent_of_the_batch(name, n_classes):
    codebook = (encoders.one_vs_rest if name.startswith("platt") else encoders.one_vs_one)(n_classes)
    decoder, margins = fitted(name, codebook), margins_for(codebook)[:40]
    margins[20:] *= 1e9
    together = decoder.scores(margins)
    assert np.isfinite(together).all()
    np.testing.assert_allclose(
        decoder.scores(margins[:1]), together[:1], atol=1e-9 if name in COUPLING else 1e-12
    )
