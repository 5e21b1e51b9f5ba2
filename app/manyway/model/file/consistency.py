"""Whether the parts of a model fit together. Compiled code and SciPy trust shapes and indices unseen."""

import dataclasses
import math
from collections.abc import Iterable
from inspect import isabstract
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np
from scipy import sparse

from manyway.engine.machines import Machines
from manyway.model.calibrator import Calibrator
from manyway.model.learners.registry import FAMILIES
from manyway.model.model import Model
from manyway.stored import FLOATS, require, require_array, within
from manyway.tables.schema.columns import MatrixColumn
from manyway.tables.schema.date_text import DAY_FIRST, MONTH_FIRST
from manyway.tables.schema.dates import UNITS
from manyway.tables.schema.schema import Schema


def check_consistency(model: Model) -> None:
    """Raises a ValueError that names the first part at fault."""
    _check_value(model, Model, "model")
    n_classes = len(model.classes)
    require(n_classes >= 2 and _distinct(model.classes), "the classes")
    # Decoders build tables of classes × classes, so the file must be of that size too.
    require(sum(map(len, model.report.confusion_matrix)) >= n_classes**2, "the report's classes")
    require_array(model.training_hashes, (None,), "the row hashes", "u")
    require(model.training_hashes.size > 0, "the row hashes")
    _check_schema(model.schema)
    model.scorer.check(model.schema, n_classes)
    require((model.scorer.filtered_view is None) == (model.spec.privacy is None), "the filter")
    if model.calibrator:
        _check_calibrator(model.calibrator)
    _try_a_row(model)


def _distinct(values: Iterable[object]) -> bool:
    every = list(values)
    return len(set(every)) == len(every)


def _has_type(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return any(_has_type(value, each) for each in arguments)
    if origin is Literal:
        return isinstance(value, str) and value in arguments
    if origin in (list, tuple):
        return type(value) is origin and all(_has_type(item, arguments[0]) for item in value)
    if hint is float:
        return type(value) in (int, float) and math.isfinite(value)
    if hint is Machines:
        return any(type(value) is family.machines_type for family in FAMILIES)
    return isinstance(value, hint) if isabstract(hint) else type(value) is hint


def _check_value(value: Any, hint: Any, name: str) -> None:
    """Every field has the type that its class declares, and every number is finite."""
    require(_has_type(value, hint), f"the type of `{name}`")
    if isinstance(value, np.ndarray | sparse.csr_array):
        numbers = value if isinstance(value, np.ndarray) else value.data
        is_plain = numbers.dtype.isnative and (numbers.dtype.kind in "iu" or numbers.dtype.name in FLOATS)
        require(is_plain and np.isfinite(numbers).all(), f"the numbers of `{name}`")
    for part in filter(dataclasses.is_dataclass, value if isinstance(value, tuple) else [value]):
        for field in dataclasses.fields(part):
            _check_value(getattr(part, field.name), field.type, field.name)


def _check_schema(schema: Schema) -> None:
    is_matrix = [isinstance(column, MatrixColumn) for column in schema.numbers]
    read = [
        *((c.name, "matrix" if isinstance(c, MatrixColumn) else "number", c.width) for c in schema.numbers),
        *((column.name, "category", 1) for column in schema.categories),
        *((column.name, "date", 1) for column in schema.dates),
        *((column.name, "text", 1) for column in schema.texts),
    ]
    used = [(column.name, column.type, column.width) for column in schema.inputs if not column.left_out]
    require(used and sorted(read) == sorted(used), "the columns")
    require(_distinct(column.name for column in schema.inputs), "the column names")
    require(all(0 < column.width < 2**31 for column in schema.inputs), "the column widths")
    marks = {schema.notation.decimal, *(column.decimal for column in schema.written_numbers)}
    require(marks <= {".", ",", None}, "the decimal mark")
    for tokenizer in (column.tokenizer for column in schema.texts):
        require(len(tokenizer.piece_sizes) <= 16 and min(tokenizer.piece_sizes) > 0, "the tokenizer")
    require(is_matrix == sorted(is_matrix, reverse=True), "the order of the columns")
    require(all(column.order in (None, DAY_FIRST, MONTH_FIRST) for column in schema.dates), "the dates")
    require(all(column.unit in (None, *UNITS) for column in schema.dates), "the dates")


def _check_calibrator(calibrator: Calibrator) -> None:
    curve, cutoffs, part = calibrator.curve, calibrator.cutoffs, "the calibrator"
    require_array(curve.leads, (None,), part)
    require_array(curve.log_odds, curve.leads.shape, part)
    require_array(cutoffs.ranks, (None,), part, "i")
    require_array(cutoffs.probabilities, cutoffs.ranks.shape, part)
    for rising in (curve.leads, curve.log_odds, cutoffs.ranks):
        require(rising.size and rising[0] == 0 and (np.diff(rising) >= 0).all(), part)
    require(curve.trailing_slope >= 0 and cutoffs.n_rows == cutoffs.ranks[-1], part)
    require(within(cutoffs.probabilities, 0, 1), part)


def _try_a_row(model: Model) -> None:
    gaps = {
        column.name: [math.nan] * column.width if column.type == "matrix" else None
        for column in model.schema.inputs
        if not column.left_out
    }
    with np.errstate(all="ignore"):
        probabilities = model.predict(model.schema.read_rows([gaps])).probabilities
    require_array(probabilities, (1, len(model.classes)), "a trial prediction")
    require(np.isfinite(probabilities).all(), "a trial prediction")
