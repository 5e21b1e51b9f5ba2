"""Refusals that need no training. The server runs these, so nothing here imports a solver."""

from dataclasses import dataclass

from manyway.engine.decoders import PLATT_BASED
from manyway.errors import InvalidInput
from manyway.spec import Auto, Method, NoValidation, TestDataset, Validation
from manyway.training.codebooks import check_code
from manyway.training.evaluate import LabelledRows, read_labelled_rows
from manyway.training.examples import Examples, read_examples
from manyway.training.inputs import TrainingInputs
from manyway.training.search.candidates import list_candidates
from manyway.training.warm_start import check_warm_start

MOST_CLASSES = 5_000  # the report grows with their square
FEWEST_ROWS_TO_AUDIT = 30


@dataclass(frozen=True)
class CheckedData:
    examples: Examples
    test_rows: LabelledRows | None


def check_training(inputs: TrainingInputs) -> None:
    read_checked_data(inputs)


def read_checked_data(inputs: TrainingInputs) -> CheckedData:
    spec = inputs.spec
    examples = read_examples(spec, inputs.table)
    _check_class_count(examples)
    if spec.is_search and isinstance(spec.validation, NoValidation):
        raise InvalidInput(
            "needs_validation",
            "A search (`auto`, which is the default, `compare`, or a list of settings) chooses by held-out "
            "rows, which validation `none` does not give; name one strategy, such as `softmax`, or validate.",
        )
    if not isinstance(spec.strategy, Auto):
        for method in list_candidates(spec.strategy):
            _check_method(method, examples, spec.validation)
    if spec.privacy:
        _check_privacy(inputs, examples)
    if inputs.warm_start is not None:
        check_warm_start(inputs.warm_start, examples, spec.preprocess.scale)
    if not isinstance(spec.validation, TestDataset):
        return CheckedData(examples, None)
    assert inputs.test_table is not None
    try:
        test_rows = read_labelled_rows(
            inputs.test_table, examples.schema, examples.target, examples.classes, spec.validation.label_map
        )
    except InvalidInput as error:
        raise InvalidInput(error.code, f"In the test dataset: {error.detail}") from error
    return CheckedData(examples, test_rows)


def _check_class_count(examples: Examples) -> None:
    n_classes = len(examples.classes)
    if n_classes > MOST_CLASSES:
        raise InvalidInput(
            "too_many_classes",
            f"The target {examples.target!r} has {n_classes} classes, and the limit is {MOST_CLASSES}; "
            "merge some or choose another column.",
        )


def _check_privacy(inputs: TrainingInputs, examples: Examples) -> None:
    if inputs.warm_start is not None:
        raise InvalidInput("warm_start_mismatch", "A new filter gives new features; remove `warm_start`.")
    if len(examples.labels) < FEWEST_ROWS_TO_AUDIT:
        raise InvalidInput(
            "too_few_rows",
            f"A privacy filter needs at least {FEWEST_ROWS_TO_AUDIT} rows, to be audited on some.",
        )


def _check_method(method: Method, examples: Examples, validation: Validation) -> None:
    check_code(method, examples.classes)
    decoder = getattr(method, "decoder", None)
    if decoder in PLATT_BASED and isinstance(validation, NoValidation):
        raise InvalidInput(
            "needs_validation",
            f"The decoder `{decoder}` is fitted on held-out rows, which validation `none` does not give; "
            "choose another validation or decoder.",
        )
