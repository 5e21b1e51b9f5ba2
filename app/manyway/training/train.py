"""A training job from start to end: search or validate, calibrate, fit, report."""

import numpy as np

from manyway.model.model import Model, Predictor
from manyway.model.report import FitReport
from manyway.model.scorers.blend import BlendScorer
from manyway.model.scorers.pipeline import Pipeline
from manyway.model.scorers.scorer import Scorer
from manyway.spec import (
    Auto,
    AutoValidation,
    Blend,
    Holdout,
    Reduction,
    Scale,
    TrainSpec,
)
from manyway.tables.sentences.vectors import embed_columns
from manyway.tables.table import listed
from manyway.training.check import read_test_rows
from manyway.training.clock import Clock
from manyway.training.data.training_set import TrainingInputs, TrainingSet, read_training_set
from manyway.training.executor import Executor, Progress
from manyway.training.fitting.candidates import list_candidates
from manyway.training.fitting.folds import Folds
from manyway.training.fitting.recipes import make_recipe
from manyway.training.fitting.tasks import FinalTask, fit_final
from manyway.training.privacy.audit import audit
from manyway.training.privacy.filters import design_filter, with_filters
from manyway.training.report.evaluate import assess_test_rows, assess_training_rows
from manyway.training.report.importance import important_columns
from manyway.training.report.leaks import leak_warnings
from manyway.training.search.run import run_search
from manyway.training.search.selection import Member, Selection, select
from manyway.training.validation.held_out import Trial, describe_codebook
from manyway.training.validation.plan import Plan, plan_validation

RARE_CLASS_ROWS = 5


def train(inputs: TrainingInputs, executor: Executor, progress: Progress) -> Model:
    """The inputs must have passed `check_training`."""
    spec = inputs.spec
    clock = Clock(spec.time_limit if spec.is_search else None, progress)
    data = read_training_set(spec, inputs.table)
    test_rows = read_test_rows(inputs, data)
    if encoder := data.features.text_encoder:
        # Before the rows are split or sent to a cluster, so that no fold embeds anything.
        texts = [*data.features.texts.values(), *(test_rows.features.texts.values() if test_rows else [])]
        embed_columns(texts, encoder, executor.threads, clock.stage(0.3))
    row_hashes = data.features.row_hashes()
    plan = plan_validation(spec.validation, data, row_hashes, spec.seed)
    folds = Folds(data, spec.preprocess.scale, plan.splits if plan else [])
    privacy = None
    if spec.privacy:
        # The audit holds rows out even if the validation does not.
        audited = plan or plan_validation(Holdout(group=spec.validation.group), data, row_hashes, spec.seed)
        assert audited is not None
        folds = Folds(data, folds.scale, audited.splits)
        design = design_filter(spec.privacy, folds, audited.groups, spec.seed, clock)
        folds = with_filters(folds, design, executor, clock)
        privacy = audit(folds, design, executor, clock.stage(0.4))
    selection = (
        select(run_search(spec, folds, plan, executor, clock), plan) if plan else _unvalidated(spec, folds)
    )

    warm_start = inputs.warm_start.scorer if inputs.warm_start else None
    pipelines, fit = _fit_members(selection, warm_start, folds, executor, clock)
    weights = np.array([member.weight for member in selection.members if member.weight])
    scorer = BlendScorer(tuple(pipelines), weights) if selection.is_blend else pipelines[0]
    predictor = Predictor(data.classes, data.schema, scorer, selection.calibrator, np.sort(row_hashes))
    threads, first = executor.threads(), selection.members[0]
    if test_rows:
        assessment = assess_test_rows(predictor, test_rows, threads)
    else:
        assessment = selection.assessment or assess_training_rows(predictor, data, threads, spec.seed)
    has_code = isinstance(first.recipe.method, Reduction) and not selection.is_blend
    report = assessment.report(
        fit=fit,
        calibrated=selection.calibrator is not None,
        codebook=describe_codebook(first.recipe.decoder.codebook, first.trials, selection.rows)
        if has_code
        else None,
        important_columns=important_columns(scorer, data.features, threads, spec.seed),
        leaderboard=selection.leaderboard,
        metric=spec.metric if spec.is_search else None,
        privacy=privacy,
        warnings=[
            *([privacy.summary] if privacy and privacy.leaks else []),
            *data.warnings,
            *leak_warnings(data, spec.seed),
            *_rare_class_warnings(data),
            *selection.warnings,
            *_convergence_warnings(fit, [trial for member in selection.members for trial in member.trials]),
        ],
    )
    resolved = _resolved_spec(
        spec, data, selection, plan, {each.view.preprocessor.scale for each in pipelines}
    )
    return Model(**vars(predictor), spec=resolved, report=report)


