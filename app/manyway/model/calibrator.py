"""From scores to probabilities and label sets, as learned from held-out rows."""

from dataclasses import dataclass

import numpy as np

# Ranks are kept this many to a tenfold step, so a set misses at most 1% less often than it may.
RANKS_PER_DECADE = 250


@dataclass(frozen=True)
class Curve:
    """Log-odds against the runner-up: a broken line of the label's lead, and a straight one for the rest."""

    leads: np.ndarray  # rising from 0: the top score less the second
    log_odds: np.ndarray  # rising from 0
    trailing_slope: float

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        ranked = np.sort(scores, axis=1)
        second, top = ranked[:, -2:-1], ranked[:, -1:]
        # Against the label instead, so that nothing overflows.
        log_odds = np.subtract(scores, second, dtype=np.float64)
        log_odds *= self.trailing_slope
        log_odds -= np.interp(top - second, self.leads, self.log_odds)
        log_odds[scores == top] = 0
        return _normalised(log_odds)


@dataclass(frozen=True)
class Cutoffs:
    """Order statistics of the probabilities that held-out rows gave their true class."""

    n_rows: int
    ranks: np.ndarray  # rising from 0
    probabilities: np.ndarray  # the rank-th smallest; 0 for rank 0

    @classmethod
    def of(cls, true_probabilities: np.ndarray) -> "Cutoffs":
        n_rows = len(true_probabilities)
        steps = 10 ** np.arange(0, np.log10(n_rows + 1), 1 / RANKS_PER_DECADE)
        ranks = np.unique(np.append(steps, [0, n_rows]).astype(np.int64).clip(max=n_rows))
        return cls(n_rows, ranks, np.append(0.0, np.sort(true_probabilities))[ranks])

    def at(self, coverage: float) -> float:
        """The least probability of a class in a label set."""
        kept = np.searchsorted(self.ranks, conformal_rank(self.n_rows, coverage), side="right") - 1
        return float(self.probabilities[kept])

    def label_sets(
        self, probabilities: np.ndarray, coverage: float, cutoffs: np.ndarray | None = None
    ) -> np.ndarray:
        """(n_rows, n_classes): which classes are in each row's set. `cutoffs` gives each row its own.

        Where no class reaches the cutoff, the likeliest are taken until their probabilities add up to the
        coverage. A row keeps those at any higher coverage, so that sets only grow with it.
        """
        falling = -np.sort(-probabilities, axis=1)
        rank = self.ranks[np.searchsorted(self.probabilities, falling[:, 0], side="right") - 1]
        # The highest coverage at which no class of the row reaches the cutoff.
        doubted_up_to = 1 - (rank + 1) / (self.n_rows + 1)
        wanted = np.minimum(coverage, doubted_up_to)[:, None]
        last = (np.cumsum(falling[:, :-1], axis=1) < wanted).sum(axis=1)
        least = falling[np.arange(len(last)), last]
        return probabilities >= np.minimum(self.at(coverage) if cutoffs is None else cutoffs, least)[:, None]


@dataclass(frozen=True)
class Calibrator:
    curve: Curve
    cutoffs: Cutoffs


def conformal_rank(n_rows: int, coverage: float) -> int:
    """A new row falls below the row of this rank at most 1 − coverage of the time. 0 if no row will do."""
    return min(n_rows, int((n_rows + 1) * (1 - coverage) + 1e-9))  # 1 − 0.9 is a hair under 0.1


def to_probabilities(scores: np.ndarray, calibrator: Calibrator | None) -> np.ndarray:
    """Without a calibrator, the softmax of the scores."""
    if calibrator:
        return calibrator.curve.probabilities(scores)
    return _normalised(scores - scores.max(axis=1, keepdims=True))


def _normalised(log_odds: np.ndarray) -> np.ndarray:
    odds = np.exp(log_odds, out=log_odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
