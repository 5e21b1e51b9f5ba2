"""Examples for the OpenAPI document, on the Palmer penguins (Gorman, Williams and Fraser; CC0)."""

from typing import Any

_DATASET_ID = "ds_5f0c2b7e91a4d3386c1e"
_MODEL_ID = "mdl_b41d7a09e6c35f28d970"
_ROW = {
    "island": "Torgersen",
    "bill_length_mm": 39.1,
    "bill_depth_mm": 18.7,
    "flipper_length_mm": 181,
    "body_mass_g": 3750,
    "sex": "male",
    "year": 2007,
}

CSV = "species,island,bill_length_mm\nAdelie,Torgersen,39.1\nGentoo,Biscoe,46.1\nChinstrap,Dream,46.5\n"

DATASET: dict[str, Any] = {
    "id": _DATASET_ID,
    "rows": 3,
    "created_at": "2026-03-01T09:30:00Z",
    "columns": [
        {"name": "species", "type": "category", "missing": 0, "distinct": 3},
        {"name": "island", "type": "category", "missing": 0, "distinct": 3},
        {"name": "bill_length_mm", "type": "number", "missing": 0, "distinct": 3},
    ],
    "preview": [{"species": "Adelie", "island": "Torgersen", "bill_length_mm": "39.1"}],
    "warnings": [],
}

TRAIN_REQUESTS: dict[str, Any] = {
    "defaults": {"dataset": _DATASET_ID, "target": "species", "name": "penguins"},
    "one_vs_one": {
        "dataset": _DATASET_ID,
        "target": "species",
        "strategy": {"type": "one_vs_one", "learner": {"type": "logistic", "C": 10}},
        "preprocess": {"ignore": ["year"]},
        "validation": {"type": "holdout", "fraction": 0.25},
    },
    "boosted_trees": {
        "dataset": _DATASET_ID,
        "target": "species",
        "strategy": {"type": "boosted_trees", "learning_rate": 0.05, "leaves": 16},
    },
    "blend": {
        "dataset": _DATASET_ID,
        "target": "species",
        "strategy": {
            "type": "blend",
            "members": ["boosted_trees", "softmax", {"type": "one_vs_one", "learner": "kernel_svm"}],
        },
    },
    "privacy": {"dataset": _DATASET_ID, "target": "species", "privacy": {"private": "sex"}},
    "inline": {
        "dataset": {
            "rows": [[39.1, 18.7], [39.5, 17.4], [46.1, 13.2], [50.0, 16.3]],
            "labels": ["Adelie", "Adelie", "Gentoo", "Gentoo"],
        },
        "strategy": "softmax",
        "validation": "none",
    },
}

JOB: dict[str, Any] = {
    "job_id": "job_0e8a61c47b2f95d3a7c4",
    "model_id": _MODEL_ID,
    "status": "succeeded",
    "progress": 1.0,
    "error": None,
    "name": "penguins",
    "attempts": 1,
    "created_at": "2026-03-01T09:30:05.010Z",
    "started_at": "2026-03-01T09:30:05.012Z",
    "finished_at": "2026-03-01T09:30:05.050Z",
}

PREDICT_REQUESTS: dict[str, Any] = {
    "rows": {"model": "penguins", "rows": [_ROW]},
    "options": {"model": "penguins", "rows": [_ROW], "coverage": 0.9, "explain": 3, "keep": ["year"]},
    "dataset": {"model": "penguins@1", "dataset": _DATASET_ID, "probabilities": False},
}

TRANSFORM_REQUESTS: dict[str, Any] = {"rows": {"rows": [_ROW]}, "dataset": {"dataset": _DATASET_ID}}

INFER_REQUESTS: dict[str, Any] = {
    "one_tensor": {
        "inputs": [
            {"name": "X", "datatype": "BYTES", "shape": [1, len(_ROW)], "data": list(map(str, _ROW.values()))}
        ]
    }
}

PREDICTION: dict[str, Any] = {
    "model_id": _MODEL_ID,
    "classes": ["Adelie", "Chinstrap", "Gentoo"],
    "labels": ["Adelie"],
    "probabilities": [[0.998, 0.001, 0.001]],
    "warnings": [],
}

PREDICTION_CSV = (
    '"year","label","confidence","p:Adelie","p:Chinstrap","p:Gentoo"\n'
    '"2007","Adelie",0.998,0.998,0.001,0.001\n'
)

EVALUATIONS: dict[str, Any] = {
    "same_labels": {"dataset": _DATASET_ID},
    "other_spelling": {"dataset": _DATASET_ID, "label_map": {"Adélie": "Adelie"}},
}

PROBLEM: dict[str, Any] = {
    "type": "about:blank",
    "title": "Not Found",
    "status": 404,
    "code": "model_not_found",
    "detail": "There is no model 'pengiuns'. GET /models lists their ids, names and aliases.",
}
