"""Small files take whole blocks and an inode each, wherever space is planned."""

import io
import random
import tarfile
import zipfile

import py7zr
import pytest

import mlebench_hub
from mlebench_hub.common.files import as_stream
from mlebench_hub.common.space import BLOCK_SIZE
from mlebench_hub.errors import DataError, MLEBenchHubError
from mlebench_hub.loaders.cache import Cache
from mlebench_hub.prepare import archive_sizes
from mlebench_hub.runner.attempts import task_data
from support.preparing import Toy, names_in, put, small_disk, toy_members, zip_of
from support.trees import TASK, make_tree

COUNT, SIZE = 300, 1750  # 0.5 MB of content, in 1.2 MB of blocks
FILES = {f"more/{number}": random.Random(number).randbytes(SIZE) for number in range(COUNT)}
too_small = pytest.mark.parametrize(
    ("disk", "words"),
    [("size=900k", r"needs about [12]\.\d MB of disk"), ("nr_inodes=200", r"about 3\d\d inodes")],
    ids=["blocks", "inodes"],
)


def fail_unless_ok(outcomes):
    if not outcomes[0].ok:
        raise DataError(outcomes[0].message)


def archive_of(suffix):
    content = io.BytesIO()
    if suffix == ".zip":
        return zip_of(FILES, zipfile.ZIP_DEFLATED)
    if suffix == ".7z":
        with py7zr.SevenZipFile(content, "w", filters=[{"id": py7zr.FILTER_COPY}]) as archive:
            for name, member in FILES.items():
                archive.writestr(member, name)
        return content.getvalue()
    with tarfile.open(fileobj=content, mode="w:gz" if suffix == ".tar.gz" else "w") as archive:
        for name, member in FILES.items():
            header = tarfile.TarInfo(name)
            header.size = len(member)
            archive.addfile(header, io.BytesIO(member))
    return content.getvalue()


@too_small
def test_prepare_refuses_before_it_copies(disk, words, tmp_path, data_dir):
    with small_disk(data_dir, disk):
        toy = Toy(tmp_path / "task", data_dir)
        toy.zip.unlink()
        toy.zip.symlink_to(put(tmp_path / "toy.zip", zip_of(toy_members() | FILES)))
        toy.extend_recipe('out.public.copy(raw.tree("more"))')

        assert "needs about" in toy.prepare(dry_run=True).warnings[0]
        with pytest.raises(DataError, match=words):
            fail_unless_ok([toy.prepare()])


@too_small
@pytest.mark.parametrize("layout", ["loose", "archive"])
def test_pull_refuses_before_it_downloads(layout, disk, words, tmp_path, data_dir):
    make_tree(tmp_path / "source", images=COUNT, image_size=SIZE)
    repo = str(tmp_path / "repo")
    mlebench_hub.push_tasks(TASK, repo=repo, data_dir=tmp_path / "source", layout=layout)

    with small_disk(data_dir, disk), pytest.raises(DataError, match=words):
        fail_unless_ok(mlebench_hub.pull_tasks(TASK, repo=repo, data_dir=data_dir))


@too_small
def test_a_run_refuses_before_it_unpacks(disk, words, tmp_path, data_dir):
    prepared = make_tree(tmp_path / "source", images=COUNT, image_size=100)
    put(prepared / "public/large", bytes(COUNT * 2000))  # the mean size says nothing of the blocks
    repo = str(tmp_path / "repo")
    mlebench_hub.push_tasks(TASK, repo=repo, data_dir=tmp_path / "source", layout="archive")
    mlebench_hub.pull_tasks(TASK, repo=repo, data_dir=data_dir, packed=True)
    task = mlebench_hub.get_task(TASK)

    assert task_data.space_to_unpack(task, data_dir).on_disk > COUNT * (BLOCK_SIZE + 2000)
    with small_disk(tmp_path / "scratch", disk) as scratch:
        with pytest.raises(MLEBenchHubError, match=words):
            task_data.stage(task, data_dir, scratch, lambda: False)
        assert names_in(scratch) == []


@too_small
def test_push_refuses_before_it_stages_loose_files(disk, words, tmp_path, data_dir):
    make_tree(data_dir, images=COUNT, image_size=SIZE)

    with small_disk(tmp_path / "disk", disk) as folder, pytest.raises(DataError, match=words):
        fail_unless_ok(mlebench_hub.push_tasks(TASK, repo=str(folder), data_dir=data_dir))


def test_push_plans_for_shards_as_they_will_be_compressed(tmp_path, data_dir):
    public = make_tree(data_dir, images=0) / "public"
    with small_disk(tmp_path / "disk", "size=900k") as folder:

        def push(content):
            put(public / "large", content)
            options = {"repo": str(folder), "data_dir": data_dir, "layout": "archive"}
            return mlebench_hub.push_tasks(TASK, **options)[0]

        assert "needs about 2.0 MB" in push(random.Random(0).randbytes(2_000_000)).message
        assert push(bytes(2_000_000)).status == "done"


def test_a_push_to_the_hub_refuses_before_it_packs(hub, data_dir):
    with small_disk(data_dir, "size=3m"):
        make_tree(data_dir, images=4, image_size=500_000)

        [outcome] = mlebench_hub.push_tasks(TASK, repo="a/b", data_dir=data_dir, layout="archive")

    assert "needs about 2.0 MB" in outcome.message


@too_small
@pytest.mark.parametrize("suffix", [".zip", ".7z", ".tar.gz"])
def test_load_refuses_before_it_unpacks_into_the_cache(suffix, disk, words, tmp_path):
    archive = put(tmp_path / f"train{suffix}", archive_of(suffix))

    with small_disk(tmp_path / "cache", disk) as root, pytest.raises(DataError, match=words) as e:
        Cache(root, tmp_path, None).unpacked(archive)

    assert "HF_DATASETS_CACHE" in e.value.hint


@pytest.mark.parametrize("suffix", [".zip", ".7z", ".tar", ".tar.gz"])
def test_a_large_nested_archive_is_sized_from_parts_of_it(suffix, monkeypatch):
    for name, value in {"BLOCK": 1 << 14, "INDEX_BLOCKS": 6, "TAR_SAMPLE_SIZE": 1 << 18}.items():
        monkeypatch.setattr(archive_sizes, name, value)
    content = archive_of(suffix)

    def space_of(content):
        return archive_sizes.unpacked_space(suffix, len(content), as_stream(iter([content])))

    assert space_of(content).on_disk == pytest.approx(COUNT * BLOCK_SIZE, rel=0.1)
    assert space_of(content[100:5000]).size == 4900
