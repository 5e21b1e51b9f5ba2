"""The figures of a report, from true labels and predictions. Every row counts once."""

import math
from typing import NamedTuple

import numpy as np

from manyway.model.prediction import Prediction
from manyway.model.report import Abstention, ClassReport, Confusion, Metrics, ReliabilityBin, SetReport

Z_95 = 1.959963984540054
CALIBRATION_BINS = 15
LEAST_PROBABILITY = 1e-15
THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MOST_CONFUSIONS = 10


def measure(
    prediction: Prediction, labels: np.ndarray, unseen: dict[str, int], groups: np.ndarray | None = None
) -> Metrics:
    """A negative entry of `labels` is a label that the model lacks; `unseen` counts those by label."""
    n_rows, n_classes = prediction.scores.shape
    predicted = prediction.codes
    is_right = predicted == labels
    correct = int(is_right.sum())
    confidence = prediction.confidence
    reliability = _reliability(confidence, is_right)
    worth = 1.0 if groups is None else _worth_of_a_row(is_right, groups)
    known = np.flatnonzero(labels >= 0)
    cells = labels[known].astype(np.int64) * n_classes + predicted[known]
    confusion = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
    answers = np.bincount(predicted, minlength=n_classes)
    per_class = _per_class(prediction.classes, confusion, answers, class_bins(prediction, labels).errors)
    always_missed = [0.0] * len(unseen)
    return Metrics(
        rows=n_rows,
        correct=correct,
        accuracy=correct / n_rows,
        accuracy_interval=wilson_interval(correct * worth, n_rows * worth),
        baseline_accuracy=max([*(entry.rows for entry in per_class), *unseen.values()]) / n_rows,
        balanced_accuracy=_mean([entry.recall for entry in per_class] + always_missed),
        macro_f1=_mean([entry.f1 for entry in per_class] + always_missed),
        log_loss=_log_loss(prediction.probabilities[known, labels[known]]),
        calibration_error=sum(bin.rows * abs(bin.confidence - bin.accuracy) for bin in reliability) / n_rows,
        classes=list(prediction.classes),
        confusion_matrix=confusion.tolist(),
        per_class=per_class,
        most_confused=_most_confused(prediction.classes, confusion),
        reliability=reliability,
        abstention=[_abstention(confidence, is_right, threshold) for threshold in THRESHOLDS],
        unseen_labels=unseen,
    )


def measure_sets(members: np.ndarray, labels: np.ndarray, coverage: float) -> SetReport:
    known = np.flatnonzero(labels >= 0)
    return SetReport(
        coverage=coverage,
        covered=np.count_nonzero(members[known, labels[known]]) / len(labels),
        mean_size=np.count_nonzero(members) / len(labels),
    )


class ClassBins(NamedTuple):
    """Each is (n_classes, CALIBRATION_BINS), for the rows that give the class a probability in that bin."""

    rows: np.ndarray
    expected: np.ndarray  # their probabilities of the class, summed
    observed: np.ndarray  # how many have it as their label

    @property
    def errors(self) -> np.ndarray:
        return np.abs(self.expected - self.observed).sum(axis=1) / self.rows.sum(axis=1)


def class_bins(prediction: Prediction, labels: np.ndarray) -> ClassBins:
    probabilities, (n_rows, n_classes) = prediction.probabilities, prediction.probabilities.shape
    # With many classes nearly all cells are in the lowest bin, so it is filled by subtraction.
    rows, codes = np.nonzero(probabilities >= 1 / CALIBRATION_BINS)
    given = probabilities[rows, codes]
    cells = codes * CALIBRATION_BINS + _bin_of(given)
    totals = n_rows, probabilities.sum(axis=0), np.bincount(labels[labels >= 0], minlength=n_classes)
    sums = []
    for values, total in zip((None, given, labels[rows] == codes), totals, strict=True):
        by_bin = np.bincount(cells, values, n_classes * CALIBRATION_BINS).reshape(n_classes, -1).astype(float)
        by_bin[:, 0] += total - by_bin.sum(axis=1)
        sums.append(by_bin)
    return ClassBins(*sums)


def _bin_of(probabilities: np.ndarray) -> np.ndarray:
    return np.minimum((probabilities * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)


def wilson_interval(correct: float, n_rows: float) -> tuple[float, float]:
    centre = correct + Z_95**2 / 2
    radius = Z_95 * math.sqrt(correct * (n_rows - correct) / n_rows + Z_95**2 / 4)
    total = n_rows + Z_95**2
    return (
        (centre - radius) / total if correct else 0.0,
        (centre + radius) / total if correct < n_rows else 1.0,
    )


def _worth_of_a_row(is_right: np.ndarray, groups: np.ndarray) -> float:
    """In independent rows: less than 1 as far as the rows of a group are right or wrong together."""
    accuracy = is_right.mean()
    if accuracy in (0, 1):  # nothing shows how far that is, so assume the worst
        return len(groups) / float(np.square(np.bincount(groups)).sum())
    surprises = is_right - accuracy
    by_row, by_group = np.square(surprises).sum(), np.square(np.bincount(groups, surprises)).sum()
    return float(by_row / max(by_row, by_group))


def _most_confused(classes: list[int] | list[str], confusion: np.ndarray) -> list[Confusion]:
    labels, answers = np.nonzero(confusion - np.diag(confusion.diagonal()))
    commonest = np.argsort(-confusion[labels, answers], kind="stable")[:MOST_CONFUSIONS]
    return [
        Confusion(
            label=classes[label],
            predicted=classes[answer],
            rows=int(confusion[label, answer]),
            share=confusion[label, answer] / confusion[label].sum(),
        )
        for label, answer in zip(labels[commonest], answers[commonest], strict=True)
    ]


def _per_class(
    classes: list[int] | list[str], confusion: np.ndarray, answers: np.ndarray, calibration_errors: np.ndarray
) -> list[ClassReport]:
    counts = np.column_stack([confusion.diagonal(), confusion.sum(axis=1), answers]).tolist()
    return [
        ClassReport(
            label=classes[code],
            rows=rows,
            precision=_ratio(right, answered),
            recall=_ratio(right, rows),
            f1=_ratio(2 * right, rows + answered),
            calibration_error=calibration_errors[code],
        )
        for code, (right, rows, answered) in enumerate(counts)
    ]


def _log_loss(true_probabilities: np.ndarray) -> float | None:
    losses = -np.log(np.maximum(true_probabilities, LEAST_PROBABILITY))
    return _ratio(float(losses.sum()), len(losses))


def _reliability(confidence: np.ndarray, is_right: np.ndarray) -> list[ReliabilityBin]:
    bins = _bin_of(confidence)
    sums = (np.bincount(bins, values).tolist() for values in (None, confidence, is_right))
    return [
        ReliabilityBin(rows=rows, confidence=sure / rows, accuracy=right / rows)
        for rows, sure, right in zip(*sums, strict=True)
        if rows
    ]


def _abstention(confidence: np.ndarray, is_right: np.ndarray, threshold: float) -> Abstention:
    answers = is_right[confidence >= threshold]
    return Abstention(
        threshold=threshold,
        answered=len(answers) / len(confidence),
        accuracy=_ratio(int(answers.sum()), len(answers)),
    )


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _mean(figures: list[float | None]) -> float:
    defined = [figure for figure in figures if figure is not None]
    return sum(defined) / len(defined)
