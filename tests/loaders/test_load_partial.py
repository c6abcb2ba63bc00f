"""Loading a tree that `pull --include` left partial."""

import pytest

import mlebench_hub
from mlebench_hub.errors import DataError

EYES, PLANTS = "aptos2019-blindness-detection", "plant-seedlings-classification"


@pytest.fixture
def pull(case, data_dir, tmp_path):
    """Pull a part of a case's data into the data dir."""

    def pull(task, *patterns):
        repo = tmp_path / "repo"
        if not (tmp_path / "source" / task).exists():
            (case(task).put_prepared(tmp_path / "source") / "public/unwanted").touch()
            mlebench_hub.push_tasks(task, repo=repo, data_dir=tmp_path / "source", edition="v1")
        [outcome] = mlebench_hub.pull_tasks(task, repo=repo, data_dir=data_dir, include=patterns)
        assert "partial" in outcome.message

    return pull


def test_the_tables_load_without_the_pictures(pull, data_dir, caplog):
    pull(EYES, "*.csv")
    splits = mlebench_hub.load(EYES, data_dir=data_dir, validation=0.3)
    held = splits["validation"]

    assert held.column_names == ["id_code", "diagnosis"] and "without 'image'" in caplog.text
    assert mlebench_hub.evaluate(EYES, held, held["diagnosis"], data_dir=data_dir) == 1
    pull(EYES, "*.png")
    assert mlebench_hub.load(EYES, data_dir=data_dir)["test"][0]["image"].size


def test_some_files_never_pass_for_all_of_them(pull, data_dir):
    pull(PLANTS, "*.csv", "test", "train/[B-C]*")
    with pytest.raises(DataError, match=r"is partial.* needs 'train/\*/\*'"):
        mlebench_hub.load(PLANTS, data_dir=data_dir)
