"""A model as an ONNX graph, from the user's columns to labels and probabilities."""

import numpy as np

from manyway.model.model import Model
from manyway.model.onnx_export.columns import features
from manyway.model.onnx_export.decoders import scores
from manyway.model.onnx_export.machines import filtered, margins
from manyway.model.onnx_export.probabilities import probabilities
from manyway.onnx_graph import Graph


def to_onnx(model: Model) -> bytes:
    """Raises `not_exportable` for what the graph cannot express."""
    classifier = model.classifier
    graph = Graph([column.name for column in model.schema.inputs if not column.left_out])
    rows = features(graph, model.schema, classifier.preprocessor)
    if classifier.filter:
        rows = filtered(rows, classifier.filter)
    class_scores = scores(margins(rows, classifier.machines), classifier.decoder)
    classes = np.array(model.classes, object if isinstance(model.classes[0], str) else np.int64)
    class_probabilities = probabilities(class_scores, model.calibrator)
    graph.output("label", graph.constant(classes).take(class_probabilities.argmax()), classes.dtype)
    graph.output("probabilities", class_probabilities, np.float64, len(classes))
    return graph.serialize(classes=model.classes)
