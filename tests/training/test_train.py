import numpy as np
import pytest

from manyway.spec import TrainRequest, TrainSpec
from manyway.training.data.training_set import TrainingInputs
from manyway.training.executor import LocalExecutor
from manyway.training.train import train
from manyway.training.validation import plan as validation
from tests.training.jobs import STRATEGIES, blobs, fit, inputs_of, predict, table_of


def test_the_resolved_spec_trains_the_same_model_again():
    table = table_of(*blobs())
    request = TrainRequest(dataset="ds_1", name="blobs")
    model = train(TrainingInputs(request, table), LocalExecutor(lambda: 1), lambda share_done: None)
    assert type(model.spec) is TrainSpec
    assert "auto" not in model.spec.model_dump_json()
    assert (model.spec.target, model.spec.strategy) == ("labels", model.report.leaderboard[0].strategy)
    again = fit(table, **model.spec.model_dump(mode="json"))
    assert again.spec == model.spec
    assert again.parameters() == model.parameters()
    assert again.report.accuracy == pytest.approx(model.report.leaderboard[0].score)


@pytest.mark.parametrize(
    ("method", "source", "rows"),
    [
        ("auto", "cross_validation", 150),
        ({"type": "cross_validation", "folds": 3}, "cross_validation", 150),
        ({"type": "holdout", "fraction": 0.3}, "holdout", 45),
    ],
)
def test_the_stored_model_is_fitted_on_all_rows(method, source, rows):
    table = table_of(*blobs())
    model = fit(table, validation=method)
    assert (model.report.source, model.report.rows, model.report.calibrated) == (source, rows, True)
    assert model.parameters() == fit(table, validation="none").parameters()


def test_auto_holds_out_on_large_data(monkeypatch):
    monkeypatch.setattr(validation, "MOST_ROWS_TO_CROSS_VALIDATE", 100)
    model = fit(table_of(*blobs()))
    assert (model.spec.validation.type, model.report.rows) == ("holdout", 30)


def test_a_test_dataset_is_only_scored():
    table = table_of(*blobs())
    matrix, labels = blobs(n_rows=60, seed=1)
    model = fit(
        table, test_table=table_of(matrix, labels), validation={"type": "test_dataset", "dataset": "t"}
    )
    without = fit(table)
    assert model.parameters() == without.parameters()
    np.testing.assert_array_equal(model.calibrator.curve.log_odds, without.calibrator.curve.log_odds)
    assert (model.report.source, model.report.rows, model.report.rows_seen_in_training) == (
        "test_dataset",
        60,
        0,
    )
    assert model.report.correct == (predict(model, matrix).codes == labels).sum()


def test_each_fold_fits_its_own_preprocessing():
    class Recorder(LocalExecutor):
        def map(self, function, shared, tasks, progress, side_by_side=False):
            benches.append(shared)
            return super().map(function, shared, tasks, progress)

    (matrix, labels), benches = blobs(), []
    train(inputs_of(table_of(matrix, labels), strategy="softmax"), Recorder(lambda: 1), lambda share: None)
    assert len(benches[-1].splits) == 5
    for number, split in enumerate(benches[-1].splits):
        np.testing.assert_allclose(
            benches[-1].get(number).view.preprocessor.offsets, matrix[split.fitted].mean(axis=0)
        )


