"""`prepare --packed`: the same files as a tree, in shards, for every command that takes a task."""

import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlebench_hub
from mlebench_hub.common.lazy_files import DiskFolder, LazyFile, SeekableReader
from mlebench_hub.datadir.layout import Tree
from mlebench_hub.errors import DataError, UsageError
from mlebench_hub.prepare import nested
from mlebench_hub.runner.attempts.task_data import stage
from mlebench_hub.store.packed_files import files_of
from support.packed import EVERY_KIND, entries_of, unpacked
from support.preparing import (
    TITANIC,
    contents_of,
    names_in,
    publish,
    put,
    titanic_zip,
    toy_members,
    zip_of,
)


@pytest.fixture
def toy(toy):
    """With more rows, so that its sample submission differs from its answers."""
    put(toy.zip, zip_of(toy_members(20)))
    return toy


def prepare_titanic(data_dir, **options):
    put(data_dir / TITANIC / f"{TITANIC}.zip", titanic_zip(200))
    return mlebench_hub.prepare_tasks(TITANIC, data_dir=data_dir, **options)[0]


@pytest.mark.parametrize("shard_size", [None, 4000, 100])
def test_the_shards_hold_the_files_of_a_plain_tree(shard_size, toy, tmp_path):
    toy.extend_recipe(EVERY_KIND)
    plain = toy.prepare()
    tree = Tree(toy.prepared.rename(tmp_path / "plain"))

    packed = toy.prepare(packed=True, shard_size=shard_size)

    assert (packed.status, packed.files, packed.size) == ("done", plain.files, plain.size)
    assert names_in(toy.root) == ["prepared", "toy.zip"]
    assert "public" not in names_in(toy.prepared)
    assert contents_of(unpacked(toy.prepared, tmp_path / "tar")) == contents_of(tree.side("public"))
    (scratch := tmp_path / "run").mkdir()
    [task] = mlebench_hub.list_tasks("toy", task_dirs=toy.task_dir)
    staged = stage(task, toy.data_dir, scratch, lambda: False)
    assert entries_of(staged) == entries_of(tree.side("public"))
    for name in ("public.stamp.json", "private.stamp.json", "private.files.tsv"):
        assert (toy.prepared / name).read_bytes() == (tree.root / name).read_bytes()
    assert toy.verify().status == "done"
    in_shards, on_disk = files_of(Tree(toy.prepared), "toy", "public"), DiskFolder(staged)
    for path in ["", "absent", "tra", *entries_of(staged)]:
        assert in_shards.names_in(path) == on_disk.names_in(path)
        ours, theirs = in_shards.get(path), on_disk.get(path)
        assert (ours and ours.record()) == (theirs and theirs.record())


def test_the_same_data_gives_the_same_bytes(toy):
    toy.extend_recipe(EVERY_KIND)
    toy.prepare(packed=True, shard_size=4000)
    first = contents_of(toy.prepared)

    assert toy.prepare(packed=True, shard_size=4000, force=True).status == "done"
    assert contents_of(toy.prepared) == first


def test_only_force_changes_the_form(toy):
    toy.prepare()
    assert "not packed; --force" in toy.prepare(packed=True).message
    toy.prepare(packed=True, force=True)
    assert not (toy.prepared / "public.files.tsv").exists()
    assert toy.prepare(packed=True).status == "skipped"
    assert "but packed; --force" in toy.prepare().message
    toy.prepare(force=True)
    assert [name for name in names_in(toy.prepared) if "packed" in name] == []


def test_files_that_nothing_lists_are_not_packed_over(toy):
    notes = put(toy.prepared / "public/notes.txt", b"mine")

    assert "--force" in toy.prepare(packed=True).message
    assert notes.read_bytes() == b"mine"


def test_the_published_md5s_are_checked_by_prepare_and_by_verify(data_dir, monkeypatch):
    prepare_titanic(data_dir, skip_verification=True)
    train = (data_dir / TITANIC / "prepared/public/train.csv").read_bytes()
    right, wrong = ({"public/train.csv": hashlib.md5(one).hexdigest()} for one in (train, b""))

    def verify():
        return mlebench_hub.verify_tasks(TITANIC, data_dir=data_dir)[0].message

    publish(monkeypatch, TITANIC, zip_md5=None, md5s=wrong)
    assert (
        "MD5 checksums do not match" in prepare_titanic(data_dir, packed=True, force=True).message
    )
    publish(monkeypatch, TITANIC, md5s=right)
    assert prepare_titanic(data_dir, packed=True, force=True).status == "done"
    assert "1 published MD5: all match" in verify()
    publish(monkeypatch, TITANIC, md5s=wrong | {"public/absent.csv": "0" * 32})
    assert "published MD5: 'public/train.csv'" in verify()
    assert "Missing: 'public/absent.csv'" in verify()


