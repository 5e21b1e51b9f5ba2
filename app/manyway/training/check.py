"""Refusals that need no training. The server runs these, so nothing here imports a solver."""

from dataclasses import dataclass

from manyway.errors import InvalidInput
from manyway.spec import OneVsOne, Strategy, TestDataset
from manyway.training.evaluate import LabelledRows, read_labelled_rows
from manyway.training.examples import Examples, read_examples
from manyway.training.inputs import TrainingInputs
from manyway.training.warm_start import check_warm_start

MOST_CLASSES = 5_000  # the report grows with their square
MOST_PAIRED_CLASSES = 500


@dataclass(frozen=True)
class CheckedData:
    examples: Examples
    test_rows: LabelledRows | None


def check_training(inputs: TrainingInputs) -> None:
    read_checked_data(inputs)


def read_checked_data(inputs: TrainingInputs) -> CheckedData:
    spec = inputs.spec
    examples = read_examples(spec, inputs.table)
    _check_class_count(examples, spec.strategy)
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


def _check_class_count(examples: Examples, strategy: Strategy) -> None:
    n_classes = len(examples.classes)
    if n_classes > MOST_CLASSES:
        raise InvalidInput(
            "too_many_classes",
            f"The target {examples.target!r} has {n_classes} classes, and the limit is {MOST_CLASSES}; "
            "merge some or choose another column.",
        )
    if isinstance(strategy, OneVsOne) and n_classes > MOST_PAIRED_CLASSES:
        raise InvalidInput(
            "too_many_machines",
            f"`one_vs_one` fits a machine per pair and takes at most {MOST_PAIRED_CLASSES} classes, but the "
            f"target has {n_classes}; use `softmax` or `one_vs_rest`.",
        )
