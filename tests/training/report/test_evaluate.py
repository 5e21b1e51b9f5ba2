import numpy as np
import pytest

from manyway.errors import InvalidInput
from manyway.tables.rows import table_from_rows
from manyway.training.report.evaluate import evaluate
from tests.training.jobs import blobs, fit, rows_of, table_of

MATRIX, CODES = blobs(separation=10)
LABELS = np.array(["a", "b", "c"])[CODES]


@pytest.fixture(scope="module")
def model():
    return fit(table_of(MATRIX, LABELS))


def test_unseen_labels_are_wrong_and_empty_ones_left_out(model):
    report = evaluate(model, table_of(MATRIX[:10], ["z", "z", None, *LABELS[3:10].tolist()]), {})
    assert (report.rows, report.correct, report.unseen_labels) == (9, 7, {"z": 2})
    assert report.fit == model.report.fit


def test_training_rows_are_counted(model):
    fresh, _ = blobs(separation=10, seed=1)
    report = evaluate(model, table_of(np.vstack([MATRIX[:30], fresh[30:]]), LABELS), {})
    assert report.rows_seen_in_training == 30
    assert any("30 of the 150" in warning for warning in report.warnings)


def test_a_label_map_joins_other_spellings(model):
    table = table_of(MATRIX, np.char.add(LABELS, "."))
    with pytest.raises(InvalidInput, match="label_map"):
        evaluate(model, table, {})
    assert evaluate(model, table, {"a.": "a", "b.": "b", "c.": "c"}).accuracy == 1


def test_a_table_without_the_target_is_refused(model):
    with pytest.raises(InvalidInput, match="labels"):
        evaluate(model, table_from_rows(rows_of(MATRIX)), {})
