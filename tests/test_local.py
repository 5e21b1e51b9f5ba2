import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import manyway
from manyway.errors import InvalidInput
from manyway.local import LocalModel
from manyway.spec import PredictOptions
from tests.training.jobs import blobs, fit, rows_of, table_of

ROOT = Path(__file__).parents[1]
MATRIX, LABELS = blobs()
COLUMNS = {
    "kind": ["a", "b", None, 7, "a"] * 30,
    "day": [f"2024-03-{day:02}" for day in range(1, 31)] * 5,
    "gappy": [None, 1.5, 2.5, 4, 7] * 30,
}


def reloaded(model, folder):
    LocalModel(model).save(folder / "model")
    return manyway.load(str(folder / "model"))


def test_every_form_of_rows_gets_the_answers_of_predict(tmp_path):
    model, rows = fit(table_of(MATRIX, LABELS, **COLUMNS)), rows_of(MATRIX, **COLUMNS)
    expected = model.answer(model.schema.read_rows(rows), PredictOptions())
    loaded, frame = reloaded(model, tmp_path), pd.DataFrame(rows)
    lists = [list(row.values()) for row in rows]
    typed = frame.assign(day=pd.to_datetime(frame.day), gappy=frame.gappy.astype("Float64")).iloc[:, ::-1]
    assert (loaded.classes, loaded.report) == ([0, 1, 2], model.report)
    for form in (rows, lists, frame, typed, np.array(lists, object), pd.DataFrame(lists)):
        assert loaded.predict(form).tolist() == expected.labels
        np.testing.assert_allclose(loaded.predict_proba(form), expected.probabilities)


def test_matrices_are_read_in_training_order(tmp_path):
    loaded = reloaded(fit(table_of(MATRIX, LABELS)), tmp_path)
    for form in (MATRIX, list(MATRIX), sparse.coo_matrix(MATRIX)):
        np.testing.assert_allclose(loaded.predict_proba(form), loaded.predict_proba(rows_of(MATRIX)))


def test_a_privacy_model_transforms(tmp_path):
    model = fit(table_of(MATRIX, LABELS, who=[0, 1] * 75), privacy={"private": "who", "filter": "linear"})
    expected = model.transform(model.schema.read_rows(MATRIX)).rows
    np.testing.assert_array_equal(reloaded(model, tmp_path).transform(MATRIX), expected)


@pytest.mark.parametrize(
    ("method", "rows", "code"),
    [
        ("transform", MATRIX, "no_filter"),
        ("predict", MATRIX[0], "invalid_rows"),
        ("predict", MATRIX[:, :2], "wrong_row_length"),
        ("predict", pd.DataFrame({"x0": [1]}), "missing_column"),
        ("predict", pd.DataFrame({"x0": []}), "no_rows"),
    ],
)
def test_refusals_carry_the_server_codes(method, rows, code):
    with pytest.raises(InvalidInput) as refusal:
        getattr(LocalModel(fit(table_of(MATRIX, LABELS))), method)(rows)
    assert refusal.value.code == code


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "python.md").read_text(encoding="utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["search"].best_score_ > 0.95
