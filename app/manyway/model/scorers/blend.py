"""A scorer made of scorers: its class scores are a weighted sum of theirs."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import TYPE_CHECKING

import numpy as np

from manyway.model.scorers.scorer import Attribution, Parameters, Scorer
from manyway.model.scorers.view import View
from manyway.spec import Label
from manyway.stored import require, require_array
from manyway.tables.schema.features import Features
from manyway.tables.schema.schema import Schema

if TYPE_CHECKING:
    from manyway.onnx_graph import Graph, Tensor


@dataclass(frozen=True)
class BlendScorer(Scorer):
    members: tuple[Scorer, ...]
    weights: np.ndarray  # (n_members,)

    def scores(self, features: Features, threads: int = 1) -> np.ndarray:
        return reduce(add, (weight * member.scores(features, threads) for member, weight in self._weighted))

    def attribute(self, features: Features, contests: np.ndarray, threads: int = 1) -> list[Attribution]:
        return [
            replace(
                part,
                leads=weight * part.leads,
                bases=weight * part.bases,
                contributions=weight * part.contributions,
            )
            for member, weight in self._weighted
            for part in member.attribute(features, contests, threads)
        ]

    @property
    def filtered_view(self) -> View | None:
        """All members stand behind the same filter."""
        return self.members[0].filtered_view

    @property
    def work_per_row(self) -> int:
        return sum(member.work_per_row for member in self.members)

    @property
    def cells_to_explain(self) -> int:
        return sum(member.cells_to_explain for member in self.members)

    def treatments(self, schema: Schema) -> dict[str, str]:
        by_member = [member.treatments(schema) for member in self.members]
        return {name: " ".join(dict.fromkeys(each[name] for each in by_member)) for name in by_member[0]}

    def parameters(self, classes: list[Label]) -> Parameters:
        members = [member.parameters(classes) for member in self.members]
        return Parameters.model_construct(
            classes=classes,
            weights=None,
            support_vectors=None,
            features=list(dict.fromkeys(name for member in members for name in member.features)),
            codebook=[],
            intercepts=[],
            offsets=[],
            scales=[],
            members=members,
            member_weights=self.weights.tolist(),
        )

    def warm_up(self) -> None:
        for member in self.members:
            member.warm_up()

    def check(self, schema: Schema, n_classes: int) -> None:
        require(self.members, "the blend")
        require_array(self.weights, (len(self.members),), "the blend's weights")
        require((self.weights >= 0).all(), "the blend's weights")
        for member in self.members:
            member.check(schema, n_classes)
            require((member.filtered_view is None) == (self.filtered_view is None), "the filter")

    def to_onnx(self, graph: "Graph", schema: Schema) -> "Tensor":
        return reduce(add, (member.to_onnx(graph, schema) * weight for member, weight in self._weighted))

    @property
    def _weighted(self) -> list[tuple[Scorer, float]]:
        return list(zip(self.members, self.weights.tolist(), strict=True))
