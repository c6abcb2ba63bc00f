"""Loaded splits in PyTorch's own `DataLoader`, with no argument that concerns us.

`test_load_cases.py` sends every split of every task through a worker.
"""

import math
from importlib.util import find_spec

import numpy as np
import pytest

import mlebench_hub
from mlebench_hub.errors import DataError
from support.engines import require

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@pytest.fixture
def torch():
    require(find_spec("torch"), "PyTorch")
    import torch

    return torch


@pytest.fixture
def load(public, data_dir):
    def run(task, **options):
        if not (data_dir / task).exists():
            public(task)
        return mlebench_hub.load(task, data_dir=data_dir, edition="v1", **options)

    return run


@pytest.fixture
def first_batch(torch):
    return lambda split, **options: next(iter(torch.utils.data.DataLoader(split, 4, **options)))


@pytest.mark.parametrize("form", [None, "torch", "numpy"])
def test_a_batch_has_tensors_and_nan_for_the_labels_of_test(form, load, first_batch, torch):
    data = load("aerial-cactus-identification")
    train, test = (first_batch(split.with_format(form)) for split in data.values())
    assert train["id"] == data["train"][:4]["id"]
    assert train["has_cactus"].tolist() == data["train"][:4]["has_cactus"]
    assert train["has_cactus"].dtype == torch.int64
    assert test["has_cactus"].isnan().tolist() == [True] * 4
    assert data["test"][0]["has_cactus"] is None
    pictures = np.stack(data["test"][:4]["image"])
    assert test["image"].dtype == torch.uint8
    assert (
        test["image"].tolist()
        == (pictures if form == "numpy" else pictures.transpose(0, 3, 1, 2)).tolist()
    )


@pytest.mark.parametrize("form", [None, "torch"])
def test_the_first_axis_of_every_column_is_the_row(form, load, first_batch):
    columns = {
        "gaps": [1, None, 3, 4],
        "flags": [True, None, False, True],
        "words": ["a", None, "c", "d"],
        "pairs": [[1, 2], [3, 4], [5, 6], [7, 8]],
        "tags": [[1], [], [2, 3], None],
        "boxes": [[{"x": 1, "name": "a"}], [], [{"x": 2, "name": "b"}], None],
    }
    split = load("spaceship-titanic")["test"].select(range(4))
    for name, cells in columns.items():
        split = split.add_column(name, cells)
    batch = first_batch(split.with_format(form))
    np.testing.assert_equal(batch["gaps"].tolist(), [1, math.nan, 3, 4])
    np.testing.assert_equal(batch["flags"].tolist(), [1, math.nan, 0, 1])
    assert batch["pairs"].tolist() == columns["pairs"]
    assert [tags if tags is None else tags.tolist() for tags in batch["tags"]] == columns["tags"]
    assert (batch["words"], batch["boxes"]) == (columns["words"], columns["boxes"])


def test_whatever_is_made_of_a_split_loads_too(load, first_batch, torch):
    test = load("rsna-breast-cancer-detection", decode=True)["test"]
    for made in [
        test.filter(lambda row: row["laterality"] == "L"),
        test.filter(lambda side: side == "L", input_columns="laterality"),
        test.shuffle(seed=0).flatten_indices(),
        test.map(lambda row: {"top": row["dicom"].max()}),
        test.remove_columns("age").skip(1),
        test.train_test_split(4, seed=0)["test"],
        test.with_transform(lambda rows: rows | {"dicom": [one[None] for one in rows["dicom"]]}),
        torch.utils.data.Subset(test, range(4)),
        torch.utils.data.ConcatDataset([test.take(2), test.take(2)]),
    ]:
        batch = first_batch(made)
        assert batch["cancer"].isnan().all()
        assert (len(batch["dicom"]), batch["dicom"].dtype) == (4, torch.float32)


def test_other_rules_for_collating_are_left_alone(load, first_batch, torch):
    test = load("spaceship-titanic")["test"].select_columns(["PassengerId", "Transported"])
    assert first_batch(test, collate_fn=list, num_workers=1) == [test[at] for at in range(4)]
    with pytest.raises(TypeError, match="NoneType"):
        torch.utils.data.default_collate([dict(test[0])])


def test_a_workers_error_names_the_file(load, first_batch):
    task = "rsna-breast-cancer-detection"
    with open(path := load(task)["test"][0]["dicom"], "w") as stream:
        stream.write("not DICOM")
    with pytest.raises(DataError, match=f"Cannot decode {path}"):
        first_batch(load(task, decode=True)["test"], num_workers=1)


def test_a_spawned_worker_gives_the_same_batch(load, first_batch):
    train = load("rsna-2022-cervical-spine-fracture-detection", decode=True, folds=2)["train"]
    train = train.filter(lambda row: row["fold"] == 1)
    spawned = first_batch(train, num_workers=1, multiprocessing_context="spawn")
    assert repr(spawned) == repr(first_batch(train))
    assert spawned["slices"][0].tolist() == train[0]["slices"].tolist()
