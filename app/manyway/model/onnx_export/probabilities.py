"""The calibration curve in ONNX."""

import numpy as np

from manyway.model.calibrator import Calibrator, Curve
from manyway.onnx_graph import Tensor


def probabilities(scores: Tensor, calibrator: Calibrator | None) -> Tensor:
    if calibrator is None:
        return scores.apply("Softmax", axis=1)
    curve, (top, second) = calibrator.curve, scores.top_two()
    trailing = (scores - second) * float(curve.trailing_slope) - _log_odds(top - second, curve)
    return scores.apply("Less", top).where(trailing, 0).apply("Softmax", axis=1)


def _log_odds(leads: Tensor, curve: Curve) -> Tensor:
    """ONNX has no interpolation, so the broken line is a sum of ramps."""
    widths = np.maximum(np.diff(curve.leads), np.finfo(np.float64).tiny)
    climbed = ((leads - curve.leads[:-1]) / widths).clip(0, 1)
    return (climbed * np.diff(curve.log_odds)).sum() + float(curve.log_odds[0])
