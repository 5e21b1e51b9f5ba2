"""The preprocessor in ONNX: from an input per column to the features."""

from itertools import product

import numpy as np

from manyway.onnx_graph import Graph, Tensor, not_exportable
from manyway.tables.encode.one_hot import OneHot
from manyway.tables.encode.preprocessor import Preprocessor
from manyway.tables.encode.scaling import LARGEST_SCALED, LARGEST_UNSCALED, Scaler
from manyway.tables.notation import BOOLEANS, Notation
from manyway.tables.schema.columns import UNSEEN, CategoryColumn, MatrixColumn
from manyway.tables.schema.declared_missing import blank_values
from manyway.tables.schema.schema import Schema

_LONGEST_CASED_WORD = 8  # a word has 2^length spellings


def features(graph: Graph, schema: Schema, preprocessor: Preprocessor) -> Tensor:
    _check_columns(schema)
    blocks = _number_features(graph, schema, preprocessor) if schema.numbers else []
    for column, one_hot in zip(schema.categories, preprocessor.one_hots, strict=True):
        blocks.append(_one_hot(graph.input(column.name, object), column, one_hot, schema.json_notation))
    # Rounded as the service rounds them: only after centring, which large offsets need.
    return graph.join(blocks).cast(preprocessor.dtype).cast()


def _check_columns(schema: Schema) -> None:
    for kind, columns in (("text", schema.texts), ("date", schema.dates)):
        if columns:
            raise not_exportable(
                f"Column {columns[0].name!r} is a {kind} column, which ONNX export does not cover",
                "train with it in `preprocess.ignore`",
            )
    if any(not column.name and not column.left_out for column in schema.inputs):
        raise not_exportable("Column '' has no name, which an ONNX input needs", "name it and train again")


def _number_features(graph: Graph, schema: Schema, preprocessor: Preprocessor) -> list[Tensor]:
    numbers = graph.join(
        [
            graph.input(column.name, np.float64, column.width)
            if isinstance(column, MatrixColumn)
            else graph.input(column.name, np.float64).unsqueeze()
            for column in schema.numbers
        ]
    )
    for declared in schema.notation.declared_numbers:
        numbers = numbers.apply("Equal", declared).where(np.nan, numbers)
    scalers, blocks = preprocessor.scalers, []
    for scaler in scalers:
        positions = np.arange(scaler.span.start, scaler.span.stop)
        blocks.append(_scaled(numbers if len(scalers) == 1 else numbers.take(positions, axis=1), scaler))
    if len(preprocessor.indicated):
        blocks.append(numbers.take(preprocessor.indicated, axis=1).apply("IsNaN").cast())
    return blocks


def _scaled(numbers: Tensor, scaler: Scaler) -> Tensor:
    values = numbers.apply("IsNaN").where(scaler.fills, numbers)
    if scaler.method in ("standard", "global"):
        return ((values - scaler.offsets) * (1 / scaler.scales)).clip(-LARGEST_SCALED, LARGEST_SCALED)
    values = values.clip(-LARGEST_UNSCALED, LARGEST_UNSCALED)
    if scaler.method == "none":
        return values
    if scaler.method == "tf_idf":
        values = (values.apply("Min", 1) + values.apply("Max", 1).apply("Log")) * (1 / scaler.scales)
    lengths = (values * values).sum().apply("Sqrt")
    return values / lengths.apply("Greater", 0).where(lengths, 1)


def _one_hot(cells: Tensor, column: CategoryColumn, one_hot: OneHot, notation: Notation) -> Tensor:
    """ONNX cannot tidy a string, so the usual other spellings are listed beside the levels."""
    as_floats = (f"{level}.0" for level in column.levels if level.lstrip("-").isdecimal())
    in_any_case = (
        "".join(letters)
        for word in (*notation.missing, *BOOLEANS)
        if len(word) <= _LONGEST_CASED_WORD
        for letters in product(*zip(word, word.upper(), strict=False))
    )
    spellings = sorted({*column.levels, *as_floats, *in_any_case, *notation.declared_missing})
    codes, _ = column.read_values(blank_values(spellings, notation), notation)
    known = {text: code for text, code in zip(spellings, codes, strict=True) if code != UNSEEN}
    slots = cells.apply(
        "LabelEncoder",
        domain="ai.onnx.ml",
        keys_strings=list(known),
        values_int64s=[int(one_hot.slots[code + 1]) for code in known.values()],
        default_int64=int(one_hot.slots[0]),
    )
    return slots.unsqueeze().apply("Equal", np.arange(one_hot.width)).cast()
