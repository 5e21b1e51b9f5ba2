"""The arrays that the threads of one boosting run share.

`width` is the number of machines, padded to whole vectors. The rows are the fitted ones, then those held out.
They are cut into parts, each a task. The parts do not depend on the number of threads, so no sum does.
"""

from typing import NamedTuple

import numpy as np

from manyway.engine.native.simd import LANES

# A row's sketch is one vector: seven components of its gradient, and the sum of its Hessian's diagonal.
N_COMPONENTS = HESSIAN = LANES - 1
COLUMNS_PER_GROUP = 4  # whose histograms are filled in one pass over the rows


class Rows(NamedTuple):
    bins: np.ndarray  # (n_columns, n_rows), uint8
    labels: np.ndarray  # (n_rows,), int32
    weights: np.ndarray  # (n_rows,), float32
    judges: np.ndarray  # (n_rows,), int32: for a held-out row, which of the held-out losses it counts for
    part_starts: np.ndarray  # (n_parts + 1,), int64
    n_fitted_parts: int
    scores: np.ndarray  # (n_rows, width), float32
    residuals: np.ndarray  # (n_rows, width), float32: probability − target
    leaves: np.ndarray  # (n_rows,), uint8: in the newest tree
    leaf_sums: (
        np.ndarray
    )  # (n_fitted_parts, max_leaves, 2 × width + LANES), float32: gradient, Hessian, weight
    losses: np.ndarray  # (n_parts, n_judges), float64


class Loss(NamedTuple):
    is_softmax: bool  # else each machine has a logistic loss of its own
    targets: np.ndarray  # (n_classes, width), float32: 1 where a machine's probability should be, else 0
    included: np.ndarray  # shaped like `targets`: 1 where a machine learns from the class, else 0
    n_machines: int


class Sample(NamedTuple):
    """The rows that decide the next tree's splits. Each part's stand where the part's own rows begin."""

    rows: np.ndarray  # (n_fitted,), uint32
    sizes: np.ndarray  # (n_fitted_parts,), int64
    gradient_totals: np.ndarray  # (n_fitted_parts,), float64: of all the part's rows, by size
    sketches: np.ndarray  # (n_fitted, LANES), float32
    bins: np.ndarray  # (n_groups, n_fitted, COLUMNS_PER_GROUP), uint8: coarse bins of the chosen columns
    projection: (
        np.ndarray
    )  # (width, LANES), float32: from a gradient to a sketch; for under 8 machines, row 0 is a mask
    columns: np.ndarray  # (n_chosen,), int32
    shifts: np.ndarray  # (n_chosen,), int64: a coarse bin is 1 + ((bin − 1 + offset) >> shift)
    offsets: np.ndarray  # (n_chosen,), int64
    n_bins: np.ndarray  # (n_chosen,), int64: coarse ones, with the gaps'
    is_category: np.ndarray  # (n_chosen,), bool


class Tree(NamedTuple):
    """The tree being grown."""

    order: np.ndarray  # (n_fitted,), uint32: places in the sample, each leaf's together
    spare: np.ndarray  # like `order`
    bounds: np.ndarray  # (max_leaves, 2), int64: where each leaf's places start and stop in `order`
    slots: np.ndarray  # (max_leaves,), int64: which histograms are the leaf's
    histograms: np.ndarray  # (max_leaves, n_chosen, bins at most × LANES), float32: sums of sketches by bin
    gains: np.ndarray  # (n_groups, max_leaves, 16), float32: each column's best; a cache line per leaf
    best_gains: np.ndarray  # (max_leaves,), float64
    best_columns: np.ndarray  # (max_leaves,), int64
    scratch: np.ndarray  # (n_groups + 1, SCRATCH), float32
    ranking: np.ndarray  # (n_groups + 1, N_BINS), uint8: scratch for the order of a category's levels
    moves: np.ndarray  # (N_BINS,), uint8: 1 for the coarse bins that the newest split moves
    rules: np.ndarray  # (most rules, 4), uint8
    rule_columns: np.ndarray  # (most rules,), int32
    values: np.ndarray  # (max_leaves, width), float32
    leaf_weights: np.ndarray  # (max_leaves,), float32


class State(NamedTuple):
    rows: Rows
    loss: Loss
    sample: Sample
    tree: Tree
    learning_rate: float
    l2: float  # on a leaf's values
    sample_size: int  # if no row's chance had to be cut down to 1
    job: np.ndarray  # int64: what the posted tasks are to do; indexed by the names below
    sampling_rate: np.ndarray  # (1,), float64: a row's chance of being sampled, per size of its gradient
    board: np.ndarray


KIND, SEED, N_RULES, N_LEAVES, SMALLER, LARGER, JOB_SIZE = range(7)
# The kinds of job.
SUM_LEAVES, ADVANCE, SEARCH = range(3)
