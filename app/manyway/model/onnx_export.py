"""A model as an ONNX graph, from the user's columns to labels and probabilities."""

import numpy as np

from manyway.errors import not_exportable
from manyway.model.calibrator import Calibrator, Curve
from manyway.model.model import Model
from manyway.onnx_graph import Graph, Tensor


def to_onnx(model: Model) -> bytes:
    """Raises `not_exportable` for what the graph cannot express."""
    columns = [column.name for column in model.schema.inputs if not column.left_out]
    if "" in columns:
        raise not_exportable("Column '' has no name, which an ONNX input needs", "name it and train again")
    graph = Graph(columns)
    probabilities = _probabilities(model.scorer.to_onnx(graph, model.schema), model.calibrator)
    classes = np.array(model.classes, object if isinstance(model.classes[0], str) else np.int64)
    graph.output("label", graph.constant(classes).take(probabilities.argmax()), classes.dtype)
    graph.output("probabilities", probabilities, np.float64, len(classes))
    return graph.serialize(classes=model.classes)


def _probabilities(scores: Tensor, calibrator: Calibrator | None) -> Tensor:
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
