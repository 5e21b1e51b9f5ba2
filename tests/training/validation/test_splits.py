import numpy as np
import pytest

from manyway.training.validation.splits import fold_splits, holdout_split

LABELS = np.repeat([0, 1, 2, 3], [103, 40, 6, 1])
UNGROUPED = np.arange(len(LABELS))


def test_folds_share_out_every_class_evenly():
    splits = fold_splits(LABELS, UNGROUPED, 5, seed=0)
    counts = np.array([np.bincount(LABELS[split.held_out], minlength=4) for split in splits])
    assert np.ptp(counts, axis=0).max() == 1
    assert np.ptp(counts.sum(axis=1)) == 0


@pytest.mark.parametrize("fraction", [1e-9, 0.2, 0.5, 1 - 1e-9])
def test_a_holdout_takes_its_share_of_every_class_and_leaves_no_side_empty(fraction):
    split = holdout_split(LABELS, UNGROUPED, fraction, seed=0)
    held_out = np.bincount(LABELS[split.held_out], minlength=4)
    assert np.abs(held_out - fraction * np.bincount(LABELS)).max() <= 1
    assert min(len(split.fitted), len(split.held_out)) >= 1


@pytest.mark.parametrize("seed", range(20))
def test_groups_are_never_split_and_each_row_is_held_out_once(seed):
    rng = np.random.default_rng(seed)
    groups = np.unique(rng.integers(2 + seed, size=len(LABELS)), return_inverse=True)[1]
    folds = fold_splits(LABELS, groups, 5, seed)
    assert sorted(np.concatenate([split.held_out for split in folds])) == list(UNGROUPED)
    for split in [*folds, holdout_split(LABELS, groups, 0.2, seed)]:
        assert sorted([*split.fitted, *split.held_out]) == list(UNGROUPED)
        assert len(split.fitted) and len(split.held_out)
        assert not set(groups[split.fitted]) & set(groups[split.held_out])


def test_the_seed_decides_the_split():
    first, same, other = (holdout_split(LABELS, UNGROUPED, 0.2, seed).held_out.tolist() for seed in (0, 0, 1))
    assert first == same != other