def test_threads_are_asked_for_before_each_fit_and_progress_ends_at_one():
    asked, shares = [], []
    train(inputs_of(table_of(*blobs())), LocalExecutor(lambda: asked.append(1) or 1), shares.append)
    assert len(asked) >= 6
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize("method", ["cross_validation", "holdout"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_class_of_one_row_trains_with_a_warning(strategy, method):
    labels = ["a"] * 5 + ["b"] * 4 + ["c"]
    matrix = np.repeat(np.eye(3) * 9, [5, 4, 1], axis=0) + np.random.default_rng(0).normal(size=(10, 3))
    model = fit(table_of(matrix, labels), strategy=strategy, validation=method)
    assert any("Rare" in warning and "'c'" in warning for warning in model.report.warnings)
    prediction = predict(model, matrix)
    assert prediction.probabilities.shape == (10, 3)
    assert prediction.labels() == labels


@pytest.mark.parametrize("method", ["cross_validation", "holdout"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_two_rows_train_uncalibrated(strategy, method):
    matrix = [[0.5], [2.7]]
    model = fit(table_of(matrix, ["a", "b"]), strategy=strategy, validation=method)
    assert predict(model, matrix).labels() == ["a", "b"]
    assert (model.report.correct, model.report.calibrated) == (0, False)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_class_of_weight_zero_does_not_blur_the_others(strategy):
    matrix, labels = blobs(separation=3)
    model = fit(table_of(matrix, labels), strategy=strategy, class_weight={"1": 0})
    prediction = predict(model, matrix[labels != 1])
    assert set(prediction.labels()) == {0, 2}
    assert prediction.probabilities.max(axis=1).mean() > 0.9


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_units_and_offsets_of_columns_do_not_matter(strategy):
    matrix, labels = blobs()
    options = {"strategy": strategy, "preprocess": {"scale": "standard"}}
    expected = predict(fit(table_of(matrix, labels), **options), matrix).labels()
    distorted = np.column_stack([matrix * [1e4, 1, 1e-12, 1] + [0, 1e9, 0, 0], np.full(len(labels), 14.62)])
    model = fit(table_of(distorted, labels), strategy=strategy)
    assert model.report.fit.converged
    assert predict(model, distorted).labels() == expected


@pytest.mark.parametrize(
    "strategy", [{"type": "softmax", "max_iter": 1}, {"type": "one_vs_one", "learner": {"max_iter": 1}}]
)
def test_stopping_early_is_reported(strategy):
    report = fit(table_of(*blobs(separation=2)), strategy=strategy).report
    assert not report.fit.converged
    assert any("max_iter" in warning for warning in report.warnings)


def test_rows_without_a_label_are_left_out():
    matrix, labels = blobs()
    model = fit(table_of(matrix, [None, None, *labels[2:].tolist()]))
    assert model.report.rows == 148
    assert model.parameters() == fit(table_of(matrix[2:], labels[2:])).parameters()


@pytest.mark.parametrize("copies", [1, 5])
@pytest.mark.parametrize("method", ["auto", {"type": "holdout", "fraction": 0.5}])
def test_random_labels_score_at_chance(method, copies):
    rng = np.random.default_rng(0)
    matrix, labels = rng.normal(size=(120, 100)), rng.integers(3, size=120)
    report = fit(table_of(matrix.repeat(copies, axis=0), labels.repeat(copies)), validation=method).report
    assert report.accuracy < 0.48
    assert report.log_loss < np.log(3) + 0.1


def test_natural_repeats_are_not_kept_together():
    labels = np.arange(90) % 3
    table = table_of(np.empty((90, 0)), labels, colour=np.array(["red", "green", "blue"])[labels])
    assert fit(table).report.accuracy == 1


def test_rows_of_a_group_stay_together():
    rng = np.random.default_rng(0)
    person = np.arange(400) // 10
    matrix = rng.normal(size=(40, 40))[person] + rng.normal(size=(400, 40)) / 10
    table = table_of(matrix, rng.integers(4, size=40)[person], person=person)
    assert fit(table, preprocess={"ignore": ["person"]}).report.accuracy > 0.95
    model = fit(table, validation={"group": "person"})
    assert model.report.accuracy < 0.5
    assert "person" not in model.parameters().features


def test_fewer_groups_than_folds_give_fewer_folds():
    matrix, labels = blobs()
    report = fit(table_of(matrix, labels, site=np.arange(150) // 75), validation={"group": "site"}).report
    assert report.rows == 150
    assert any("only 2" in warning for warning in report.warnings)
