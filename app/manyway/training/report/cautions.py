"""Warnings about figures that a reader could take for better than they are."""

import numpy as np

from manyway.model.prediction import Prediction
from manyway.model.report import Metrics
from manyway.training.report.metrics import class_bins

# A gap between probability and frequency is named if it is this wide, and this many standard deviations.
# Four keep false alarms rare over the 15 bins of many classes.
WIDE_GAP, SURE_GAP = 0.1, 4.0
# With a smaller variance of the count, the normal approximation overstates how sure a gap is.
LEAST_VARIANCE = 2.0


def baseline_warnings(metrics: Metrics) -> list[str]:
    if metrics.accuracy_interval[0] > metrics.baseline_accuracy:
        return []
    verdict = "does not beat" if metrics.accuracy <= metrics.baseline_accuracy else "does not clearly beat"
    return [
        f"The model {verdict} the baseline: its accuracy is {metrics.accuracy:.1%}, and always answering the "
        f"commonest label gives {metrics.baseline_accuracy:.1%}. If rare classes are what matters, see "
        "`balanced_accuracy`; otherwise check the column types, or add rows or columns."
    ]


def calibration_warnings(prediction: Prediction, labels: np.ndarray) -> list[str]:
    """The top label can be well calibrated on the whole while one class is far off."""
    rows, expected, observed = class_bins(prediction, labels)
    claimed, found = expected / np.maximum(rows, 1), observed / np.maximum(rows, 1)
    deviations = np.sqrt(np.maximum(rows * claimed * (1 - claimed), LEAST_VARIANCE))
    is_off = (claimed - found > WIDE_GAP) & (expected - observed > SURE_GAP * deviations)
    if not is_off.any():
        return []
    worst = np.unravel_index(np.where(is_off, claimed - found, 0).argmax(), is_off.shape)
    label = prediction.classes[worst[0]]
    return [
        f"The probabilities of {label!r} are too high: of the rows given about {claimed[worst]:.2f}, "
        f"{found[worst]:.0%} have that label. Class and row weights shift probabilities in this way, as do "
        "rows unlike the training rows; `per_class` has each class's `calibration_error`."
    ]
