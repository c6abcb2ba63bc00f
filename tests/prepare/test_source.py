import pandas as pd
import pytest

from mlebench_hub.errors import DataError
from mlebench_hub.prepare import Source
from support.preparing import put, zip_of

MEMBERS = {
    "train/b/2.jpg": b"two",
    "train/a/10.jpg": b"ten",
    "train/a/1.jpg": b"one",
    "train/Z.jpg": b"",
    "train.csv": b"id,code\n1,007\n10,NA\n",
    "train_extra/[x].json": b'{"a": [1]}',
    "inner.zip": zip_of({"./deep/file": b"deep"}),
}


@pytest.fixture(params=["zip", "folder"])
def raw(request, tmp_path):
    if request.param == "zip":
        return Source(put(tmp_path / "raw.zip", zip_of(MEMBERS)), tmp_path)
    for name, content in MEMBERS.items():
        put(tmp_path / "raw" / name, content)
    return Source(tmp_path / "raw", tmp_path)


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("train/*.jpg", ["Z.jpg"]),
        ("train/*/*.jpg", ["1.jpg", "10.jpg", "2.jpg"]),
        ("**/*.jpg", ["Z.jpg", "1.jpg", "10.jpg", "2.jpg"]),
        ("train*", ["train.csv"]),
        ("*/[x].json", ["[x].json"]),
        ("nothing/*", []),
    ],
)
def test_glob_lists_in_code_point_order(pattern, names, raw):
    assert [file.name for file in raw.glob(pattern)] == names


def test_a_folder_is_listed_without_its_namesakes(raw):
    assert list(raw.tree("train")) == ["Z.jpg", "a/1.jpg", "a/10.jpg", "b/2.jpg"]
    assert raw.folders("train") == ["a", "b"]
    assert "train.csv" in raw
    assert "train" not in raw


def test_files_follow_the_rows(raw):
    ten, one = raw.files("train/{}/{}.jpg", ["a", "a"], pd.Series([10, 1]))

    assert (ten.stem, ten.folder_name, ten.size) == ("10", "a", 3)
    assert one.read_bytes() == b"one"


def test_every_way_of_reading_gives_the_content(raw):
    assert raw.open("train.csv").readlines() == MEMBERS["train.csv"].splitlines(keepends=True)
    assert raw.open("train/Z.jpg").read() == b""
    assert raw.local_path("train/b/2.jpg").read_bytes() == b"two"
    assert raw.read_json("train_extra/[x].json") == {"a": [1]}
    assert raw.read_csv("train.csv")["code"][0] == 7
    assert raw.read_csv("train.csv", text=["code"])["code"][0] == "007"
    assert raw.archive("inner.zip").read_bytes("deep/file") == b"deep"


@pytest.mark.parametrize("method", ["file", "tree", "archive", "read_csv"])
def test_what_is_missing_is_named(method, raw):
    with pytest.raises(DataError, match="is missing 'zzz"):
        getattr(raw, method)("zzz")


def test_only_a_file_that_is_lacking_is_downloaded(raw, server):
    server.texts["labels.csv"] = b"fetched"
    url = f"{server.url}/mlebench/competitions/labels.csv"

    assert raw.with_download("train.csv", url) is raw
    assert raw.with_download("labels.csv", url).read_bytes("labels.csv") == b"fetched"
    assert len(server.requests) == 1
