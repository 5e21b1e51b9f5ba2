"""The columns that are not features: labels, row weights and groups."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import orjson
import pyarrow as pa

from manyway.errors import InvalidInput
from manyway.spec import Label
from manyway.tables.notation import MISSING, cell_text, number_readings
from manyway.tables.schema.cells import column_numbers, distinct_cells, look_alike, loose_key
from manyway.tables.table import Table, listed

EMPTY = -1  # the code of a row without a label
UNKNOWN_CLASS = -2  # the code of a label that is none of the model's classes
# The limits below are rules of thumb.
LARGEST_WEIGHT = 1e12  # above any real count, and far from overflow in a weighted sum
MOST_PRIVATE_CLASSES = 1000  # more suggests an id or a measurement
FEW_CLASSES = 10  # this many are accepted however few the rows
MOST_CLASSES_PER_ROW = 0.6  # above this, most classes have one row, as in a column of ids
MOST_FRACTIONAL_CLASSES = 50  # half-star ratings have fewer; a regression target has more
FEW_ROWS_PER_CLASS, RARE_CLASS_SHARE = 5, 0.25  # a measure leaves this share of its values with fewer rows
LONG_RUN = 20  # more whole numbers in a row than this are a measure, unless they count from 0 or 1

_INFINITE = re.compile(r"(?i)\s*[+−-]?(inf|infinity|∞|1\.#inf|#div/0!)\s*")
# Longer integers stay text, since JSON clients would round them.
_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,14})([.,]0{1,2})?")


@dataclass(frozen=True)
class Labels:
    classes: list[int] | list[str]
    codes: np.ndarray  # (n_rows,), int32: a position in `classes`, or EMPTY
    warnings: list[str]


@dataclass(frozen=True)
class MatchedLabels:
    codes: np.ndarray  # (n_rows,), int32: a position in the model's classes, EMPTY or UNKNOWN_CLASS
    unseen: dict[str, int]
    warnings: list[str]


def read_labels(table: Table, column: str) -> Labels:
    """The classes of a training table."""
    texts, positions = _label_texts(table, column)
    present = set(texts) - {""}
    _check_not_an_id(column, len(present), table.n_rows)
    gaps = {text for text in present if text.lower() in MISSING}
    if len(present - gaps) > 1 and all(map(number_readings, present - gaps)):
        present -= gaps  # among numbers, NA is no class
    is_text = table.typed and pa.types.is_string(table.cells(column).type)
    integers = {} if is_text else _as_integers(present)
    label_of: Mapping[str, Label] = integers or {text: text for text in present}
    classes: list = sorted(set(label_of.values()))
    code_of = {label: code for code, label in enumerate(classes)}
    codes = np.array([code_of.get(label_of.get(text), EMPTY) for text in texts], np.int32)[positions]
    _check_classes(column, classes)
    warnings = _class_warnings(column, classes) + _measure_warning(column, classes, codes)
    return Labels(classes, codes, warnings + _empty_warning(column, codes))


@dataclass(frozen=True)
class PrivateLabels:
    name: str
    codes: np.ndarray  # (n_rows,)
    n_classes: int


def read_private_labels(table: Table, column: str, rows: np.ndarray) -> PrivateLabels:
    """An empty cell is a value like any other, since missingness can be private too."""
    values, positions = distinct_cells(table.cells(column))
    keys = [table.notation.category(value) for value in values]
    classes, codes = np.unique(np.unique(keys, return_inverse=True)[1][positions[rows]], return_inverse=True)
    if not 2 <= len(classes) <= min(MOST_PRIVATE_CLASSES, max(FEW_CLASSES, len(rows) / 2)):
        raise InvalidInput(
            "private_not_classes",
            f"`privacy.private` names {column!r}, which has {len(classes)} different values in {len(rows)} "
            f"rows. It needs 2 to {MOST_PRIVATE_CLASSES}, each in several rows; group them into ranges.",
        )
    return PrivateLabels(column, codes, len(classes))


def match_labels(
    table: Table, column: str, classes: Sequence[Label], label_map: Mapping[str, Label]
) -> MatchedLabels:
    """The labels of evaluation data, as indexes into a trained model's classes."""
    texts, positions = _label_texts(table, column)
    code_of = {
        table.notation.category(label): code
        for code, label in enumerate(classes)
        if table.notation.category(label)
    }
    code_of |= {str(label): code for code, label in enumerate(classes)}

    def find(label: Label) -> int:
        key = table.notation.category(label)
        return code_of.get(str(label), code_of.get(key, UNKNOWN_CLASS if key else EMPTY))

    if unknown := [label for label in label_map.values() if find(label) < 0]:
        raise InvalidInput(
            "invalid_label_map",
            f"`label_map` leads to {listed(unknown)}, but the classes are {listed(classes, 20)}.",
        )
    found = np.array([find(label_map.get(text, text)) for text in texts], np.int32)
    counts = np.bincount(positions, minlength=len(texts))
    unseen = {texts[index]: int(counts[index]) for index in np.flatnonzero(found == UNKNOWN_CLASS)}
    if not (found >= 0).any():
        raise _nothing_matches(column, list(unseen), classes)
    codes = found[positions]
    warnings = _empty_warning(column, codes)
    if unseen:
        warnings.append(
            f"Labels that the model never saw count as wrong: {listed(unseen)}, "
            f"in {sum(unseen.values())} of {len(codes)} rows."
        )
    return MatchedLabels(codes, unseen, warnings)


