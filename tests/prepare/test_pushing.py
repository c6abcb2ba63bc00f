"""`prepare --push` and `--clean`, with a folder and with the real client against a stand-in Hub."""

import hashlib
import json
import random
import shutil
from pathlib import Path

import pytest
from huggingface_hub import HfApi

import mlebench_hub
from mlebench_hub.errors import RepoError
from mlebench_hub.prepare import packed_output
from mlebench_hub.store import packing
from mlebench_hub.store.folder import FolderStore
from mlebench_hub.store.hub import HubUpload
from support.kaggle_server import TOKEN
from support.packed import EVERY_KIND, entries_of
from support.preparing import (
    TITANIC,
    Toy,
    contents_of,
    finished,
    names_in,
    publish,
    put,
    small_disk,
    started,
    titanic_zip,
    toy_members,
    zip_of,
)

LABELS_ONLY = ["private", "private.files.tsv", "private.stamp.json"]
COPY_MORE = 'out.public.copy(raw.tree("more"), into="more")'


def more_files(count, size=20_000, seed=0):
    return {f"more/{n:03}": random.Random(seed + n).randbytes(size) for n in range(count)}


class Keeper:
    """A custom task, and the pair of repos that it goes to."""

    def __init__(self, toy, repo, hub=None):
        self.toy, self.repo, self.hub = toy, repo, hub
        self._where = {"task_dirs": toy.task_dir, "repo": repo}

    def add_files(self, files):
        put(self.toy.zip, zip_of(toy_members(20) | files))
        self.toy.extend_recipe(COPY_MORE)

    def prepare(self, **options):
        return self.toy.prepare(push=self.repo, **options)

    def push(self):
        return mlebench_hub.push_tasks(data_dir=self.toy.data_dir, **self._where)[0]

    def pull(self):
        """The public side as a colleague gets it, or why they do not."""
        into = self.toy.data_dir.with_name("pulled")
        shutil.rmtree(into, ignore_errors=True)
        [outcome] = mlebench_hub.pull_tasks(data_dir=into, **self._where)
        return entries_of(into / "toy/prepared/public") if outcome.ok else outcome.message

    def plain(self):
        into = self.toy.data_dir.with_name("plain")
        put(into / "toy/toy.zip", self.toy.zip.read_bytes())
        mlebench_hub.prepare_tasks(task_dirs=self.toy.task_dir, data_dir=into, force=True)
        return entries_of(into / "toy/prepared/public")

    def files(self, side="Public"):
        name = f"{self.repo}-{side}"
        found = self.hub.files(name) if self.hub else contents_of(Path(name))
        return {path: found[path] for path in found if path not in (".gitattributes", ".lock")}


@pytest.fixture
def toy(toy):
    """With more rows, so that its sample submission differs from its answers."""
    put(toy.zip, zip_of(toy_members(20)))
    return toy


@pytest.fixture
def on_hub(toy, hub, monkeypatch):
    monkeypatch.setattr("mlebench_hub.store.hub_requests._backoff", lambda _: 0)
    return Keeper(toy, "lab/bench", hub)


@pytest.fixture
def in_folder(toy, tmp_path):
    return Keeper(toy, str(tmp_path / "shared" / "bench"))


