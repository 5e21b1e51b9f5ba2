"""A feature for each category, with the rare ones of a varied column pooled."""

from dataclasses import dataclass

import numpy as np

from manyway.tables.schema.columns import CategoryColumn

FEW_LEVELS = 20
MOST_LEVELS = 10_000
FEWEST_ROWS = 3


@dataclass(frozen=True, eq=False)
class OneHot:
    name: str
    names: tuple[str, ...]  # of the features
    slots: np.ndarray  # the feature of each code, or −1 for none; it starts with the code UNSEEN
    means: np.ndarray  # of the features

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def treatment(self) -> str:
        pooled = ", one of them for all rare levels" if self.slots[0] >= 0 else ""
        return f"Read as a category: {self.width:,} features of 0 or 1{pooled}."

    def feature_names(self) -> list[str]:
        return list(self.names)


def fit_one_hot(column: CategoryColumn, codes: np.ndarray, weights: np.ndarray) -> OneHot:
    totals = np.bincount(codes + 1, weights, minlength=len(column.levels) + 1)[1:]
    own = np.flatnonzero(totals)
    n_seen = len(own)
    if n_seen > FEW_LEVELS:
        commonest = np.sort(np.argsort(-totals, kind="stable")[:MOST_LEVELS])
        # Weights that sum to 1 must not make every category rare.
        own = commonest[totals[commonest] >= FEWEST_ROWS * min(1.0, weights.mean()) * (1 - 1e-9)]
    names = [f"{column.name}={column.levels[code]}" if code else f"{column.name} is missing" for code in own]
    pooled = len(own) < n_seen
    slots = np.full(len(totals) + 1, len(own) if pooled else -1, np.int32)
    slots[own + 1] = np.arange(len(own))
    means = totals[own] / totals.sum()
    if pooled:
        names, means = [*names, f"{column.name} is rare"], np.append(means, 1 - means.sum())
    return OneHot(column.name, tuple(names), slots, means)
