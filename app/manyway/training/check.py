"""Refusals that need no training. The server runs these, so nothing here imports a solver."""

from manyway.engine.codes.decoders import PLATT_BASED
from manyway.errors import InvalidInput
from manyway.settings import Limits
from manyway.spec import Auto, Blend, Method, NoValidation, TestDataset, Validation
from manyway.training.data.text import embedding_memory
from manyway.training.data.training_set import TrainingInputs, TrainingSet, read_training_set
from manyway.training.fitting.candidates import list_candidates
from manyway.training.fitting.codebooks import check_code
from manyway.training.fitting.memory import least_memory
from manyway.training.fitting.warm_start import check_warm_start
from manyway.training.report.evaluate import LabelledRows, read_labelled_rows

FEWEST_ROWS_TO_AUDIT = 30


def check_training(inputs: TrainingInputs, limits: Limits) -> int:
    """Gives the bytes of memory that the job will need at least."""
    spec = inputs.spec
    data = read_training_set(spec, inputs.table)
    _check_class_count(data, limits.max_classes)
    if spec.is_search and isinstance(spec.validation, NoValidation):
        raise InvalidInput(
            "needs_validation",
            "A search (`auto`, which is the default, `compare`, or a list of settings) chooses by held-out "
            "rows, which validation `none` does not give; name one strategy, such as `softmax`, or validate.",
        )
    is_unweighed = isinstance(spec.strategy, Blend) and spec.strategy.weights is None
    if is_unweighed and isinstance(spec.validation, NoValidation):
        raise InvalidInput(
            "needs_validation",
            "A blend's weights are fitted on held-out rows, which validation `none` does not give; "
            "give `weights`, or validate.",
        )
    if not isinstance(spec.strategy, Auto):
        for method in list_candidates(spec.strategy):
            check_code(method, data.classes, limits.max_machines)
            _check_decoder(method, spec.validation)
    if spec.privacy:
        _check_privacy(inputs, data)
    if inputs.warm_start is not None:
        check_warm_start(inputs.warm_start, data, spec.preprocess.scale)
    read_test_rows(inputs, data)
    needed = least_memory(spec, data) + embedding_memory(data.features)
    if limits.max_job_memory_bytes and needed > limits.max_job_memory_bytes:
        raise InvalidInput(
            "out_of_memory",
            f"This job needs at least {needed / 1e6:,.0f} MB of memory, and MANYWAY_MAX_JOB_MEMORY_BYTES "
            f"allows {limits.max_job_memory_bytes / 1e6:,.0f} MB. Train on fewer rows or columns.",
        )
    return needed


def read_test_rows(inputs: TrainingInputs, data: TrainingSet) -> LabelledRows | None:
    validation = inputs.spec.validation
    if not isinstance(validation, TestDataset):
        return None
    assert inputs.test_table is not None
    try:
        return read_labelled_rows(
            inputs.test_table, data.schema, data.target, data.classes, validation.label_map
        )
    except InvalidInput as error:
        raise InvalidInput(error.code, f"In the test dataset: {error.detail}") from error


def _check_class_count(data: TrainingSet, most: int) -> None:
    if (n_classes := len(data.classes)) > most:
        raise InvalidInput(
            "too_many_classes",
            f"The target {data.target!r} has {n_classes} classes, and MANYWAY_MAX_CLASSES is {most}; "
            "merge some or choose another column.",
        )


def _check_privacy(inputs: TrainingInputs, data: TrainingSet) -> None:
    if inputs.warm_start is not None:
        raise InvalidInput("warm_start_mismatch", "A new filter gives new features; remove `warm_start`.")
    if len(data.labels) < FEWEST_ROWS_TO_AUDIT:
        raise InvalidInput(
            "too_few_rows",
            f"A privacy filter needs at least {FEWEST_ROWS_TO_AUDIT} rows, to be audited on some.",
        )


def _check_decoder(method: Method, validation: Validation) -> None:
    decoder = getattr(method, "decoder", None)
    if decoder in PLATT_BASED and isinstance(validation, NoValidation):
        raise InvalidInput(
            "needs_validation",
            f"The decoder `{decoder}` is fitted on held-out rows, which validation `none` does not give; "
            "choose another validation or decoder.",
        )
