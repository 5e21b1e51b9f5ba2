"""The figures of a report, from true labels and predictions. Every row counts once."""

import math

import numpy as np

from manyway.model.prediction import Prediction
from manyway.model.report import Abstention, ClassReport, Metrics

Z_95 = 1.959963984540054
CALIBRATION_BINS = 15
LEAST_PROBABILITY = 1e-15
THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def measure(prediction: Prediction, labels: np.ndarray, unseen: dict[str, int]) -> Metrics:
    """A negative entry of `labels` is a label that the model lacks; `unseen` counts those by label."""
    n_rows, n_classes = prediction.scores.shape
    predicted = prediction.codes
    is_right = predicted == labels
    correct = int(is_right.sum())
    confidence = prediction.probabilities[np.arange(n_rows), predicted]
    known = np.flatnonzero(labels >= 0)
    cells = labels[known].astype(np.int64) * n_classes + predicted[known]
    confusion = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
    per_class = _per_class(prediction.classes, confusion, np.bincount(predicted, minlength=n_classes))
    always_missed = [0.0] * len(unseen)
    return Metrics(
        rows=n_rows,
        correct=correct,
        accuracy=correct / n_rows,
        accuracy_interval=wilson_interval(correct, n_rows),
        baseline_accuracy=max([*(entry.rows for entry in per_class), *unseen.values()]) / n_rows,
        balanced_accuracy=_mean([entry.recall for entry in per_class] + always_missed),
        macro_f1=_mean([entry.f1 for entry in per_class] + always_missed),
        log_loss=_log_loss(prediction.probabilities[known, labels[known]]),
        calibration_error=_calibration_error(confidence, is_right),
        classes=list(prediction.classes),
        confusion_matrix=confusion.tolist(),
        per_class=per_class,
        abstention=[_abstention(confidence, is_right, threshold) for threshold in THRESHOLDS],
        unseen_labels=unseen,
    )


def wilson_interval(correct: int, n_rows: int) -> tuple[float, float]:
    centre = correct + Z_95**2 / 2
    radius = Z_95 * math.sqrt(correct * (n_rows - correct) / n_rows + Z_95**2 / 4)
    total = n_rows + Z_95**2
    return (
        (centre - radius) / total if correct else 0.0,
        (centre + radius) / total if correct < n_rows else 1.0,
    )


def _per_class(
    classes: list[int] | list[str], confusion: np.ndarray, answers: np.ndarray
) -> list[ClassReport]:
    counts = np.column_stack([confusion.diagonal(), confusion.sum(axis=1), answers]).tolist()
    return [
        ClassReport(
            label=classes[code],
            rows=rows,
            precision=_ratio(right, answered),
            recall=_ratio(right, rows),
            f1=_ratio(2 * right, rows + answered),
        )
        for code, (right, rows, answered) in enumerate(counts)
    ]


def _log_loss(true_probabilities: np.ndarray) -> float | None:
    losses = -np.log(np.maximum(true_probabilities, LEAST_PROBABILITY))
    return _ratio(float(losses.sum()), len(losses))


def _calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - is_right)).sum() / len(confidence))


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
