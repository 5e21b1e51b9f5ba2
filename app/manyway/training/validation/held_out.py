"""A recipe's trials, joined into scores for rows that its machines never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from manyway.engine.codes.decoders import PLATT_BASED, Decoder
from manyway.engine.codes.encoders import correctable_errors, smallest_distance
from manyway.engine.codes.platt import fit_platt
from manyway.engine.problem import Fit
from manyway.model.report import CodebookReport
from manyway.model.scorers.pipeline import margin_row_blocks
from manyway.training.data.training_set import TrainingSet
from manyway.training.validation.splits import Split

N_PARTS = 5


@dataclass(frozen=True)
class Trial:
    """How a recipe did on the rows that one split holds out."""

    outputs: np.ndarray  # class scores, or margins if the decoder has yet to be fitted on them
    rows_right: np.ndarray  # (n_machines,)
    work_per_row: int
    fit_seconds: float
    predict_seconds: float
    converged: bool
    fit: Fit | None  # kept if the learner stopped early, for its final model


@dataclass(frozen=True)
class HeldOut:
    labels: np.ndarray
    weights: np.ndarray  # as in fitting, but 0 if the row's fold fitted no row of its class
    parts: np.ndarray  # below N_PARTS; whatever is fitted on these rows judges a part by the other parts

    def take(self, rows: np.ndarray | slice) -> "HeldOut":
        return HeldOut(self.labels[rows], self.weights[rows], self.parts[rows])


def held_out_rows(data: TrainingSet, splits: Sequence[Split], groups: np.ndarray) -> HeldOut:
    """The rows that the splits hold out, one split after another."""
    labels, n_classes = data.labels, len(data.classes)
    rows = np.concatenate([split.held_out for split in splits])
    class_was_fitted = np.concatenate(
        [
            np.bincount(labels[split.fitted], minlength=n_classes)[labels[split.held_out]] > 0
            for split in splits
        ]
    )
    weights = data.class_weights.apply(labels, data.row_weights)[rows] * class_was_fitted
    groups = np.unique(groups[rows], return_inverse=True)[1]
    return HeldOut(
        labels[rows], weights, np.random.default_rng(0).permutation(groups.max() + 1)[groups] % N_PARTS
    )


def joined_scores(decoder: Decoder, trials: Sequence[Trial], rows: HeldOut) -> np.ndarray:
    outputs = np.concatenate([trial.outputs for trial in trials])
    if decoder.name not in PLATT_BASED:
        return outputs
    scores = np.empty((len(outputs), decoder.codebook.shape[1]))
    for part in np.unique(rows.parts):
        own, others = np.flatnonzero(rows.parts == part), rows.parts != part
        fitted = _with_platt(decoder, outputs[others], rows.take(others))
        for block in margin_row_blocks(len(own), len(decoder.codebook)):
            scores[own[block]] = fitted.scores(outputs[own[block]])
    return scores


def finished_decoder(decoder: Decoder, trials: Sequence[Trial], rows: HeldOut) -> Decoder:
    if decoder.name not in PLATT_BASED:
        return decoder
    return _with_platt(decoder, np.concatenate([trial.outputs for trial in trials]), rows)


def _with_platt(decoder: Decoder, margins: np.ndarray, rows: HeldOut) -> Decoder:
    # Platt's targets count rows, so the weights must average 1.
    weights = rows.weights * np.count_nonzero(rows.weights) / (rows.weights.sum() or 1.0)
    return replace(
        decoder,
        platt=fit_platt(margins, decoder.codebook.T[rows.labels], weights),
        class_sizes=np.maximum(np.bincount(rows.labels, weights, decoder.codebook.shape[1]), 0.5),
    )


def describe_codebook(codebook: np.ndarray, trials: Sequence[Trial], rows: HeldOut | None) -> CodebookReport:
    accuracies = None
    if rows is not None:
        right = np.sum([trial.rows_right for trial in trials], axis=0)
        seen = np.abs(codebook) @ np.bincount(rows.labels, minlength=codebook.shape[1])
        accuracies = [
            part / whole if whole else None for part, whole in zip(right.tolist(), seen.tolist(), strict=True)
        ]
    return CodebookReport(
        min_distance=smallest_distance(codebook),
        correctable_errors=correctable_errors(codebook),
        machine_accuracy=accuracies,
    )
