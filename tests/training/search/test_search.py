import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score

from manyway.errors import InvalidInput
from manyway.model.learners.kernel.family import KernelFamily
from manyway.training.search import auto
from manyway.training.search.merit import row_merits, standard_error
from manyway.training.validation.held_out import HeldOut
from tests.training.jobs import blobs, check, fit, inputs_of, predict, table_of

RINGS = make_circles(600, noise=0.1, factor=0.5, random_state=0)
ORACLES = {
    "accuracy": accuracy_score,
    "balanced_accuracy": balanced_accuracy_score,
    "macro_f1": lambda *labels, **options: f1_score(*labels, average="macro", **options),
}


@pytest.mark.parametrize("metric", ORACLES)
def test_merits_give_scikit_learns_figure_and_the_bootstraps_error(metric):
    random = np.random.default_rng(0)
    labels, weights = random.choice(4, 800, p=[0.6, 0.2, 0.1, 0.1]), random.uniform(0.5, 2, 800)
    answers = np.where(random.random(800) < 0.6, labels, random.integers(4, size=800))
    merits = row_merits(metric, answers, HeldOut(labels, weights, labels))
    draws = random.integers(800, size=(150, 800))
    resampled = [ORACLES[metric](labels[rows], answers[rows], sample_weight=weights[rows]) for rows in draws]
    assert merits.mean() == pytest.approx(ORACLES[metric](labels, answers, sample_weight=weights))
    assert standard_error(merits) == pytest.approx(np.std(resampled), rel=0.2)


@pytest.mark.parametrize("metric", [*ORACLES, "log_loss"])
def test_compare_picks_the_best_and_ranks_the_rest(metric):
    candidates = ["softmax", {"type": "one_vs_one", "learner": {"type": "kernel_svm", "gamma": [1e-4, 1]}}]
    model = fit(table_of(*RINGS), strategy={"type": "compare", "candidates": candidates, "metric": metric})
    best, *others = model.report.leaderboard
    assert (best.chosen, best.strategy, best.rows, len(others)) == (True, model.spec.strategy, 600, 2)
    assert (best.strategy.learner.gamma, model.report.metric) == (1, metric)
    assert all((other.score > best.score) == (metric == "log_loss") and other.rows < 600 for other in others)
    assert best.interval[0] < best.score < best.interval[1]
    assert best.fit_seconds > 0 < best.predict_seconds_per_row


@pytest.mark.parametrize("method", ["softmax", "crammer_singer", "linear_svm", "kernel_svm"])
def test_a_candidate_in_a_list_scores_as_it_does_alone(method):
    def strategy(C):
        own = {"type": method, "C": C}
        return {"type": "one_vs_one", "learner": own} if method.endswith("svm") else own

    table = table_of(*blobs(200, separation=0.7))
    searched = fit(table, strategy=strategy([3, 0.3, 1]))
    for entry in searched.report.leaderboard:
        alone = fit(table, strategy=entry.strategy)
        assert alone.report.leaderboard is None
        assert entry.rows < 200 or entry.score == pytest.approx(alone.report.accuracy, abs=0.006)
    assert len(searched.report.leaderboard) == 3


def test_auto_finds_a_narrow_kernel_and_its_spec_gives_the_same_model():
    points = np.random.default_rng(0).uniform(0, 6, (1500, 2))
    table = table_of(points, np.floor(points).sum(axis=1).astype(int) % 2)
    model = fit(table, strategy="auto")
    assert model.report.accuracy > 0.87
    again = fit(table, **model.spec.model_dump())
    np.testing.assert_allclose(predict(again, points).scores, predict(model, points).scores, atol=1e-6)


def test_auto_on_random_labels_reports_chance_though_its_leader_looks_better():
    reports = [
        fit(table_of(*blobs(80, 2, 6, separation=0, seed=seed)), strategy="auto", seed=seed).report
        for seed in range(25)
    ]
    assert np.mean([report.accuracy for report in reports]) < 0.525
    assert np.mean([report.leaderboard[0].score for report in reports]) > 0.54


def test_a_test_dataset_steers_nothing():
    matrix, labels = blobs(200, separation=0.5)
    validation = {"type": "test_dataset", "dataset": "t"}
    tests = [table_of(*blobs(90, separation=separation, seed=5)) for separation in (0, 3)]
    first, second = (
        fit(table_of(matrix, labels), strategy="auto", test_table=test, validation=validation)
        for test in tests
    )
    np.testing.assert_array_equal(predict(first, matrix).probabilities, predict(second, matrix).probabilities)


@pytest.mark.parametrize("strategy", ["auto", {"type": "softmax", "C": [1, 10, 100]}])
def test_out_of_time_a_search_gives_the_best_so_far(strategy):
    model = fit(table_of(*blobs(300, separation=3)), strategy=strategy, time_limit=1e-6)
    assert model.report.rows == 60
    assert model.report.accuracy > 0.9
    assert "time_limit" in " ".join(model.report.warnings)


@pytest.mark.parametrize("affordable", [True, False])
def test_many_rows_are_explored_on_a_sample_and_get_a_kernel_if_it_is_affordable(monkeypatch, affordable):
    monkeypatch.setattr(auto, "SAMPLE_ROWS", 200)
    if not affordable:
        usual = KernelFamily.expected_seconds
        monkeypatch.setattr(
            KernelFamily, "expected_seconds", lambda *given: usual(*given) + 1e3 * (given[3] > 200)
        )
    points = np.random.default_rng(0).normal(size=(2000, 6))
    table = table_of(points, (np.square(points).sum(axis=1) > 5.3).astype(int))
    model = fit(table, strategy="auto", validation="holdout")
    assert {entry.rows for entry in model.report.leaderboard} == {400, 200}
    assert ("kernel_svm" in model.spec.strategy.model_dump_json()) == affordable
    assert ("kernel_svm" in " ".join(model.report.warnings)) != affordable


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"strategy": "auto", "validation": "none"}, "held-out rows"),
        ({"strategy": {"type": "softmax", "C": [1, 2]}, "validation": "none"}, "held-out rows"),
        ({"strategy": {"type": "softmax", "C": list(range(1, 300))}}, "more than 200"),
        (
            {"strategy": {"type": "compare", "candidates": [{"type": "ecoc", "code_length": 99}]}},
            "code_length",
        ),
    ],
)
def test_an_impossible_search_is_refused_before_training(spec, cause):
    with pytest.raises(InvalidInput, match=cause):
        check(inputs_of(table_of(*blobs()), **spec))
