"""The folds of `load(folds=)`."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlebench_hub
from mlebench_hub.errors import UsageError
from mlebench_hub.loaders import validation
from mlebench_hub.loaders.labels import Classes
from mlebench_hub.loaders.loader import Holdout, Loader

MELANOMA = "siim-isic-melanoma-classification"

counts = st.integers(2, 7)
seeds = st.integers(-(2**70), 2**70)


def folds(count=5, seed=0, strict=True, **columns):
    kinds = {"label": Classes(), "target": pa.float64()}
    loader = Loader(
        labels={name: kinds[name] for name in columns if name in kinds},
        holdout=Holdout("group" if "group" in columns else None, strict=strict),
    )
    table = pa.table(columns)
    blocks = validation.fold_numbers(table, np.ones(len(table), bool), loader, count, seed)
    return np.concatenate(list(blocks))


def digits(numbers):
    return "".join(map(str, numbers))


def test_a_seed_gives_the_same_folds_in_every_release():
    labels = [int(row % 3 == 0) for row in range(30)]
    patients = [f"patient {row * row // 60}" for row in range(30)]
    assert digits(folds(label=labels)) == "324444412121103010013234332200"
    assert digits(folds(seed=1, label=labels)) == "004121303442002233131414312240"
    assert digits(folds(label=labels, group=patients)) == "000000004443331122144233412211"
    assert digits(folds(target=np.sin(np.arange(30)).round(2))) == "344403210440131201202212413303"


@settings(max_examples=40)
@given(st.lists(st.integers(1, 60), max_size=8), counts, seeds)
def test_rows_and_each_class_are_divided_evenly(sizes, count, seed):
    labels = np.repeat(range(len(sizes) + 1), [7, *sizes])
    numbers = folds(count, seed, label=labels)
    for some in [numbers, *(numbers[labels == label] for label in set(labels))]:
        assert np.ptp(np.bincount(some, minlength=count)) <= 1


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 3))), counts, seeds)
def test_groups_stay_whole_and_no_fold_is_empty_whatever_the_blocks(rows, count, seed):
    groups, labels = map(np.array, zip(*rows, *((group, 0) for group in range(7)), strict=True))
    numbers = folds(count, seed, group=groups, label=labels)
    assert set(numbers) == set(range(count))
    assert len(set(zip(groups, numbers, strict=True))) == len(set(groups))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(validation, "BLOCK_ROWS", 3)
        assert (folds(count, seed, group=groups, label=labels) == numbers).all()


@pytest.mark.parametrize("seed", range(5))
def test_rare_findings_are_spread_evenly_over_patients_of_any_size(seed):
    random = np.random.default_rng(seed)
    patients = np.repeat(range(300), random.geometric(0.06, 300))
    labels = (random.random(len(patients)) < random.beta(0.2, 9, 300)[patients]).astype(int)
    numbers = folds(5, seed, group=patients, label=labels)
    assert np.ptp(np.bincount(numbers, labels)) <= 2
    assert np.ptp(np.bincount(numbers)) < 0.01 * len(labels)
    assert (numbers == folds(5, seed + 1, group=patients, label=labels)).mean() < 0.4


def test_a_numeric_target_is_stratified_by_decile():
    targets = np.random.default_rng(0).lognormal(size=500)
    highest = folds(target=targets)[np.argsort(targets)[-40:]]
    assert np.bincount(highest).min() >= 6


def test_rows_without_a_group_stand_alone_and_a_loose_group_may_be_cut():
    assert np.bincount(folds(group=pa.nulls(10, pa.string()))).tolist() == [2] * 5
    assert np.bincount(folds(strict=False, group=["a"] * 10)).tolist() == [2] * 5


def test_too_few_rows_or_groups_are_refused():
    with pytest.raises(UsageError, match=r"5 folds need as many rows, and train has 4\..*folds=4"):
        folds(label=[0] * 4)
    with pytest.raises(
        UsageError, match=r"as many groups \(by group\), and train has 1\..*without"
    ):
        folds(group=["a"] * 10)


@pytest.mark.parametrize("count", [1, 0, -3, 2.5, "5", True, False])
def test_folds_must_be_two_or_more(count, data_dir):
    with pytest.raises(UsageError, match=f"folds={count!r} is not a whole number of 2 or more"):
        mlebench_hub.load(MELANOMA, data_dir=data_dir, folds=count)


@pytest.mark.parametrize("share", [None, 0.2])
def test_folds_add_a_column_to_train_and_change_nothing_else(share, public, data_dir):
    public(MELANOMA)

    def load(**options):
        splits = mlebench_hub.load(MELANOMA, data_dir=data_dir, validation=share, **options)
        return {name: split.with_format("arrow")[:].to_pydict() for name, split in splits.items()}

    folded = load(folds=3)
    numbers, patients = folded["train"].pop("fold"), folded["train"]["patient_id"]
    assert folded == load()
    assert set(numbers) == {0, 1, 2}
    assert len(set(zip(patients, numbers, strict=True))) == len(set(patients))
    assert np.ptp(list(Counter(numbers).values())) <= max(Counter(patients).values())
    assert load(folds=3)["train"]["fold"] == numbers != load(folds=3, seed=1)["train"]["fold"]
    assert set(load(folds=4)["train"]["fold"]) == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("task", "names"),
    [
        (MELANOMA, None),
        ("rsna-breast-cancer-detection", "'density', 'difficult_negative_case', 'invasive'"),
        ("the-icml-2013-whale-challenge-right-whale-redux", "use 'clip' as input"),
    ],
)
def test_columns_that_would_flatter_a_fold_are_named(task, names, public, data_dir, caplog):
    public(task)
    mlebench_hub.load(task, data_dir=data_dir, edition="v1", folds=2)
    assert names in caplog.text if names else not caplog.text


def test_a_custom_task_gets_folds_unless_it_has_its_own(tmp_path, data_dir):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "task.toml").write_text('targets = ["y"]\nmetric = "accuracy"')
    (folder := data_dir / "mine" / "prepared" / "public").mkdir(parents=True)
    (folder / "sample_submission.csv").write_text("id,y\n9,a\n")

    def load(column):
        rows = (f"{row},{row},{'ab'[row < 2]}\n" for row in range(6))
        (folder / "train.csv").write_text(f"id,{column},y\n" + "".join(rows))
        return mlebench_hub.load("mine", data_dir=data_dir, task_dirs=tmp_path / "mine", folds=2)

    train = load("x")["train"]
    assert Counter(zip(train["y"], train["fold"], strict=True)) == {
        (0, 0): 2, (0, 1): 2, (1, 0): 1, (1, 1): 1
    }  # fmt: skip
    with pytest.raises(UsageError, match="has a column `fold` of its own"):
        load("fold")
