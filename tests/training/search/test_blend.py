import numpy as np
import pytest
from pydantic import ValidationError
from scipy.optimize import minimize
from scipy.special import log_softmax

from manyway.errors import InvalidInput
from manyway.training.search.weights import fit_weights
from manyway.training.validation.held_out import HeldOut
from tests.training.jobs import blobs, check, fit, inputs_of, predict, table_of


def noisy_views(n_rows=3000):
    """Two noisy views of the true log-odds on different scales, one of their negative, and one of nothing."""
    random = np.random.default_rng(0)
    truth, noises = 1.5 * random.normal(size=(n_rows, 4)), random.normal(size=(3, n_rows, 4))
    labels = (truth + random.gumbel(size=truth.shape)).argmax(axis=1)
    rows = HeldOut(labels, random.uniform(0.5, 2, n_rows), labels)
    return [truth + noises[0], 50 * (truth + 2 * noises[1]), -truth, noises[2]], rows


def test_weights_are_the_least_log_loss_that_is_not_negative():
    scores, rows = noisy_views()

    def loss(weights):
        logs = log_softmax(np.tensordot(weights, scores, 1), axis=1)[np.arange(len(rows.labels)), rows.labels]
        return -np.average(logs, weights=rows.weights)

    found = fit_weights(scores, rows)
    assert loss(found) == pytest.approx(
        minimize(loss, np.full(4, 0.01), bounds=[(0, None)] * 4).fun, abs=1e-4
    )
    assert found[2] == 0 and min(found[:2]) > 0


@pytest.mark.parametrize(("price", "kept"), [(0.002, [0, 1]), (0.2, [0])])
def test_a_member_stays_only_if_it_gains_its_price(price, kept):
    assert np.flatnonzero(fit_weights(*noisy_views(), lambda loss: np.full(4, price))).tolist() == kept


@pytest.mark.parametrize("validation", ["auto", "none"])
def test_a_blend_scores_the_weighted_sum_of_its_members(validation):
    matrix, labels = blobs()
    members, table = ["softmax", "one_vs_one", "crammer_singer"], table_of(matrix, labels)
    blend = fit(
        table, strategy={"type": "blend", "members": members, "weights": [2, 0.5, 0]}, validation=validation
    )
    first, second = (predict(fit(table, strategy=member), matrix).scores for member in members[:2])
    np.testing.assert_allclose(predict(blend, matrix).scores, 2 * first + 0.5 * second, atol=1e-6)
    assert (blend.spec.strategy.weights, blend.parameters().member_weights) == ([2, 0.5, 0], [2, 0.5])


@pytest.mark.parametrize(
    ("blend", "cause"),
    [
        ({"members": ["softmax"], "weights": [1, 1]}, "one weight for each"),
        ({"members": ["softmax"], "weights": [0]}, "not all 0"),
        ({"members": [{"type": "softmax", "C": [1, 2]}]}, "one value for each setting"),
        ({"members": []}, "at least 1"),
    ],
)
def test_a_malformed_blend_is_refused(blend, cause):
    with pytest.raises(ValidationError, match=cause):
        inputs_of(None, strategy={"type": "blend", **blend})


def test_weights_cannot_be_fitted_without_validation():
    with pytest.raises(InvalidInput, match="give `weights`"):
        check(
            inputs_of(
                table_of(*blobs()), strategy={"type": "blend", "members": ["softmax"]}, validation="none"
            )
        )


def test_auto_blends_learners_that_each_see_a_part_of_the_truth():
    random = np.random.default_rng(0)
    matrix = random.normal(size=(3000, 14))
    odds = matrix[:, 2:].sum(axis=1) + 3 * np.sign(np.sin(3 * matrix[:, 0]))
    table = table_of(matrix, (odds + random.logistic(size=3000) > 0).astype(int))
    model = fit(table, strategy="auto")
    kinds = {member.type for member in model.spec.strategy.members}
    assert "boosted_trees" in kinds and len(kinds) > 1
    assert model.report.leaderboard[0].strategy == model.spec.strategy
    assert model.report.log_loss < min(
        fit(table, strategy=each).report.log_loss for each in ("softmax", "boosted_trees")
    )
    again = fit(table, **model.spec.model_dump())
    np.testing.assert_allclose(
        predict(again, matrix).probabilities, predict(model, matrix).probabilities, atol=0.01
    )


def test_auto_does_not_give_far_values_the_majority_label():
    random = np.random.default_rng(0)
    matrix = np.column_stack([random.lognormal(0, 1.2, 1500), random.normal(size=(1500, 3))])
    model = fit(table_of(matrix, np.where(matrix[:, 0] > 7, "ill", "well")), strategy="auto")
    assert predict(model, [[size, 0, 0, 0] for size in (30, 300, 3e6)]).labels() == ["ill"] * 3
