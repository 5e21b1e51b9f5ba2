"""Why a row got its label, in the user's own columns and words."""

from dataclasses import asdict, replace
from typing import Any

from manyway.errors import InvalidInput
from manyway.matrix import row_blocks
from manyway.model.prediction import Prediction
from manyway.model.scorers.scorer import Attribution, Scorer
from manyway.tables.encode.encoder import Reason
from manyway.tables.schema.features import Features

MOST_EXPLAINED_ROWS = 1000
ROWS_PER_BLOCK = 64  # bounds the memory that a kernel model's explanations take


def explain(
    scorer: Scorer, prediction: Prediction, features: Features, n_reasons: int
) -> list[dict[str, Any]]:
    """For each row, base + the reasons' contributions + rest = lead."""
    if features.n_rows > MOST_EXPLAINED_ROWS:
        raise InvalidInput(
            "too_many_rows_to_explain",
            f"`explain` takes at most {MOST_EXPLAINED_ROWS} rows a request; send fewer, or leave it out.",
        )
    explanations = []
    for block in row_blocks(features.n_rows, 1, ROWS_PER_BLOCK):
        rows, contests = features.take(block), prediction.ranking[block, :2]
        parts = scorer.attribute(rows, contests)
        for row, runner_up in enumerate(contests[:, 1]):
            lead = sum(float(part.leads[row]) for part in parts)
            base = sum(float(part.bases[row]) for part in parts)
            reasons = _reasons(parts, rows.take(slice(row, row + 1)), row)[:n_reasons]
            explanations.append(
                {
                    "method": "+".join(dict.fromkeys(part.method for part in parts)),
                    "versus": prediction.classes[runner_up],
                    "lead": lead,
                    "base": base,
                    "reasons": list(map(asdict, reasons)),
                    "rest": lead - base - sum(reason.contribution for reason in reasons),
                }
            )
    return explanations


def _reasons(parts: list[Attribution], cells: Features, row: int) -> list[Reason]:
    """One for each column or word, the strongest first."""
    merged: dict[tuple[str, str | None], Reason] = {}
    for part in parts:
        shares = part.contributions
        own = slice(*shares.indptr[row : row + 2])
        for reason in part.preprocessor.reasons(cells, shares.indices[own], shares.data[own]):
            if earlier := merged.get(key := (reason.column, reason.word)):
                value = reason.value if earlier.value is None else earlier.value
                reason = replace(reason, value=value, contribution=earlier.contribution + reason.contribution)
            merged[key] = reason
    return sorted(merged.values(), key=lambda reason: -abs(reason.contribution))
