"""A training job from start to end: fit, validate, calibrate, report."""

import time

import numpy as np

from manyway.model.model import Model, Predictor
from manyway.model.prediction import Prediction, to_probabilities
from manyway.spec import AutoValidation, TrainSpec
from manyway.tables.table import listed
from manyway.training.calibration import Calibration, calibrate
from manyway.training.check import read_checked_data
from manyway.training.evaluate import Assessment, assess_test_rows
from manyway.training.examples import Examples
from manyway.training.executor import Executor, Progress
from manyway.training.fitting import FitTask, Fitted, fit_classifier
from manyway.training.inputs import TrainingInputs
from manyway.training.metrics import measure
from manyway.training.strategies import ResolvedStrategy, resolve_strategy
from manyway.training.validation import HeldOut, Plan, plan_validation, score_held_out

RARE_CLASS_ROWS = 5


def train(inputs: TrainingInputs, executor: Executor, progress: Progress) -> Model:
    spec, data = inputs.spec, read_checked_data(inputs)
    examples = data.examples
    strategy = resolve_strategy(spec.strategy)
    row_hashes = examples.features.row_hashes()
    plan = plan_validation(spec.validation, examples, row_hashes, spec.seed)

    fits = executor.map(fit_classifier, examples, _tasks(inputs, strategy, plan), progress)
    final = next(fits)
    held_out = score_held_out(examples, plan, fits) if plan else None
    calibration = calibrate(held_out, spec.seed) if held_out else None

    predictor = Predictor(
        classes=examples.classes,
        schema=examples.schema,
        classifier=final.classifier,
        temperature=calibration.temperature if calibration else 1.0,
        training_hashes=np.unique(row_hashes),
    )
    if data.test_rows:
        assessment = assess_test_rows(predictor, data.test_rows)
    elif plan and held_out:
        assessment = _assess_held_out_rows(examples, plan, held_out, calibration)
    else:
        assessment = _assess_training_rows(predictor, examples)
    warnings = [*examples.warnings, *_rare_class_warnings(examples), *_convergence_warnings(final, held_out)]
    return Model(
        **vars(predictor),
        spec=_resolved_spec(spec, examples, strategy, plan, final),
        report=assessment.report(final.report, calibration is not None, warnings),
    )


def _tasks(inputs: TrainingInputs, strategy: ResolvedStrategy, plan: Plan | None) -> list[FitTask]:
    """The final fit, then one per split. Those start cold: an earlier model may have seen their rows."""
    scale = inputs.spec.preprocess.scale
    warm_start = inputs.warm_start.classifier if inputs.warm_start else None
    splits = plan.splits if plan else []
    return [
        FitTask(strategy, scale, warm_start=warm_start),
        *(FitTask(strategy, scale, split.fitted) for split in splits),
    ]


def _assess_held_out_rows(
    examples: Examples, plan: Plan, held_out: HeldOut, calibration: Calibration | None
) -> Assessment:
    probabilities = to_probabilities(held_out.scores, calibration.cross_fitted if calibration else 1.0)
    metrics = measure(Prediction(examples.classes, held_out.scores, probabilities, []), held_out.labels, {})
    return Assessment(plan.method.type, metrics, held_out.predict_seconds, plan.warnings)


def _assess_training_rows(predictor: Predictor, examples: Examples) -> Assessment:
    began = time.perf_counter()
    prediction = predictor.predict(examples.features)
    seconds = time.perf_counter() - began
    warning = "Without validation the figures come from the training rows, so they are too good."
    return Assessment("training", measure(prediction, examples.labels, {}), seconds, [warning])


def _rare_class_warnings(examples: Examples) -> list[str]:
    counts = np.bincount(examples.labels, minlength=len(examples.classes))
    rare = [examples.classes[code] for code in np.flatnonzero(counts < RARE_CLASS_ROWS)]
    if not rare:
        return []
    return [
        f"Rare classes, with fewer than {RARE_CLASS_ROWS} rows: {listed(rare, 20)}. "
        "They can hardly be learned or measured; add rows or merge them."
    ]


def _convergence_warnings(final: Fitted, held_out: HeldOut | None) -> list[str]:
    advice = "raise `max_iter`, lower `C` or let the features be scaled."
    if not final.report.converged:
        return [f"The fit stopped before it converged; {advice}"]
    if held_out and not held_out.converged:
        return [f"The final fit converged, but a fit in validation did not; {advice}"]
    return []


def _resolved_spec(
    spec: TrainSpec, examples: Examples, strategy: ResolvedStrategy, plan: Plan | None, final: Fitted
) -> TrainSpec:
    """The spec with every `auto` and default spelled out. `spec` may be a request with further fields."""
    fields = {name: getattr(spec, name) for name in TrainSpec.model_fields}
    fields["target"] = examples.target
    fields["strategy"] = strategy
    fields["preprocess"] = spec.preprocess.model_copy(update={"scale": final.classifier.preprocessor.scale})
    if plan and isinstance(spec.validation, AutoValidation):
        fields["validation"] = plan.method
    return TrainSpec(**fields)
