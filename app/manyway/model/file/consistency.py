"""Whether the parts of a model fit together. Compiled code and SciPy trust shapes and indices unseen."""

import dataclasses
import math
from collections.abc import Iterable
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np
from scipy import sparse

from manyway.engine.codes.decoders import FOR_ONE_VS_REST, FOR_PAIRS, PLATT_BASED, Decoder
from manyway.engine.kernel.machines import KernelMachines
from manyway.engine.linear.machines import LinearMachines
from manyway.engine.machines import Machines
from manyway.engine.privacy.filter import Filter
from manyway.model.calibrator import Calibrator
from manyway.model.model import Model
from manyway.spec import KernelSvm
from manyway.tables.encode.preprocessor import Preprocessor
from manyway.tables.schema.columns import MatrixColumn
from manyway.tables.schema.dates import DAY_FIRST, MONTH_FIRST
from manyway.tables.schema.schema import Schema

_FLOATS = ("float32", "float64")
_SCALINGS = ("standard", "global", "unit_norm", "tf_idf", "none")


def check_consistency(model: Model) -> None:
    """Raises a ValueError that names the first part at fault."""
    _check_value(model, Model, "model")
    classifier, n_classes = model.classifier, len(model.classes)
    _require(n_classes >= 2 and _distinct(model.classes), "the classes")
    # Decoders build tables of classes × classes, so the file must be of that size too.
    _require(sum(map(len, model.report.confusion_matrix)) >= n_classes**2, "the report's classes")
    _check_array(model.training_hashes, (None,), "the row hashes", "u")
    _require(model.training_hashes.size > 0, "the row hashes")
    _check_schema(model.schema)
    _check_numbers(classifier.preprocessor, model.schema)
    _check_encoders(classifier.preprocessor, model.schema)
    width = classifier.preprocessor.n_features
    _require((classifier.filter is None) == (model.spec.privacy is None), "the filter")
    if classifier.filter:
        width = _check_filter(classifier.filter, width)
    _check_decoder(classifier.decoder, _check_machines(classifier.machines, width), n_classes)
    if model.calibrator:
        _check_calibrator(model.calibrator)
    _try_a_row(model)


def _require(holds: object, part: str) -> None:
    if not holds:
        raise ValueError(f"a fault in {part}")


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
    return type(value) is hint


def _check_value(value: Any, hint: Any, name: str) -> None:
    """Every field has the type that its class declares, and every number is finite."""
    _require(_has_type(value, hint), f"the type of `{name}`")
    if isinstance(value, np.ndarray | sparse.csr_array):
        numbers = value if isinstance(value, np.ndarray) else value.data
        is_plain = numbers.dtype.isnative and (numbers.dtype.kind in "iu" or numbers.dtype.name in _FLOATS)
        _require(is_plain and np.isfinite(numbers).all(), f"the numbers of `{name}`")
    for part in filter(dataclasses.is_dataclass, value if isinstance(value, tuple) else [value]):
        for field in dataclasses.fields(part):
            _check_value(getattr(part, field.name), field.type, field.name)


def _check_array(array: Any, shape: tuple[int | None, ...], part: str, kinds: str = "f") -> None:
    """None in `shape` stands for any length."""
    _require(array is not None and array.ndim == len(shape) and array.dtype.kind in kinds, part)
    _require(all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)), part)


def _within(array: np.ndarray, least: float, most: float) -> bool:
    return array.size == 0 or bool(least <= array.min() and array.max() <= most)


def _check_schema(schema: Schema) -> None:
    is_matrix = [isinstance(column, MatrixColumn) for column in schema.numbers]
    read = [
        *((c.name, "matrix" if isinstance(c, MatrixColumn) else "number", c.width) for c in schema.numbers),
        *((column.name, "category", 1) for column in schema.categories),
        *((column.name, "date", 1) for column in schema.dates),
        *((column.name, "text", 1) for column in schema.texts),
    ]
    used = [(column.name, column.type, column.width) for column in schema.inputs if not column.left_out]
    _require(used and sorted(read) == sorted(used), "the columns")
    _require(_distinct(column.name for column in schema.inputs), "the column names")
    _require(all(0 < column.width < 2**31 for column in schema.inputs), "the column widths")
    _require(schema.notation.decimal in (".", ",", None), "the decimal mark")
    for tokenizer in (column.tokenizer for column in schema.texts):
        _require(len(tokenizer.piece_sizes) <= 16 and min(tokenizer.piece_sizes) > 0, "the tokenizer")
    _require(is_matrix == sorted(is_matrix, reverse=True), "the order of the columns")
    _require(all(column.order in (None, DAY_FIRST, MONTH_FIRST) for column in schema.dates), "the dates")


def _check_numbers(preprocessor: Preprocessor, schema: Schema) -> None:
    n_numbers, start = len(preprocessor.number_names), 0
    _require(n_numbers == sum(column.width for column in schema.numbers), "the count of number columns")
    _require(preprocessor.dtype in _FLOATS, "the type of the features")
    for scaler in preprocessor.scalers:
        for array in (scaler.fills, scaler.offsets, scaler.scales, scaler.means):
            _check_array(array, (scaler.fills.size,), "a scaler")
        _require(scaler.start == start and (scaler.scales > 0).all(), "a scaler")
        _require(scaler.method in _SCALINGS and scaler.dtype in _FLOATS, "a scaler")
        _require(preprocessor.is_sparse or not scaler.is_sparse, "a scaler")
        start = scaler.span.stop
    _require(start == n_numbers, "the scalers")
    _check_array(preprocessor.indicated, (None,), "the gap features", "i")
    _check_array(preprocessor.gap_shares, preprocessor.indicated.shape, "the gap features")
    _require(_within(preprocessor.indicated, 0, n_numbers - 1), "the gap features")