def _unvalidated(spec: TrainSpec, folds: Folds) -> Selection:
    assert not isinstance(spec.strategy, Auto)
    recipes = [
        make_recipe(method, len(folds.data.classes), spec.seed, folds.all_rows)
        for method in list_candidates(spec.strategy)
    ]
    weights = spec.strategy.weights if isinstance(spec.strategy, Blend) else None
    members = [Member(recipe, weight, []) for recipe, weight in zip(recipes, weights or [1.0], strict=True)]
    return Selection(members, is_blend=weights is not None)


def _fit_members(
    selection: Selection, warm_start: Scorer | None, folds: Folds, executor: Executor, clock: Clock
) -> tuple[list[Pipeline], FitReport]:
    """Those that have a weight, on all rows."""
    tasks = [
        FinalTask(member.recipe, warm_start, member.trials) for member in selection.members if member.weight
    ]
    pipelines, fits = zip(*executor.map(fit_final, folds, tasks, clock.stage(1.0)), strict=True)
    return list(pipelines), FitReport(
        seconds=sum(fit.seconds for fit in fits),
        objective=sum(fit.objective for fit in fits),
        converged=all(fit.converged for fit in fits),
        machines=sum(fit.machines for fit in fits),
    )


def _rare_class_warnings(data: TrainingSet) -> list[str]:
    counts = np.bincount(data.labels, minlength=len(data.classes))
    rare = [data.classes[code] for code in np.flatnonzero(counts < RARE_CLASS_ROWS)]
    if not rare:
        return []
    return [
        f"Rare classes, with fewer than {RARE_CLASS_ROWS} rows: {listed(rare, 20)}. "
        "They can hardly be learned or measured; add rows or merge them."
    ]


def _convergence_warnings(final: FitReport, trials: list[Trial]) -> list[str]:
    advice = "raise `max_iter`, lower `C` or let the features be scaled; for trees, raise `learning_rate`."
    if not final.converged:
        return [f"The fit stopped before it converged; {advice}"]
    if not all(trial.converged for trial in trials):
        return [f"The final fit converged, but a fit in validation did not; {advice}"]
    return []


def _resolved_spec(
    spec: TrainSpec, data: TrainingSet, selection: Selection, plan: Plan | None, scales: set[Scale]
) -> TrainSpec:
    """The spec with every `auto` and default spelled out. `spec` may be a request with further fields."""
    fields = {name: getattr(spec, name) for name in TrainSpec.model_fields}
    fields["target"] = data.target
    methods, weights = zip(
        *((member.recipe.method, member.weight) for member in selection.members), strict=True
    )
    fields["strategy"] = (
        Blend(members=list(methods), weights=list(weights)) if selection.is_blend else methods[0]
    )
    # A view that does not scale leaves `auto` as it is, and so does one that no other scale would match.
    scale = scales.pop() if len(scales) == 1 else spec.preprocess.scale
    fields["preprocess"] = spec.preprocess.but(scale=scale, text=data.features.text_method)
    if plan and isinstance(spec.validation, AutoValidation):
        fields["validation"] = plan.method
    return TrainSpec(**fields)
