"""Examples for the OpenAPI document: a model that tells two penguin species by bill depth."""

from typing import Any

from manyway.api.docs.examples import DATASET, JOB

_CLASSES = ["Adelie", "Gentoo"]

_MODEL = {
    "id": JOB["model_id"],
    "name": "penguins",
    "version": 1,
    "aliases": ["production"],
    "strategy": "softmax",
    "accuracy": 0.946,
    "created_at": JOB["finished_at"],
    "classes": _CLASSES,
    "spec": {
        "dataset": DATASET["id"],
        "name": "penguins",
        "target": "species",
        "strategy": {"type": "softmax", "C": 1.0},
        "preprocess": {"scale": "standard"},
        "validation": {"type": "cross_validation", "folds": 5},
    },
    "columns": [{"name": "bill_depth_mm", "type": "number", "used": True, "treatment": "Read as a number."}],
}

_REPORT = {
    "source": "cross_validation",
    "rows": 276,
    "correct": 261,
    "accuracy": 0.946,
    "accuracy_interval": [0.904, 0.97],
    "baseline_accuracy": 0.551,
    "balanced_accuracy": 0.944,
    "macro_f1": 0.945,
    "log_loss": 0.161,
    "calibration_error": 0.02,
    "calibrated": True,
    "classes": _CLASSES,
    "confusion_matrix": [[146, 6], [9, 115]],
    "per_class": [
        {
            "label": "Adelie",
            "rows": 152,
            "precision": 0.942,
            "recall": 0.961,
            "f1": 0.951,
            "calibration_error": 0.02,
        },
        {
            "label": "Gentoo",
            "rows": 124,
            "precision": 0.95,
            "recall": 0.927,
            "f1": 0.939,
            "calibration_error": 0.02,
        },
    ],
    "most_confused": [{"label": "Gentoo", "predicted": "Adelie", "rows": 9, "share": 0.073}],
    "reliability": [{"rows": 191, "confidence": 0.99, "accuracy": 0.995}],
    "abstention": [{"threshold": 0.9, "answered": 0.75, "accuracy": 0.986}],
    "sets": [{"coverage": 0.99, "covered": 0.989, "mean_size": 1.26}],
    "important_columns": [{"column": "bill_depth_mm", "importance": 1.0}],
    "unseen_labels": {},
    "fit": {"seconds": 0.011, "objective": 53.7, "converged": True, "machines": 2},
    "predict_seconds": 0.012,
    "warnings": [],
}

_PARAMETERS = {
    "classes": _CLASSES,
    "features": ["bill_depth_mm", "bill_depth_mm is missing"],
    "codebook": [[1, 0], [0, 1]],
    "weights": [[2.097, -0.112], [-2.097, 0.112]],
    "support_vectors": None,
    "intercepts": [0.34, -0.34],
    "offsets": [16.84, 0.0],
    "scales": [2.01, 1.0],
    "compressed": [],
}

REPLIES_BY_PATH: dict[str, dict[str, Any]] = {
    "/models/{id}": _MODEL,
    "/models/{id}/metrics": _REPORT,
    "/models/{id}/parameters": _PARAMETERS,
}