def _check_encoders(preprocessor: Preprocessor, schema: Schema) -> None:
    for encoders, columns in (
        (preprocessor.one_hots, schema.categories),
        (preprocessor.dates, schema.dates),
        (preprocessor.texts, schema.texts),
    ):
        _require([each.name for each in encoders] == [each.name for each in columns], "the encoders")
    for one_hot, column in zip(preprocessor.one_hots, schema.categories, strict=True):
        _check_array(one_hot.slots, (len(column.levels) + 1,), "the categories", "i")
        _check_array(one_hot.means, (one_hot.width,), "the categories")
        _require(_within(one_hot.slots, -1, one_hot.width - 1), "the categories")
    for date in preprocessor.dates:
        _check_array(date.means, (len(date.feature_names()),), "the dates")
        _require(date.scale > 0, "the dates")
    for text in preprocessor.texts:
        _require(preprocessor.is_sparse, "the words")
        for vocabulary in (text.words, text.pieces):
            _check_array(vocabulary.idf, (len(vocabulary.terms),), "the words")
            _require((vocabulary.idf > 0).all(), "the words")


def _check_filter(filter: Filter, width: int) -> int:
    """Gives the width of its output."""
    _require(filter.layers, "the filter")
    for layer in filter.layers:
        width = _check_machines(layer, width)
    if cells := filter.cells:
        n_answers = _check_machines(cells.head, width)
        _require(n_answers >= 2, "the filter's cells")
        _check_array(cells.cuts, (n_answers, None), "the filter's cells")
        _check_array(cells.values, (n_answers * (cells.cuts.shape[1] + 1), width), "the filter's cells")
    return width


def _check_machines(machines: Machines, width: int) -> int:
    """Gives their count."""
    _check_array(machines.intercepts, (None,), "the intercepts")
    count = len(machines.intercepts)
    _require(count > 0, "the intercepts")
    if isinstance(machines, LinearMachines):
        _check_array(machines.weights, (width, count), "the weights")
    else:
        _check_kernel_machines(machines, width, count)
    return count


def _check_kernel_machines(machines: KernelMachines, width: int, count: int) -> None:
    kernel, support = machines.kernel, machines.support
    try:
        KernelSvm.model_validate({"kernel": kernel.name, "degree": kernel.degree, "coef0": kernel.coef0})
    except ValueError:
        _require(False, "the kernel")
    _require(kernel.gamma > 0, "the kernel")
    _check_array(machines.centre, (width,), "the centre")
    _check_array(support, (None, width), "the support vectors")
    _check_array(machines.coefficients, (support.shape[0], count), "the coefficients")
    _require(machines.coefficients.dtype == support.dtype, "the coefficients")


def _check_decoder(decoder: Decoder, n_machines: int, n_classes: int) -> None:
    name, codebook = decoder.name, decoder.codebook
    _check_array(codebook, (n_machines, n_classes), "the codebook", "i")
    _require(_within(codebook, -1, 1) and codebook.any(axis=0).all(), "the codebook")
    if name in FOR_PAIRS:
        _require(n_machines == n_classes * (n_classes - 1) // 2, "the codebook")
        _require(all(((codebook == sign).sum(axis=1) == 1).all() for sign in (1, -1)), "the codebook")
    if name in ("margin", *FOR_ONE_VS_REST):
        _require(n_machines == n_classes or (n_machines, n_classes) == (1, 2), "the codebook")
    if name in PLATT_BASED:
        _check_array(decoder.platt, (2, n_machines), "the decoder")
    if name == "hastie":
        _check_array(decoder.class_sizes, (n_classes,), "the decoder", "fiu")
    if name == "loss_weighted":
        _check_array(decoder.reliabilities, codebook.shape, "the decoder")


def _check_calibrator(calibrator: Calibrator) -> None:
    curve, cutoffs, part = calibrator.curve, calibrator.cutoffs, "the calibrator"
    _check_array(curve.leads, (None,), part)
    _check_array(curve.log_odds, curve.leads.shape, part)
    _check_array(cutoffs.ranks, (None,), part, "i")
    _check_array(cutoffs.probabilities, cutoffs.ranks.shape, part)
    for rising in (curve.leads, curve.log_odds, cutoffs.ranks):
        _require(rising.size and rising[0] == 0 and (np.diff(rising) >= 0).all(), part)
    _require(curve.trailing_slope >= 0 and cutoffs.n_rows == cutoffs.ranks[-1], part)
    _require(_within(cutoffs.probabilities, 0, 1), part)


def _try_a_row(model: Model) -> None:
    gaps = {
        column.name: [math.nan] * column.width if column.type == "matrix" else None
        for column in model.schema.inputs
        if not column.left_out
    }
    with np.errstate(all="ignore"):
        probabilities = model.predict(model.schema.read_rows([gaps])).probabilities
    _check_array(probabilities, (1, len(model.classes)), "a trial prediction")
    _require(np.isfinite(probabilities).all(), "a trial prediction")
