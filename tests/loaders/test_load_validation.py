"""The rows that are set aside for validation."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_hub.loaders import validation
from mlebench_hub.loaders.loader import Holdout

shares = st.floats(0.05, 0.5)
seeds = st.integers(-(2**70), 2**70)


def held_out(share=0.1, seed=0, **columns):
    holdout = Holdout("group" if "group" in columns else None)
    classes = [name for name in columns if name.startswith("label")]
    masks = validation.held_out(pa.table(columns), holdout, classes, share, seed)
    return np.concatenate(list(masks))


def test_a_seed_gives_the_same_rows_in_every_release():
    assert np.flatnonzero(held_out(row=range(50))).tolist() == [16, 17, 40, 41, 46]
    assert np.flatnonzero(held_out(seed=1, row=range(50))).tolist() == [1, 25, 39, 41, 42]
    patients = [f"patient {row // 2}" for row in range(40)]
    assert np.flatnonzero(held_out(group=patients)).tolist() == [6, 7, 32, 33]


@given(st.lists(st.integers(20, 200), min_size=1, max_size=6), shares, seeds)
def test_each_class_gives_its_share(sizes, share, seed):
    labels = np.repeat(range(len(sizes)), sizes)
    held = held_out(share, seed, label=labels)
    assert abs(held.sum() - share * len(labels)) <= 0.501
    taken = np.bincount(labels[held], minlength=len(sizes))
    assert np.abs(taken - share * np.array(sizes)).max() < 2


@given(st.lists(st.integers(1, 3), max_size=30), shares, seeds)
def test_rare_classes_stay_in_train(sizes, share, seed):
    labels = np.repeat(range(len(sizes) + 1), [100, *sizes])
    held = held_out(share, seed, label=labels)
    assert set(labels[~held]) == set(labels)
    assert abs(held.sum() - share * len(labels)) <= 0.501


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 3)), min_size=1), shares, seeds)
def test_groups_stay_whole_whatever_the_blocks(rows, share, seed):
    groups, labels = map(np.array, zip(*rows, (31, 0), strict=True))
    held = held_out(share, seed, group=groups, label=labels)
    assert 0 < held.sum() < len(held)
    assert not set(groups[held]) & set(groups[~held])
    assert abs(held.sum() - share * len(held)) <= max(Counter(groups).values())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(validation, "BLOCK_ROWS", 3)
        assert (held_out(share, seed, group=groups, label=labels) == held).all()


@given(seeds)
def test_the_few_patients_with_a_finding_reach_both_sides(seed):
    patients = np.repeat(range(200), 4)
    has_cancer = (np.arange(800) % 80 == 0).astype(int)
    held = held_out(0.2, seed, group=patients, label=has_cancer)
    assert (held.sum(), has_cancer[held].sum()) == (160, 2)


@given(seeds)
def test_tag_sets_are_stratified_by_their_rarest_tag(seed):
    tags = [[0, 1]] * 10 + [[0]] * 80 + [[]] * 10
    held = held_out(seed=seed, labels=tags)
    assert (held[:10].sum(), held[10:90].sum(), held[90:].sum()) == (1, 8, 1)


def test_rows_without_a_group_stand_alone():
    assert held_out(0.3, group=pa.nulls(100, pa.float64())).sum() == 30
