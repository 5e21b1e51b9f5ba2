import threading
import time
from dataclasses import fields, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, log_softmax, softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from manyway.engine.codes.encoders import one_vs_one, one_vs_rest
from manyway.engine.problem import Control
from manyway.engine.trees.run import Run
from tests.engine.problems import words
from tests.engine.trees.forests import fit, leaves_of, mixed_table, plain_margins, problem_of


def losses(trees, problem):
    return -log_softmax(trees.margins(problem.features), axis=1)[
        np.arange(len(problem.labels)), problem.labels
    ]


def accuracy(trees, problem):
    return np.mean(trees.margins(problem.features).argmax(axis=1) == problem.labels)


def assert_same(trees, others):
    for field in fields(trees):
        assert_array_equal(getattr(trees, field.name), getattr(others, field.name))


def clusters(n_classes, rows_per_class=40):
    random = np.random.default_rng(0)
    labels = np.arange(n_classes * rows_per_class) % n_classes
    return problem_of(
        random.normal(size=(n_classes, 6))[labels] + random.normal(0, 0.05, (len(labels), 6)), labels
    )


def test_fitted_margins_follow_the_rules_and_give_the_objective():
    problem = mixed_table(1500)
    result = fit(problem)
    margins = result.machines.margins(problem.features)
    assert_allclose(margins, plain_margins(result.machines, problem.features), atol=1e-5)
    assert result.objective == pytest.approx(losses(result.machines, problem).mean(), rel=1e-4)


@pytest.mark.parametrize("codebook", [None, one_vs_rest(3), one_vs_one(3)])
def test_a_stump_takes_newtons_step(codebook):
    problem = replace(mixed_table(900), weights=np.random.default_rng(0).uniform(1, 5, 900))
    trees = fit(problem, codebook, leaves=2, rounds=1, l2=2.0).machines
    weights, leaves = problem.weights / problem.weights.mean(), leaves_of(trees, 0, problem.features)
    p = softmax(trees.intercepts) if codebook is None else expit(trees.intercepts)
    signs = (one_vs_rest(3) if codebook is None else codebook).T[problem.labels]
    for leaf in (0, 1):
        own = weights * (leaves == leaf)
        step = -(own @ ((p - (signs > 0)) * (signs != 0))) / (own @ (p * (1 - p) * (signs != 0)) + 2)
        assert_allclose(trees.leaf_values[leaf], 0.2 * step.clip(-1.5, 1.5), atol=1e-4)
        assert trees.leaf_weights[leaf] == pytest.approx(own.mean(), rel=1e-4)


@pytest.mark.parametrize(("n_classes", "rounds"), [(2, 12), (10, None)])
def test_the_model_is_the_same_on_any_threads(n_classes, rounds):
    problem = mixed_table(8000, n_classes)
    first, *others = (
        fit(problem, control=Control(threads=threads), rounds=rounds, learning_rate=0.8).machines
        for threads in (1, 2, 5)
    )
    for other in others:
        assert_same(first, other)


def test_sparse_rows_give_the_same_model_as_dense_ones():
    problem = words(600, 100, 4)
    assert_same(fit(problem).machines, fit(replace(problem, features=problem.features.toarray())).machines)


def test_a_wide_sparse_matrix_keeps_its_telling_column():
    labels = np.arange(600) % 2
    noise = sparse.random_array((600, 6000), density=0.002, rng=0)
    problem = problem_of(
        sparse.hstack([noise, sparse.csr_array(labels[:, None] * 1.0)], format="csr"), labels
    )
    assert accuracy(fit(problem, rounds=3).machines, problem) == 1


