import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.svm import LinearSVC

from tests.training.jobs import STRATEGIES, blobs, fit, predict, table_of

PLAIN = {"validation": "none", "preprocess": {"scale": "none"}}


def tight_logistic(**options):
    return LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=1000, **options)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_softmax_is_scikit_learns_logistic_regression(n_classes, fit_intercept):
    matrix, labels = blobs(n_classes=n_classes)
    strategy = {"type": "softmax", "C": 0.3, "fit_intercept": fit_intercept, "tol": 1e-9}
    model = fit(table_of(matrix, labels), strategy=strategy, **PLAIN)
    peer = tight_logistic(C=0.3, fit_intercept=fit_intercept).fit(matrix, labels)
    expected = peer.predict_proba(matrix)
    objective = (peer.coef_**2).sum() / 2 + 0.3 * log_loss(labels, expected, normalize=False)
    assert model.report.fit.objective == pytest.approx(objective, rel=1e-5)
    np.testing.assert_allclose(predict(model, matrix).probabilities, expected, atol=1e-3)
    assert (model.report.calibrated, model.report.source) == (False, "training")


@pytest.mark.parametrize("n_classes", [2, 4])
def test_l2_is_the_penalty_of_the_mean_loss(n_classes):
    matrix, labels = blobs(n_classes=n_classes)
    model = fit(table_of(matrix, labels), strategy={"type": "softmax", "l2": 0.05}, **PLAIN)
    halves = 2 if n_classes == 2 else 1
    peer = tight_logistic(C=halves / (2 * 0.05 * len(labels))).fit(matrix, labels)
    objective = log_loss(labels, peer.predict_proba(matrix)) + 0.05 * (peer.coef_**2).sum() / halves
    assert model.report.fit.objective == pytest.approx(objective, rel=1e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("learner", ["linear_svm", "logistic"])
@pytest.mark.parametrize("strategy", ["one_vs_rest", "one_vs_one"])
def test_binary_machines_reach_liblinears_objective(strategy, learner, n_classes):
    matrix, labels = blobs(n_classes=n_classes)
    model = fit(
        table_of(matrix, labels), strategy={"type": strategy, "learner": {"type": learner, "C": 2}}, **PLAIN
    )
    is_svm = learner == "linear_svm"
    binary = LinearSVC(C=2, tol=1e-10) if is_svm else LogisticRegression(C=2, tol=1e-10, solver="liblinear")
    objective = 0
    for code in np.array(model.parameters().codebook):
        signs, rows = code[labels][code[labels] != 0], matrix[code[labels] != 0]
        margins = signs * binary.fit(rows, signs).decision_function(rows)
        losses = np.maximum(0, 1 - margins) ** 2 if is_svm else np.logaddexp(0, -margins)
        objective += ((binary.coef_**2).sum() + binary.intercept_[0] ** 2) / 2 + 2 * losses.sum()
    assert model.report.fit.objective == pytest.approx(objective, rel=1e-4)


@pytest.mark.parametrize(
    ("strategy", "reduction"),
    [
        ({"type": "one_vs_rest"}, OneVsRestClassifier),
        ({"type": "one_vs_one", "decoder": "vote"}, OneVsOneClassifier),
    ],
)
def test_labels_are_those_of_scikit_learns_reductions(strategy, reduction):
    matrix, labels = blobs(n_classes=5)
    model = fit(table_of(matrix, labels), strategy=strategy | {"learner": {"tol": 1e-9}}, **PLAIN)
    expected = reduction(LinearSVC(tol=1e-10)).fit(matrix, labels).predict(matrix)
    assert predict(model, matrix).labels() == expected.tolist()


@pytest.mark.parametrize("class_weight", ["balanced", {"0": 4, "2": 0.5}])
def test_class_and_row_weights_multiply(class_weight):
    matrix, labels = blobs()
    weights = np.random.default_rng(1).uniform(0.5, 2, len(labels)) * (1 + labels)
    table = table_of(matrix, labels, w=weights)
    model = fit(
        table, strategy={"type": "softmax", "tol": 1e-9}, weight="w", class_weight=class_weight, **PLAIN
    )
    peer = tight_logistic(class_weight="balanced" if class_weight == "balanced" else {0: 4, 1: 1, 2: 0.5})
    expected = peer.fit(matrix, labels, sample_weight=weights).predict_proba(matrix)
    np.testing.assert_allclose(predict(model, matrix).probabilities, expected, atol=1e-3)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_row_weight_is_as_many_copies(strategy, class_weight):
    matrix, labels = blobs()
    copies = np.random.default_rng(0).choice([0, 1, 3], len(labels))
    options = {"strategy": strategy, "validation": "none", "class_weight": class_weight}
    weighted = fit(table_of(matrix, labels, w=copies), weight="w", **options)
    copied = fit(table_of(matrix.repeat(copies, axis=0), labels.repeat(copies)), **options)
    assert weighted.report.fit.objective == pytest.approx(copied.report.fit.objective, rel=1e-4)
    np.testing.assert_allclose(weighted.parameters().scales, copied.parameters().scales)
    np.testing.assert_allclose(predict(weighted, matrix).scores, predict(copied, matrix).scores, atol=0.02)
