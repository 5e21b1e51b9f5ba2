"""A training job from start to end: search or validate, calibrate, fit, report."""

import numpy as np

from manyway.model.model import Model, Predictor
from manyway.model.report import FitReport
from manyway.spec import Auto, AutoValidation, CrammerSinger, Holdout, Method, Scale, Softmax, TrainSpec
from manyway.tables.table import listed
from manyway.training.audit import audit
from manyway.training.check import read_test_rows
from manyway.training.evaluate import assess_test_rows, assess_training_rows
from manyway.training.examples import Examples, read_examples
from manyway.training.executor import Executor, Progress
from manyway.training.fitting import FinalTask, Workbench, fit_final
from manyway.training.held_out import Trial, describe_codebook
from manyway.training.importance import important_columns
from manyway.training.inputs import TrainingInputs
from manyway.training.leaks import leak_warnings
from manyway.training.privacy import design_filter, with_filters
from manyway.training.search.candidates import list_candidates
from manyway.training.search.clock import Clock
from manyway.training.search.run import run_search
from manyway.training.search.verdict import Verdict, reach_verdict
from manyway.training.strategies import make_recipe
from manyway.training.validation import Plan, plan_validation

RARE_CLASS_ROWS = 5


def train(inputs: TrainingInputs, executor: Executor, progress: Progress) -> Model:
    """The inputs must have passed `check_training`."""
    spec = inputs.spec
    clock = Clock(spec.time_limit if spec.is_search else None, progress)
    examples = read_examples(spec, inputs.table)
    row_hashes = examples.features.row_hashes()
    plan = plan_validation(spec.validation, examples, row_hashes, spec.seed)
    bench = Workbench(examples, spec.preprocess.scale, plan.splits if plan else [])
    privacy = None
    if spec.privacy:
        # The audit holds rows out even if the validation does not.
        audited = plan or plan_validation(
            Holdout(group=spec.validation.group), examples, row_hashes, spec.seed
        )
        assert audited is not None
        bench = Workbench(examples, bench.scale, audited.splits)
        design = design_filter(spec.privacy, bench, audited.groups, spec.seed, clock)
        bench = with_filters(bench, design, executor, clock)
        privacy = audit(bench, design, executor, clock.stage(0.4))
    verdict = (
        reach_verdict(run_search(spec, bench, plan, executor, clock), plan)
        if plan
        else _unvalidated(spec, bench)
    )

    task = FinalTask(verdict.recipe, inputs.warm_start.classifier if inputs.warm_start else None)
    [(classifier, fit)] = executor.map(fit_final, bench, [task], clock.stage(1.0))
    predictor = Predictor(
        examples.classes, examples.schema, classifier, verdict.calibrator, np.sort(row_hashes)
    )
    threads, method = executor.threads(), verdict.recipe.method
    if test_rows := read_test_rows(inputs, examples):
        assessment = assess_test_rows(predictor, test_rows, threads)
    else:
        assessment = verdict.assessment or assess_training_rows(predictor, examples, threads, spec.seed)
    has_code = not isinstance(method, Softmax | CrammerSinger)
    report = assessment.report(
        fit=fit,
        calibrated=verdict.calibrator is not None,
        codebook=describe_codebook(classifier.decoder.codebook, verdict.trials, verdict.rows)
        if has_code
        else None,
        important_columns=important_columns(classifier, examples, threads, spec.seed),
        leaderboard=verdict.leaderboard,
        metric=spec.metric if spec.is_search else None,
        privacy=privacy,
        warnings=[
            *([privacy.summary] if privacy and privacy.leaks else []),
            *examples.warnings,
            *leak_warnings(examples, spec.seed),
            *_rare_class_warnings(examples),
            *verdict.warnings,
            *_convergence_warnings(fit, verdict.trials),
        ],
    )
    resolved = _resolved_spec(spec, examples, method, plan, classifier.preprocessor.scale)
    return Model(**vars(predictor), spec=resolved, report=report)


def _unvalidated(spec: TrainSpec, bench: Workbench) -> Verdict:
    assert not isinstance(spec.strategy, Auto)
    [method] = list_candidates(spec.strategy)
    return Verdict(make_recipe(method, len(bench.examples.classes), spec.seed, bench.whole_problem))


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