def test_a_damaged_shard_is_named_and_never_pushed(toy, tmp_path):
    toy.prepare(packed=True)
    shard = toy.prepared / "public.packed/toy.tar.zst"
    shard.write_bytes(shard.read_bytes()[:-1] + b"?")

    [pushed] = mlebench_hub.push_tasks(
        task_dirs=toy.task_dir, data_dir=toy.data_dir, repo=tmp_path / "repo"
    )

    assert "toy.tar.zst" in toy.verify().message
    assert "prepare --force --task toy --packed" in toy.verify().message
    assert "is damaged" in pushed.message and "mlebench-hub prepare" in pushed.message
    assert not list(tmp_path.glob("repo-*/manifests"))


def test_a_placeholder_is_replaced_once_the_description_is_at_hand(data_dir, tmp_path, monkeypatch):
    text = put(tmp_path / "checkout" / TITANIC / "description.md", b"The real one.").read_bytes()
    sha256s = {"description.md": hashlib.sha256(text).hexdigest()}
    publish(monkeypatch, TITANIC, zip_md5=None, md5s={}, text_sha256s=sha256s)
    prepare_titanic(data_dir, packed=True)

    assert "placeholder" in prepare_titanic(data_dir, packed=True).warnings[0]
    assert prepare_titanic(data_dir, packed=True, reference_dir=tmp_path / "checkout").ok
    public = unpacked(data_dir / TITANIC / "prepared", tmp_path / "tar")
    assert (public / "description.md").read_bytes() == text


def test_a_packed_task_is_run_and_graded(cli, data_dir, tmp_path):
    prepare_titanic(data_dir, packed=True, skip_verification=True)

    done = cli(
        "run", "--agent", "dummy", "-t", TITANIC, "--sandbox", "process", "--run-dir", "runs"
    )

    assert done.returncode == 0, done.stderr
    [submission] = tmp_path.glob("runs/*/*/submission/submission.csv")
    assert mlebench_hub.grade_submission(submission, TITANIC, data_dir=data_dir).valid_submission
    assert "is the sample submission" in cli("audit", submission.parents[2]).stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"clean": True}, "Add --push"),
        ({"clean": True, "push": "./repo", "keep_raw": True}, "--keep-raw"),
        ({"shard_size": 100}, "Add --packed"),
        ({"packed": True, "shard_size": "large"}, "not a size"),
        ({"push": ""}, "names no repo"),
        ({"push": "no-owner"}, "not the name of a repo"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, words, toy):
    with pytest.raises(UsageError, match=words):
        toy.prepare(**options)


@given(
    blocks=st.lists(st.binary(max_size=6), max_size=6),
    reads=st.lists(st.tuples(st.integers(0, 40), st.integers(-1, 40)), max_size=6),
)
def test_a_lazy_file_reads_like_its_bytes_from_any_offset(blocks, reads):
    whole = b"".join(blocks)
    file = LazyFile("f", len(whole), lambda: iter(blocks), hashlib.sha256(whole).hexdigest())
    stream = SeekableReader(file)

    for offset, length in reads:
        stream.seek(offset)
        assert stream.read(length) == whole[offset:][: length if length >= 0 else None]


@pytest.mark.parametrize("second", [b"abd", b"ab", b"abcd"])
def test_a_lazy_file_that_changed_never_gives_its_last_byte(second):
    blocks = [bytes([byte]) for byte in second]
    file = LazyFile("f", 3, lambda: iter(blocks), hashlib.sha256(b"abc").hexdigest())

    with pytest.raises(DataError, match="other content"):
        SeekableReader(file).read(3)


# Between them, these recipes write in every way that a built-in one does.
@pytest.mark.parametrize(
    "task",
    [
        "inaturalist-2019-fgvc6",
        "iwildcam-2019-fgvc6",
        "leaf-classification",
        "multi-modal-gesture-recognition",
        "siim-isic-melanoma-classification",
        "statoil-iceberg-classifier-challenge",
        "tensorflow2-question-answering",
    ],
)
@pytest.mark.parametrize("edition", ["v1", "fixed"])
def test_a_recorded_case_gives_the_same_files_packed(task, edition, case, tmp_path, monkeypatch):
    recorded, trees = case(task), []
    for packed in (False, True):
        trees.append(recorded.put_zip(root := tmp_path / str(packed)).with_name("prepared"))
        options = {"edition": edition, "skip_verification": True, "packed": packed}
        assert mlebench_hub.prepare_tasks(task, data_dir=root, **options)[0].status == "done"
        monkeypatch.setattr(nested, "MIN_STREAMED_SIZE", 0)
        monkeypatch.setattr(nested, "MIN_STREAMED_MEMBER_SIZE", 0)

    assert entries_of(unpacked(trees[1], tmp_path / "tar")) == entries_of(trees[0] / "public")
    assert contents_of(trees[1] / "private") == contents_of(trees[0] / "private")
