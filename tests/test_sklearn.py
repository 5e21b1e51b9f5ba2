import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import manyway
from manyway.sklearn import ManywayClassifier
from tests.training.jobs import blobs

MATRIX, LABELS = blobs(separation=3)


@pytest.mark.parametrize("strategy", ["auto", "one_vs_rest"])
def test_every_check_passes(strategy):
    results = check_estimator(ManywayClassifier(strategy), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


def test_it_is_searched_in_a_pipeline():
    pipeline = make_pipeline(PCA(3), ManywayClassifier())
    search = GridSearchCV(pipeline, {"manywayclassifier__strategy": ["auto", "softmax"]}, cv=2)
    assert search.fit(MATRIX, LABELS).cv_results_["mean_test_score"].min() > 0.9


@pytest.mark.parametrize(
    "names",
    [np.int8([5, -1, 3]), np.float32([2, 10, 1]), np.array(["b", "10", "9"]), 10 ** np.arange(18, 0, -8)],
)
def test_labels_keep_their_type_and_order(names):
    fitted = ManywayClassifier("softmax").fit(MATRIX, names[LABELS])
    predicted = fitted.predict(MATRIX)
    assert predicted.dtype == names.dtype and (predicted == names[LABELS]).mean() > 0.9
    np.testing.assert_array_equal(fitted.classes_[fitted.predict_proba(MATRIX).argmax(axis=1)], predicted)


def test_a_frame_may_have_categories_and_a_column_called_y():
    frame = pd.DataFrame({"y": np.array(["a", "b", "c"])[LABELS], "weight": MATRIX[::-1, 0]})
    fitted = ManywayClassifier("softmax").fit(frame, LABELS)
    assert fitted.score(frame, LABELS) == 1


def test_weights_tilt_the_answers():
    noise = np.random.default_rng(0).normal(size=(150, 2))
    frame = pd.DataFrame({"x": noise[:, 0], "w": 1 + 50 * (LABELS == 2)})
    by_row = ManywayClassifier("softmax", weight="w").fit(frame, LABELS)
    by_class = ManywayClassifier("softmax", class_weight={np.int64(1): 50}).fit(noise, LABELS)
    assert set(by_row.predict(frame)) == {2} and set(by_class.predict(noise)) == {1}


@pytest.mark.parametrize("container", [np.array, sparse.csc_matrix, pd.DataFrame])
def test_the_saved_model_answers_alike(container, tmp_path):
    fitted = ManywayClassifier("softmax").fit(rows := container(MATRIX), LABELS)
    fitted.save(tmp_path / "model")
    loaded = manyway.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(rows), fitted.predict_proba(rows))


@pytest.mark.parametrize(
    ("parameters", "labels", "message"),
    [
        ({"strategy": "forest"}, LABELS, "forest"),
        ({"validation": {"type": "test_dataset", "dataset": "d"}}, LABELS, "on a server"),
        ({"class_weight": {7: 2}}, LABELS, "choose among the classes"),
        ({}, np.array(["a", "a ", "b"])[LABELS], "differ only in spaces"),
    ],
)
def test_refusals_are_value_errors(parameters, labels, message):
    with pytest.raises(ValueError, match=message):
        ManywayClassifier(**parameters).fit(MATRIX, labels)
