"""The replies whose nested parts the client leaves as plain JSON.

A newer server may then name a strategy, column type or explanation method that this client does not know.
"""

from typing import Any

from manyway import replies


class Dataset(replies.Dataset):
    columns: list[dict[str, Any]]  # type: ignore[assignment]


class Model(replies.ModelDetails):
    spec: dict[str, Any]  # type: ignore[assignment]
    columns: list[dict[str, Any]]  # type: ignore[assignment]


class Prediction(replies.PredictReply):
    explanations: list[dict[str, Any]] | None = None  # type: ignore[assignment]