@pytest.mark.parametrize("gaps_are_like", ["low", "high", "neither"])
def test_gaps_learn_their_side(gaps_are_like):
    values = np.where(np.arange(400) % 4 == 0, np.nan, np.arange(400) // 40)
    labels = {"low": values > 4, "high": ~(values <= 4), "neither": np.isnan(values)}[gaps_are_like]
    problem = problem_of(values[:, None], labels)
    assert accuracy(fit(problem, leaves=2, rounds=1, learning_rate=1.0).machines, problem) == 1


@pytest.mark.parametrize(
    "chosen", [[1, 4, 6], [0, 3, 7], [8, 2, 5], [8, 3, 7], [8, 0, 3], [8, 0, 7], [8, 0, 1, 7]]
)
def test_one_split_takes_any_set_of_levels(chosen):
    levels = np.arange(1800) % 9  # 8 stands for a gap
    features = np.where(levels == 8, np.nan, levels)[:, None]
    problem = problem_of(features, np.isin(levels, chosen), categorical=np.array([True]))
    assert accuracy(fit(problem, leaves=2, rounds=1, learning_rate=1.0).machines, problem) == 1


def test_row_weights_decide_between_rows_that_disagree():
    sides, labels = np.arange(400) % 2, np.arange(400) // 2 % 2
    problem = problem_of(sides[:, None] * 1.0, labels, weights=np.where(sides == labels, 4.0, 1.0))
    trees = fit(problem, rounds=40).machines
    assert_allclose(softmax(trees.margins(np.array([[0.0], [1.0]])), axis=1)[:, 1], [0.2, 0.8], atol=0.01)
    assert_same(trees, fit(replace(problem, weights=problem.weights * 2.0**200), rounds=40).machines)


def test_the_labels_of_rows_without_weight_do_not_matter():
    problem = replace(mixed_table(600), weights=np.arange(600) % 2 * 1.0)
    assert_same(
        fit(problem).machines, fit(replace(problem, labels=problem.labels * (problem.weights > 0))).machines
    )


def test_log_loss_is_near_scikit_learns():
    table = mixed_table(5000, 4)
    train, test = table.take(slice(3000)), table.take(slice(3000, None))
    peer = HistGradientBoostingClassifier(
        max_iter=60, max_leaf_nodes=10, categorical_features=table.categorical
    )
    with threadpool_limits(1):
        probabilities = peer.fit(train.features, train.labels).predict_proba(test.features)
    trees = fit(train, rounds=None, learning_rate=0.1, leaves=10).machines
    assert losses(trees, test).mean() < 1.05 * -np.log(probabilities[np.arange(2000), test.labels]).mean()


@pytest.mark.parametrize("n_classes", [2, 7, 8, 9, 300])
def test_any_number_of_classes_is_learned(n_classes):
    problem = clusters(n_classes, 12)
    assert accuracy(fit(problem, leaves=32, rounds=30).machines, problem) > 0.97


@pytest.mark.parametrize("code", [one_vs_rest, one_vs_one])
@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_each_machine_of_a_codebook_learns_its_sides(code, n_classes):
    problem, codebook = clusters(n_classes), code(n_classes)
    signs, margins = codebook.T[problem.labels], fit(problem, codebook).machines.margins(problem.features)
    assert (signs * margins > 0)[signs != 0].all()


@pytest.mark.parametrize("rounds", [20, None])
def test_an_absent_class_stays_unlikely(rounds):
    problem = replace(clusters(3), n_classes=5)
    assert softmax(fit(problem, rounds=rounds).machines.margins(problem.features), axis=1)[:, 3:].max() < 0.01
    assert np.isfinite(fit(problem, one_vs_one(5), rounds=rounds).machines.margins(problem.features)).all()


@pytest.mark.parametrize("is_category", [False, True])
def test_constant_and_empty_columns_are_never_asked_about(is_category):
    labels = np.arange(300) % 3
    features = np.column_stack([np.full(300, 7.0), np.full(300, np.nan), labels])
    problem = problem_of(features, labels, categorical=np.full(3, is_category))
    assert fit(problem).machines.columns.tolist() == [2]
    trees = fit(replace(problem, features=features[:, :2], categorical=problem.categorical[:2])).machines
    assert not len(trees.rules)
    assert_allclose(softmax(trees.margins(features[:, :2]), axis=1), 1 / 3, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_huge_tiny_and_neighbouring_values_are_told_apart(dtype):
    limits, labels = np.finfo(dtype), np.arange(320) % 8
    huge, tiny = limits.max, limits.smallest_subnormal
    values = np.array([-huge, -tiny, 0, tiny, 1, 1 + limits.eps, np.nextafter(huge, dtype(0)), huge], dtype)
    problem = problem_of(values[labels, None], labels)
    assert accuracy(fit(problem).machines, problem) == 1


@pytest.mark.parametrize("rounds", [3, None])
def test_two_rows_are_enough(rounds):
    problem = problem_of(np.array([[0.0], [1.0]]), [0, 1])
    assert losses(fit(problem, rounds=rounds).machines, problem).max() < np.log(2) + 1e-6


def test_early_stopping_on_noise_stays_near_the_prior():
    random, prior = np.random.default_rng(0), [0.6, 0.3, 0.1]
    result = fit(problem_of(random.normal(size=(3000, 5)), random.choice(3, 3000, p=prior)), rounds=None)
    assert result.converged
    assert (
        np.abs(softmax(result.machines.margins(random.normal(size=(500, 5))), axis=1) - prior).mean() < 0.03
    )


def test_each_judge_gets_the_length_that_the_others_choose():
    judges = np.where(np.arange(1200) < 900, -1, np.arange(1200) % 3)
    problem = replace(mixed_table(1200), judges=np.random.default_rng(0).permutation(judges))
    result = fit(problem, rounds=None)
    models = [result.machines, *result.by_judge]
    longest = max(models, key=lambda trees: trees.n_trees)
    curves = np.array([losses(longest.first(length), problem) for length in range(longest.n_trees + 1)])
    assert len(result.by_judge) == 3
    for judge, trees in enumerate(models, -1):
        assert (
            trees.n_trees == curves[:, (problem.judges >= 0) & (problem.judges != judge)].sum(axis=1).argmin()
        )
    assert result.objective == pytest.approx(
        curves[result.machines.n_trees, problem.judges >= 0].mean(), rel=1e-4
    )


def test_progress_rises_to_one():
    shares = []
    fit(mixed_table(300), control=Control(progress=shares.append))
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_progress_callback_that_raises_leaves_no_thread_spinning(monkeypatch):
    spinning, assist = set(), Run.assist

    def watched(run):
        spinning.add(threading.get_ident())
        assist(run)
        spinning.remove(threading.get_ident())

    def cancel(share):
        deadline = time.monotonic() + 10
        while len(spinning) < 2 and time.monotonic() < deadline:
            time.sleep(0.001)
        raise InterruptedError(f"{len(spinning)} helpers")

    monkeypatch.setattr(Run, "assist", watched)
    with pytest.raises(InterruptedError, match="2 helpers"):
        fit(mixed_table(6000), control=Control(threads=3, progress=cancel))
    assert not spinning
