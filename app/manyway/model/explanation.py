"""Why a row got its label, in the user's own columns and words."""

from typing import Any

from manyway.engine.linear.machines import LinearMachines
from manyway.errors import InvalidInput
from manyway.model.contributions import split_leads
from manyway.model.prediction import Prediction
from manyway.model.scorers.pipeline import Classifier
from manyway.tables.schema.features import Features

MOST_EXPLAINED_ROWS = 1000
ROWS_PER_BLOCK = 64


def explain(
    classifier: Classifier, prediction: Prediction, features: Features, n_reasons: int
) -> list[dict[str, Any]]:
    """For each row, base + the reasons' contributions + rest = lead."""
    if features.n_rows > MOST_EXPLAINED_ROWS:
        raise InvalidInput(
            "too_many_rows_to_explain",
            f"`explain` takes at most {MOST_EXPLAINED_ROWS} rows a request; send fewer, or leave it out.",
        )
    blocks = (slice(start, start + ROWS_PER_BLOCK) for start in range(0, features.n_rows, ROWS_PER_BLOCK))
    return [
        explanation
        for block in blocks
        for explanation in _explain_block(classifier, prediction.take(block), features.take(block), n_reasons)
    ]


def _explain_block(
    classifier: Classifier, prediction: Prediction, features: Features, n_reasons: int
) -> list[dict[str, Any]]:
    preprocessor, machines = classifier.preprocessor, classifier.machines
    is_linear = isinstance(machines, LinearMachines) or machines.kernel.name == "linear"
    contests = prediction.ranking[:, :2]
    leads = split_leads(classifier, preprocessor.transform(features), contests)
    shares, explanations = leads.contributions, []
    for row, (lead, base) in enumerate(zip(leads.sizes.tolist(), leads.bases.tolist(), strict=True)):
        own = slice(*shares.indptr[row : row + 2])
        reasons = preprocessor.attribute(
            features.take(slice(row, row + 1)), shares.indices[own], shares.data[own]
        )
        strongest = sorted(reasons, key=lambda reason: -abs(reason.contribution))[:n_reasons]
        explanations.append(
            {
                "method": "exact" if is_linear else "integrated_gradients",
                "versus": prediction.classes[contests[row, 1]],
                "lead": lead,
                "base": base,
                "reasons": [
                    {
                        "column": reason.column,
                        "value": reason.value,
                        "word": reason.word,
                        "contribution": reason.contribution,
                    }
                    for reason in strongest
                ],
                "rest": lead - base - sum(reason.contribution for reason in strongest),
            }
        )
    return explanations
