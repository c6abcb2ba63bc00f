"""`--mount` must not give labels away, however the folder is named or linked."""

import os
from pathlib import Path

import pytest

from mlebench_hub.errors import UsageError
from mlebench_hub.groups.plan import Mount
from mlebench_hub.runner.sandboxes.mounts import check_mount, parse_mount

FILES = (
    "ours/data/mine/prepared/public/train.csv",
    "theirs/data/custom/prepared/private/test.csv",
    "theirs/data/custom/raw/train.csv",
    "downloads/spaceship-titanic.zip",
    "store/Lab-Private/task.tar.zst",
    "old-cache/datasets--lab--labels/blobs/a",
    "cache/hub/models--bert/blobs/a",
    "user/.kaggle/kaggle.json",
    "disk2/answers/test.csv",
    "weights/bert/bert.zip",
    "weights/raw/model.pt",
    "weights/private/model.pt",
)


@pytest.fixture
def check(tmp_path, monkeypatch):
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "ours/data/mine/prepared/private").symlink_to(tmp_path / "disk2/answers")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return lambda name: check_mount(Mount(tmp_path / name, "/m"), [tmp_path / "ours/data"])


@pytest.mark.parametrize(
    "name",
    [
        *("ours", "ours/data", "ours/data/mine/prepared/public", "disk2"),
        *("theirs", "theirs/data/custom/prepared/private", "theirs/data/custom/raw", "downloads"),
        *("store", "store/Lab-Private", "old-cache", "cache", "cache/hub", "user"),
    ],
)
def test_a_folder_that_exposes_labels_is_refused_by_any_name(check, tmp_path, name):
    (tmp_path / "alias").symlink_to(tmp_path / name)
    for way in (name, "alias"):
        with pytest.raises(UsageError, match="would expose"):
            check(way)


@pytest.mark.parametrize(
    "target", ["ours", "theirs/data/custom", "theirs/data/custom/prepared/private/test.csv"]
)
def test_so_is_one_with_a_link_to_them(check, tmp_path, target):
    (tmp_path / "weights/bert/link").symlink_to(tmp_path / target)
    with pytest.raises(UsageError, match="would expose"):
        check("weights")


def test_weights_pass_even_in_a_hub_cache_but_a_way_to_a_daemon_does_not(check, tmp_path):
    (tmp_path / "weights/loop").symlink_to("loop")
    (tmp_path / "cache/hub/models--bert/model").symlink_to("blobs/a")
    check("weights")
    check("cache/hub/models--bert")
    os.mkfifo(tmp_path / "weights/pipe")
    with pytest.raises(UsageError, match="socket, pipe or device"):
        check("weights")


def test_a_mount_is_read_as_people_type_it(tmp_path, monkeypatch):
    (weights := tmp_path / "weights").mkdir()
    monkeypatch.chdir(tmp_path)
    assert parse_mount("weights/:/w") == Mount(weights, "/w")
    assert parse_mount("/usr/share/") == Mount(Path("/usr/share").resolve(), "/usr/share")
    assert parse_mount(" ./weights : //models/a/../b/:ro") == Mount(weights, "/models/b")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("missing", "no folder"),
        (":/models", "no folder"),
        (".:models", "absolute"),
        (".:/models:rw", "read-only"),
        *((f".:{target}", "needs that path") for target in ("/", "/home", "/home/data/a", "/tmp")),
    ],
)
def test_a_mount_that_cannot_work_is_refused(text, words):
    with pytest.raises(UsageError, match=words):
        parse_mount(text)