@pytest.fixture(params=["on_hub", "in_folder"])
def keeper(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def tiny_limits(monkeypatch):
    """Shards and written files of a few kB count as too large to wait on disk."""
    monkeypatch.setattr(packed_output, "MAX_WAITING_SIZE", 1000)
    monkeypatch.setattr(packed_output, "LARGE_FILE_SIZE", 5000)
    monkeypatch.setattr(packed_output, "HEAD_SIZE", 700)
    monkeypatch.setattr(packing, "SMALL_SHARD_SIZE", 1000)


@pytest.mark.parametrize("clean", [False, True])
def test_the_repo_is_the_one_that_prepare_and_push_make(clean, keeper, tmp_path):
    keeper.add_files(more_files(6))

    outcome = keeper.prepare(clean=clean, shard_size=50_000)

    assert outcome.status == "done", outcome.message
    assert names_in(keeper.toy.root) == ["prepared", "toy.zip"]  # the zip is the user's
    assert (names_in(keeper.toy.prepared) == LABELS_ONLY) == clean
    assert keeper.toy.verify().status == "done"
    assert keeper.pull() == keeper.plain()
    where = {"task_dirs": keeper.toy.task_dir, "data_dir": tmp_path / "plain"}
    assert mlebench_hub.push_tasks(repo=keeper.repo, **where)[0].status == "skipped"
    mlebench_hub.push_tasks(repo=tmp_path / "second", shard_size=50_000, **where)
    second = Keeper(keeper.toy, str(tmp_path / "second"))
    assert keeper.files() | {"README.md": b""} == second.files() | {"README.md": b""}
    assert "tables/toy/train.parquet" in keeper.files()
    assert keeper.prepare(clean=clean).status == "skipped"


def test_large_written_files_are_streamed_from_another_run(keeper, tiny_limits, tmp_path):
    count_runs = f"open({str(tmp_path / 'runs')!r}, 'a').write('.')"
    keeper.toy.extend_recipe(f"{count_runs}\n{EVERY_KIND}")

    outcome = keeper.prepare(clean=True, shard_size=30_000)

    assert outcome.status == "done", outcome.message
    assert (tmp_path / "runs").read_text() == "..."  # two files are open at the same time
    assert "toy/public/a.zip" in keeper.files()
    assert keeper.pull() == keeper.plain()
    where = {"task_dirs": keeper.toy.task_dir, "data_dir": tmp_path / "plain"}
    assert mlebench_hub.push_tasks(repo=keeper.repo, **where)[0].status == "skipped"


def test_a_recipe_that_writes_other_bytes_each_time_publishes_nothing(keeper, tiny_limits):
    keeper.toy.extend_recipe('import os; out.public.write_bytes("noise", os.urandom(50_000))')

    assert "seeds every random choice" in keeper.prepare(clean=True).message
    assert keeper.files() == {}
    assert "manifests/toy.json" not in keeper.files("Private")


def test_a_task_far_larger_than_the_disk_is_pushed(hub, tiny_limits, tmp_path, data_dir):
    with small_disk(data_dir, "size=2m,nr_inodes=40"):
        keeper = Keeper(Toy(tmp_path / "task", data_dir), "lab/bench", hub)
        members = toy_members(20) | more_files(200) | {"more/large": bytes(3_000_000)}
        keeper.toy.zip.unlink()
        keeper.toy.zip.symlink_to(put(tmp_path / "toy.zip", zip_of(members)))
        archive = 'with out.public.archive("more.zip") as one: one.copy(raw.tree("more"))'
        keeper.toy.extend_recipe(f"{COPY_MORE}\n{archive}")

        outcome = keeper.prepare(clean=True, shard_size=1_500_000)

        assert outcome.status == "done", outcome.message
        assert keeper.pull() == keeper.plain()


@pytest.mark.parametrize("first", [{}, {"packed": True}, {"packed": True, "shard_size": 3000}])
def test_what_is_prepared_already_is_pushed_as_it_is(first, in_folder):
    in_folder.toy.prepare(**first)
    in_folder.toy.zip.rename(aside := in_folder.toy.zip.with_name("aside"))
    assert in_folder.prepare(dry_run=True).message.startswith("Would send")

    assert in_folder.prepare(clean=True).status == "done"

    assert (names_in(in_folder.toy.prepared) == LABELS_ONLY) == bool(first)  # a tree always stays
    aside.rename(in_folder.toy.zip)
    assert in_folder.pull() == in_folder.plain()
    assert "tables/toy/train.parquet" in in_folder.files()


@pytest.mark.parametrize("pulled_as", [{}, {"packed": True}, {"include": "train.csv"}])
def test_pulled_data_is_deleted_only_with_force(pulled_as, in_folder, tmp_path):
    toy = in_folder.toy
    in_folder.prepare(clean=True)
    shutil.rmtree(toy.prepared)
    where = {"task_dirs": toy.task_dir, "data_dir": toy.data_dir, "repo": in_folder.repo}
    mlebench_hub.pull_tasks(**where, side="public", **pulled_as)
    before = contents_of(toy.prepared)

    assert "would be deleted" in toy.prepare(push=tmp_path / "other", clean=True).message
    assert contents_of(toy.prepared) == before
    assert toy.prepare(push=tmp_path / "other", clean=True, force=True).status == "done"


def test_folders_that_go_into_shards_need_no_inodes(data_dir, tmp_path):
    with small_disk(data_dir, "size=2m,nr_inodes=150"):
        keeper = Keeper(Toy(tmp_path / "task", data_dir), str(tmp_path / "repo"))
        keeper.add_files({f"more/{number}/scan": b"" for number in range(200)})

        assert keeper.prepare(clean=True, dry_run=True).warnings == ()


@pytest.mark.parametrize("options", [{}, {"clean": True}])
def test_data_that_a_plain_push_sent_is_not_sent_again(options, in_folder):
    in_folder.toy.prepare(), in_folder.push()
    before = in_folder.files()
    shutil.rmtree(in_folder.toy.prepared)

    assert "have it already" in in_folder.prepare(**options).message
    assert in_folder.files() == before
    assert in_folder.toy.verify().status == "done"
    assert options or in_folder.push().status == "skipped"


def test_a_pull_replaces_packed_data_only_by_the_same(in_folder):
    toy = in_folder.toy
    where = {"task_dirs": toy.task_dir, "data_dir": toy.data_dir, "repo": in_folder.repo}
    in_folder.prepare()
    assert mlebench_hub.pull_tasks(**where)[0].status == "done"
    (toy.task_dir / "description.md").write_text("Only here.")
    toy.prepare(packed=True, force=True)

    assert "was not pulled" in mlebench_hub.pull_tasks(**where)[0].message


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ('out.public.write_csv("deep/copy.txt", test)', "is a copy of the answers"),
        ('out.public.copy({"all.csv": raw.file("train.csv")})', "holds the true 'label'"),
        ('out.public.write_bytes("train", b"")', "both as a file and as a folder"),
        ('out.public.write_bytes("../private/x", b"")', "is unsafe"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_task_that_fails_a_check_sends_no_byte(code, words, on_hub):
    on_hub.toy.extend_recipe(code)

    assert words in on_hub.prepare(clean=True, shard_size=2000).message
    assert on_hub.hub.stats["route.preupload"] == on_hub.hub.stats["commits"] == 0
    assert names_in(on_hub.toy.root) == ["toy.zip"]


@pytest.mark.parametrize("side", ["Public", "Private"])
def test_a_public_repo_is_refused_before_any_work(side, on_hub):
    HfApi().create_repo(f"lab/bench-{side}", repo_type="dataset", private=False)

    with pytest.raises(RepoError, match="is public"):
        on_hub.prepare(clean=True)


@pytest.mark.parametrize("has_earlier", [False, True])
def test_shards_are_withdrawn_when_a_later_raw_file_is_damaged(has_earlier, keeper, monkeypatch):
    monkeypatch.setattr(HubUpload, "max_files", 8)
    keeper.add_files(more_files(2, seed=100))
    earlier = has_earlier and keeper.prepare(clean=True, shard_size=25_000) and keeper.pull()
    shards = {path for path in (keeper.files() if has_earlier else ()) if path.endswith(".zst")}
    keeper.add_files(files := more_files(20))
    put(keeper.toy.zip, keeper.toy.zip.read_bytes().replace(files["more/019"][:20], bytes(20)))

    assert "fails its CRC" in keeper.prepare(clean=True, shard_size=25_000, force=True).message

    assert {path for path in keeper.files() if path.endswith(".zst")} == shards
    assert keeper.pull() == earlier if has_earlier else isinstance(keeper.pull(), str)
    keeper.add_files(files)
    assert keeper.prepare(clean=True, shard_size=25_000, force=True).status == "done"
    assert keeper.pull() == keeper.plain()


KILL_AFTER = """
import itertools, os, threading
from mlebench_hub.store.folder import FolderUpload
from mlebench_hub.store.hub import HubUpload

HubUpload.max_files, calls, lock = 8, itertools.count(1), threading.Lock()

def killing(method):
    def call(*arguments):
        with lock:  # so that no other upload is cut off halfway
            method(*arguments)
            if next(calls) == {count}:
                os.kill(os.getpid(), 9)
    return call

for upload in (FolderUpload, HubUpload):
    upload.{method} = killing(upload.{method})
"""


@pytest.mark.parametrize(
    ("where", "method", "count"),
    [("on_hub", "add", 9), ("on_hub", "commit", 4), ("in_folder", "add", 9)],
)
def test_a_killed_update_shows_no_half_task_and_resumes(where, method, count, request, monkeypatch):
    keeper = request.getfixturevalue(where)
    monkeypatch.setattr(HubUpload, "max_files", 8)
    keeper.add_files(more_files(2, seed=100))
    keeper.prepare(clean=True, shard_size=25_000)
    earlier, uploads = keeper.pull(), keeper.hub.stats["route.lfs_put"] if keeper.hub else 0
    before = keeper.files()
    keeper.add_files(more_files(16))
    flags = ["--push", keeper.repo, "--clean", "--shard-size", "25kB", "--force"]
    setup = KILL_AFTER.format(method=method, count=count)

    with started("prepare", *keeper.toy.arguments, *flags, setup=setup) as process:
        assert finished(process).returncode == -9

    assert keeper.pull() == earlier
    staged = {path.stat().st_ino for path in Path(f"{keeper.repo}-Public").glob(".*/*/*/*.zst")}
    assert keeper.prepare(clean=True, shard_size=25_000, force=True).status == "done"
    assert keeper.pull() == keeper.plain()
    assert names_in(keeper.toy.root) == ["prepared", "toy.zip"]
    if keeper.hub:
        new = set(keeper.files().items()) - set(before.items())
        large = [path for path, _ in new if path.endswith((".zst", ".parquet"))]
        assert keeper.hub.stats["route.lfs_put"] - uploads == len(large) > 15
    else:
        inodes = {path.stat().st_ino for path in Path(f"{keeper.repo}-Public").glob("*.zst")}
        assert len(staged & inodes) >= 6


def test_a_streamed_shard_outlives_a_dropped_connection(on_hub, tiny_limits):
    on_hub.add_files(more_files(2, size=1_500_000))
    on_hub.hub.add_fault("drop", "PUT /_lfs", offset=2_500_000)

    assert on_hub.prepare(clean=True, shard_size="5MB").status == "done"
    assert on_hub.hub.stats["faults"] == 1
    assert on_hub.pull() == on_hub.plain()


class TestDownloads:
    ZIP = titanic_zip(200)

    @pytest.fixture
    def prepare(self, server, data_dir, tmp_path, monkeypatch):
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("KAGGLE_API_TOKEN", TOKEN)
        server.zips[TITANIC], server.texts[f"{TITANIC}/description.md"] = self.ZIP, b"Text"
        texts = {"description.md": hashlib.sha256(b"Text").hexdigest()}
        md5 = hashlib.md5(self.ZIP).hexdigest()
        publish(monkeypatch, TITANIC, zip_md5=md5, md5s={}, text_sha256s=texts)
        defaults = {"data_dir": data_dir, "push": tmp_path / "repo", "clean": True}
        return lambda **options: mlebench_hub.prepare_tasks(TITANIC, **defaults | options)[0]

    @pytest.fixture
    def zip_path(self, data_dir):
        return data_dir / TITANIC / f"{TITANIC}.zip"

    def test_the_zip_is_deleted_and_not_downloaded_again(self, prepare, server, zip_path, tmp_path):
        assert "Deleted the zip" in prepare().message
        assert names_in(zip_path.parent) == ["prepared"]
        server.requests.clear()

        for options in ({}, {"dry_run": True}, {"data_dir": tmp_path / "another"}):
            assert prepare(**options).status == "skipped"
        assert server.requests == []
        (tmp_path / f"repo-Public/{TITANIC}.tar.zst").unlink()
        assert prepare().status == "done"
        assert (tmp_path / f"repo-Public/{TITANIC}.tar.zst").exists()

    def test_a_zip_from_an_earlier_download_is_deleted_too(self, prepare, zip_path):
        prepare(clean=False)
        assert zip_path.exists()

        assert "Deleted its shards. Deleted the zip" in prepare().message
        assert not zip_path.exists()

    def test_a_zip_that_the_user_put_in_its_place_stays(self, prepare, zip_path):
        prepare(clean=False)
        put(zip_path.with_name("mine"), self.ZIP).replace(zip_path)

        assert prepare().ok
        assert zip_path.read_bytes() == self.ZIP

    def test_the_zip_stays_if_the_repo_fails_its_check(self, prepare, zip_path, monkeypatch):
        complete = FolderStore.complete_commit

        def damaging(store):
            complete(store)
            for shard in store.root.glob("*.zst"):
                shard.write_bytes(bytes(shard.stat().st_size))

        with monkeypatch.context() as patch:
            patch.setattr(FolderStore, "complete_commit", damaging)
            assert "does not match its checksum" in prepare().message

        assert "--force" in prepare().message
        assert zip_path.exists()
        assert "Deleted the zip" in prepare(force=True).message

    def test_the_zip_stays_until_the_description_is_real(self, prepare, server, zip_path):
        texts, server.texts = server.texts, {}
        assert "The zip stays" in prepare().message
        server.texts = texts

        assert "Deleted the zip" in prepare().message


def test_another_edition_in_the_repo_is_refused_before_the_download(case, tmp_path, server):
    task, repo = "ranzcr-clip-catheter-line-classification", tmp_path / "repo"
    case(task).put_prepared(tmp_path / "old")
    mlebench_hub.push_tasks(task, data_dir=tmp_path / "old", repo=repo, edition="v1")

    [outcome] = mlebench_hub.prepare_tasks(task, data_dir=tmp_path / "new", push=repo, clean=True)

    assert "holds its edition v1" in outcome.message
    assert server.requests == []


def test_bio8_is_planned_with_room_for_its_largest_zip(cli, data_dir, tmp_path):
    with small_disk(data_dir, "size=345000000000"):
        flags = ["prepare", "--subset", "bio8", "--dry-run", "--json"]
        cleaned = cli(*flags, "--push", data_dir.with_name("repo"), "--clean")
        plain = cli(*flags)

    assert [row["warnings"] for row in json.loads(cleaned.stdout)] == [[]] * 8
    assert "takes about 344.5 GB" in cleaned.stdout
    assert "The whole batch" in plain.stderr and "The whole batch" not in cleaned.stderr
    assert not list(tmp_path.glob("repo*"))
