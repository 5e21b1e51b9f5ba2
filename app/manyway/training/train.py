"""A training job from start to end: fit, validate, calibrate, report."""

from dataclasses import replace

import numpy as np

from manyway.model.model import Model, Predictor
from manyway.model.report import FitReport
from manyway.spec import Auto, AutoValidation, CrammerSinger, Method, Scale, Softmax, TrainSpec
from manyway.tables.table import listed
from manyway.training.calibration import calibrate
from manyway.training.check import read_checked_data
from manyway.training.evaluate import assess_held_out_rows, assess_test_rows, assess_training_rows
from manyway.training.examples import Examples
from manyway.training.executor import Executor, Progress
from manyway.training.fitting import FinalTask, Trial, TrialTask, Workbench, fit_final, run_trial
from manyway.training.held_out import describe_codebook, finished_decoder, held_out_rows, joined_scores
from manyway.training.importance import important_columns
from manyway.training.inputs import TrainingInputs
from manyway.training.strategies import make_recipe
from manyway.training.validation import Plan, plan_validation

RARE_CLASS_ROWS = 5


def train(inputs: TrainingInputs, executor: Executor, progress: Progress) -> Model:
    spec, data = inputs.spec, read_checked_data(inputs)
    examples = data.examples
    row_hashes = examples.features.row_hashes()
    plan = plan_validation(spec.validation, examples, row_hashes, spec.seed)
    bench = Workbench(examples, spec.preprocess.scale, plan.splits if plan else [])
    method = Softmax() if isinstance(spec.strategy, Auto) else spec.strategy
    recipe = make_recipe(method, len(examples.classes), spec.seed, lambda: bench.prepared().problem)

    final_share = 1 / (1 + len(bench.splits))
    task = FinalTask(recipe, inputs.warm_start.classifier if inputs.warm_start else None)
    [(classifier, fit)] = executor.map(fit_final, bench, [task], lambda done: progress(done * final_share))
    tasks = [TrialTask(recipe, split) for split in range(len(bench.splits))]
    trials = list(
        executor.map(run_trial, bench, tasks, lambda done: progress(final_share + done * (1 - final_share)))
    )

    rows = calibration = assessment = None
    if plan:
        rows = held_out_rows(examples, plan)
        scores = joined_scores(recipe.decoder, trials, rows)
        classifier = replace(classifier, decoder=finished_decoder(classifier.decoder, trials, rows))
        calibration = calibrate(scores, rows, spec.seed)
        seconds = sum(trial.predict_seconds for trial in trials)
        assessment = assess_held_out_rows(examples.classes, plan, rows, scores, calibration, seconds)
    predictor = Predictor(
        classes=examples.classes,
        schema=examples.schema,
        classifier=classifier,
        calibrator=calibration.calibrator if calibration else None,
        training_hashes=np.unique(row_hashes),
    )
    if data.test_rows:
        assessment = assess_test_rows(predictor, data.test_rows, executor.threads())
    assessment = assessment or assess_training_rows(predictor, examples, executor.threads(), spec.seed)
    codebook = (
        None
        if isinstance(method, Softmax | CrammerSinger)
        else describe_codebook(recipe.decoder.codebook, trials, rows)
    )
    warnings = [*examples.warnings, *_rare_class_warnings(examples), *_convergence_warnings(fit, trials)]
    return Model(
        **vars(predictor),
        spec=_resolved_spec(spec, examples, recipe.method, plan, classifier.preprocessor.scale),
        report=assessment.report(
            fit=fit,
            calibrated=calibration is not None,
            codebook=codebook,
            important_columns=important_columns(classifier, examples, executor.threads(), spec.seed),
            leaderboard=None,
            metric=None,
            warnings=warnings,
        ),
    )


def _rare_class_warnings(examples: Examples) -> list[str]:
    counts = np.bincount(examples.labels, minlength=len(examples.classes))
    rare = [examples.classes[code] for code in np.flatnonzero(counts < RARE_CLASS_ROWS)]
    if not rare:
        return []
    return [
        f"Rare classes, with fewer than {RARE_CLASS_ROWS} rows: {listed(rare, 20)}. "
        "They can hardly be learned or measured; add rows or merge them."
    ]


def _convergence_warnings(final: FitReport, trials: list[Trial]) -> list[str]:
    advice = "raise `max_iter`, lower `C` or let the features be scaled."
    if not final.converged:
        return [f"The fit stopped before it converged; {advice}"]
    if not all(trial.converged for trial in trials):
        return [f"The final fit converged, but a fit in validation did not; {advice}"]
    return []


def _resolved_spec(
    spec: TrainSpec, examples: Examples, method: Method, plan: Plan | None, scale: Scale
) -> TrainSpec:
    """The spec with every `auto` and default spelled out. `spec` may be a request with further fields."""
    fields = {name: getattr(spec, name) for name in TrainSpec.model_fields}
    fields["target"] = examples.target
    fields["strategy"] = method
    fields["preprocess"] = spec.preprocess.but(scale=scale)
    if plan and isinstance(spec.validation, AutoValidation):
        fields["validation"] = plan.method
    return TrainSpec(**fields)