def read_weights(table: Table, column: str) -> np.ndarray:
    """(n_rows,) float64 sample weights."""
    weights = column_numbers(table, column)
    if (bad := ~((weights >= 0) & (weights <= LARGEST_WEIGHT))).any():
        raise InvalidInput(
            "invalid_weight",
            f"Row {bad.argmax() + 1} of column {column!r} must hold a weight from 0 to {LARGEST_WEIGHT:g}.",
        )
    if not weights.any():
        raise InvalidInput("invalid_weight", f"Every weight in column {column!r} is 0; raise some.")
    return weights


def read_groups(table: Table, column: str) -> np.ndarray:
    """(n_rows,) group numbers, from 0. A row with an empty cell is a group by itself."""
    values, positions = distinct_cells(table.cells(column))
    keys = [table.notation.category(value) or cell_text(value).strip() for value in values]
    number_of = {key: number for number, key in enumerate(sorted(set(keys) - {""}))}
    groups = np.array([number_of.get(key, EMPTY) for key in keys])[positions]
    alone = groups == EMPTY
    groups[alone] = len(number_of) + np.arange(alone.sum())
    return groups


def _label_texts(table: Table, column: str) -> tuple[list[str], np.ndarray]:
    values, positions = distinct_cells(table.cells(column))
    texts = list(map(cell_text, values))
    tidied = [unicodedata.normalize("NFC", text).strip() for text in texts]
    # Outer spaces and the way an accent is encoded cannot be seen, so they make no class of their own.
    spelling = dict(zip(tidied, texts, strict=True)) | {text: text for text in set(tidied) & {*texts, ""}}
    return [spelling[text] for text in tidied], positions


def _as_integers(texts: set[str]) -> dict[str, int]:
    """Each text's integer, or {} unless all are integers. "1.0" counts only if some label is like "2"."""
    matches = [match for text in texts if (match := _INTEGER.fullmatch(text))]
    if len(matches) < len(texts) or all(match[2] for match in matches):
        return {}
    return {match[0]: int(match[1]) for match in matches}


def _check_not_an_id(column: str, n_values: int, n_rows: int) -> None:
    if n_values > max(FEW_CLASSES, MOST_CLASSES_PER_ROW * n_rows):
        raise InvalidInput(
            "target_not_classes",
            f"The target {column!r} has {n_values} different values in {n_rows} rows, so it looks like "
            "a number or an id. Choose a column of classes, or group the values into ranges.",
        )


def _check_classes(column: str, classes: Sequence[Label]) -> None:
    if len(classes) < 2:
        found = f"only one class, {listed(classes)}" if classes else "no labels"
        raise InvalidInput("one_class", f"The target {column!r} has {found}; training needs at least two.")
    readings = [number_readings(label) for label in classes if isinstance(label, str)]
    if (
        len(readings) > MOST_FRACTIONAL_CLASSES
        and all(readings)
        and any(min(each.values()) % 1 for each in readings)
    ):
        raise InvalidInput(
            "target_not_classes",
            f"The target {column!r} has {len(classes)} different values with fractions, so it looks like "
            "a number to estimate. Choose a column of classes, or group the values into ranges.",
        )


def _class_warnings(column: str, classes: Sequence[Label]) -> list[str]:
    warnings = []
    if gaps := [label for label in classes if str(label).lower() in MISSING | {"none"}]:
        warnings.append(
            f"In {column!r}, each of {listed(gaps)} is taken as a class. "
            "If it means no label, upload the file with it in the `missing` option."
        )
    if infinite := [label for label in classes if _INFINITE.fullmatch(str(label))]:
        warnings.append(
            f"In {column!r}, the infinite value {listed(infinite)} is taken as a class. It may come from a "
            "division by zero; if it means no label, upload the file with it in the `missing` option."
        )
    if alike := look_alike(classes):
        warnings.append(f"In {column!r}, labels that look alike are separate classes: {listed(alike, 10)}.")
    return warnings


def _measure_warning(column: str, classes: Sequence[Label], codes: np.ndarray) -> list[str]:
    """Numbered classes have many rows each, or equally many. Counts and ages do not."""
    if len(classes) <= FEW_CLASSES:
        return []
    numbers = [int(match[1]) for label in classes if (match := _INTEGER.fullmatch(str(label)))]
    if len(numbers) < len(classes):
        return []
    low, high, counts = min(numbers), max(numbers), np.bincount(codes[codes >= 0])
    is_thin = np.mean(counts < FEW_ROWS_PER_CLASS) >= RARE_CLASS_SHARE
    is_run = len(numbers) > LONG_RUN and low not in (0, 1) and high - low < 1.25 * len(numbers)
    if counts.min() == counts.max() or not (is_thin or is_run):
        return []
    return [
        f"The target {column!r} has {len(classes)} whole numbers from {low} to {high}, so it looks like "
        "a measure or a count. Each is taken as a class, in no order; consider grouping them into ranges."
    ]


def _empty_warning(column: str, codes: np.ndarray) -> list[str]:
    count = np.count_nonzero(codes == EMPTY)
    rows = "1 row" if count == 1 else f"{count} rows"
    return [f"Left out {rows} with no label in {column!r}."] if count else []


def _nothing_matches(column: str, labels: list[str], classes: Sequence[Label]) -> InvalidInput:
    if not labels:
        return InvalidInput("no_labels", f"Column {column!r} is empty; scoring needs labelled rows.")
    class_like = {loose_key(label): label for label in classes}
    guess = {label: class_like[loose_key(label)] for label in labels if loose_key(label) in class_like}
    example = orjson.dumps(guess or {labels[0]: classes[0]}).decode()
    return InvalidInput(
        "labels_do_not_match",
        f"No label in {column!r} ({listed(labels)}) is one of the model's classes ({listed(classes)}). "
        f"Give a `label_map` such as {example}.",
    )
