import csv
import hashlib
import json
import shutil

import pandas as pd
import pytest

import mlebench_hub
from support.cases import SHARED, needs_shared
from support.preparing import TITANIC, publish, put, titanic_zip


@pytest.fixture
def public(toy):
    toy.prepare()
    return toy.prepared / "public"


@pytest.fixture
def reference_tree(case, data_dir, monkeypatch):
    """A tree without stamps, whose MD5s pass for the published ones."""
    tree = case(TITANIC).put_prepared(data_dir)
    tables = {str(path.relative_to(tree)): path for path in tree.glob("*/*.csv")}
    md5s = {name: hashlib.md5(path.read_bytes()).hexdigest() for name, path in tables.items()}
    publish(monkeypatch, TITANIC, md5s=md5s, zip_md5=None)
    return tree


def verify(data_dir, **options):
    [outcome] = mlebench_hub.verify_tasks(data_dir=data_dir, **options)
    return outcome


def edit_stamp(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_fresh_tree_passes(toy):
    prepared, verified = toy.prepare(), toy.verify()

    assert (verified.status, verified.warnings) == ("done", ())
    assert (verified.files, verified.size) == (prepared.files, prepared.size)


def test_missing_changed_and_extra_files_are_named_and_mended(toy, public):
    first, second, third, *_ = sorted((public / "train").iterdir())
    first.unlink()
    second.write_bytes(second.read_bytes().upper())
    third.write_bytes(b"")
    for extra in ("a", "train/zz", "train.csv~", "zz/deep/file"):
        put(public / extra, b"")
    (public / "empty").mkdir()
    put(toy.prepared / "private" / "test.csv", b"")

    assert toy.verify().message == (
        f"Missing: 'public/train/{first.name}'. "
        f"Changed: 'public/train/{second.name}', 'public/train/{third.name}', 'private/test.csv'. "
        "Extra: 'public/a', 'public/train.csv~', 'public/train/zz', 'public/zz/deep/file'. "
        "To repair it, run `mlebench-hub prepare --force --task toy`."
    )
    toy.prepare(force=True)
    assert toy.verify().status == "done"


def test_only_the_first_of_many_are_named(toy, public):
    for number in range(25):
        put(public / f"extra-{number}", b"")

    assert "and 15 more" in toy.verify().message


def test_a_side_that_was_deleted_is_missed(toy, public):
    shutil.rmtree(public)

    assert "Missing: 'public/description.md'" in toy.verify().message


def test_a_folder_may_be_moved_behind_a_link_but_none_added(toy, public, tmp_path):
    (public / "train").rename(tmp_path / "elsewhere")
    (public / "train").symlink_to(tmp_path / "elsewhere")
    assert toy.verify().status == "done"

    (public / "tr").symlink_to(toy.prepared / "private")
    assert "Extra: 'public/tr'." in toy.verify().message


def test_a_pulled_tree_is_mended_by_pull(toy, public):
    origin = {"repo": "lab/data", "commit": None, "digest": ""}
    edit_stamp(toy.prepared / "public.stamp.json", origin=origin)
    (public / "train.csv").unlink()

    assert "pull --force" in toy.verify().message


def test_a_listing_that_lost_a_line_is_noticed(toy, public):
    listing = toy.prepared / "public.files.tsv"
    listing.write_text("".join(listing.read_text().splitlines(keepends=True)[:-1]))

    assert "does not agree with its stamp" in toy.verify().message


def test_sides_of_different_splits_are_noticed(toy, public):
    edit_stamp(toy.prepared / "private.stamp.json", version={"test_ids": "other"})

    assert "different splits" in toy.verify().message


def test_labels_that_all_can_read_get_a_warning(toy, public):
    (toy.prepared / "private").chmod(0o755)

    outcome = toy.verify()

    assert outcome.ok
    assert "chmod 700" in outcome.warnings[0]


def test_shards_are_checked_in_place_of_public(reference_tree, data_dir):
    shutil.rmtree(reference_tree / "public")
    packed = reference_tree / "public.packed"
    digest = hashlib.sha256(b"shard").hexdigest()
    put(packed / "SHA256SUMS", f"{digest}  b.tar.zst\n{digest} *a b/big.bin\n".encode())
    put(packed / "a b" / "big.bin", b"shard")
    put(packed / "b.tar.zst", b"shard")
    assert verify(data_dir).files == 2

    put(packed / "b.tar.zst", b"shart")
    (packed / "a b" / "big.bin").rename(packed / "c")
    assert verify(data_dir).message == (
        "Missing: 'public.packed/a b/big.bin'. Changed: 'public.packed/b.tar.zst'. "
        f"Extra: 'public.packed/c'. To repair it, run `mlebench-hub pull --force --task {TITANIC}`."
    )

    put(packed / "SHA256SUMS", b"nonsense\n")
    assert "SHA256SUMS is damaged" in verify(data_dir).message


def test_the_references_tree_is_checked_by_md5s_alone(reference_tree, data_dir):
    assert "4 published MD5s" in verify(data_dir).message
    assert verify(data_dir, skip_published=True).status == "skipped"

    put(reference_tree / "public" / "train.csv", b"other")
    (reference_tree / "public" / "sample_submission.csv").unlink()
    message = verify(data_dir).message
    assert "Different from the published MD5: 'public/train.csv'." in message
    assert "Missing: 'public/sample_submission.csv'." in message


def test_one_side_alone_passes(reference_tree, data_dir):
    shutil.rmtree(reference_tree / "public")

    assert verify(data_dir).status == "done"


def test_an_md5_that_cannot_be_reproduced_is_told_and_fails_nothing(data_dir, monkeypatch):
    put(data_dir / TITANIC / f"{TITANIC}.zip", titanic_zip(20))
    publish(monkeypatch, TITANIC, zip_md5=None, md5s={"public/train.csv": "0" * 32})
    [refused] = mlebench_hub.prepare_tasks(TITANIC, data_dir=data_dir)
    assert "do not match 'public/train.csv'" in refused.message
    assert not (data_dir / TITANIC / "prepared").exists()

    publish(monkeypatch, TITANIC, unreproducible={"public/train.csv": "It holds a date."})
    [prepared] = mlebench_hub.prepare_tasks(TITANIC, data_dir=data_dir)

    for outcome in (prepared, verify(data_dir)):
        assert outcome.status == "done"
        assert "cannot be reproduced. It holds a date." in outcome.warnings[-1]


def test_tasks_that_are_not_there_or_not_known_are_told(toy, public, data_dir):
    assert "It is not in" in verify(data_dir, tasks=TITANIC).message
    with pytest.raises(mlebench_hub.MLEBenchHubError, match="no prepared task"):
        verify(data_dir)


def test_the_command_checks_all_on_disk(cli, toy, public, data_dir):
    put(data_dir / TITANIC / f"{TITANIC}.zip", titanic_zip(20))
    mlebench_hub.prepare_tasks(TITANIC, data_dir=data_dir, skip_verification=True)

    strict = cli("verify")
    both = ["--task", TITANIC, "--task", "toy", "--task-dir", toy.task_dir]
    lenient = cli("verify", *both, "--skip-verification", "--json")

    assert strict.returncode == 1
    assert "the raw data was not Kaggle's" in strict.stderr
    assert "Not checked: 'toy'" in strict.stderr
    assert lenient.returncode == 0
    assert [outcome["task"] for outcome in json.loads(lenient.stdout)] == [TITANIC, "toy"]


@needs_shared
def test_kaggles_own_zip_meets_every_published_md5(data_dir):
    task = "playground-series-s3e18"
    put(data_dir / task / f"{task}.zip", (SHARED / "real" / task / "raw.zip").read_bytes())

    [prepared] = mlebench_hub.prepare_tasks(task, data_dir=data_dir)

    assert prepared.status == "done", prepared.message
    assert "4 published MD5s" in verify(data_dir).message


BARE, QUOTED = b"a,b\n1,x\ry\n", b'a,b\n1,"x\ry"\n'


@pytest.mark.parametrize(
    ("published", "found", "status"),
    [
        (QUOTED, BARE, "done"),
        (BARE, QUOTED, "done"),
        (QUOTED, BARE.replace(b"1", b"2"), "failed"),
        (BARE, QUOTED.replace(b"1", b"2"), "failed"),
        (b"a,b\n1,x\n", BARE, "failed"),
    ],
)
def test_a_carriage_return_excuses_only_the_same_rows(
    published, found, status, reference_tree, data_dir, monkeypatch
):
    md5s = {"private/test.csv": hashlib.md5(published).hexdigest()}
    publish(monkeypatch, TITANIC, md5s=mlebench_hub.get_task(TITANIC).published.md5s | md5s)
    (reference_tree / "private" / "test.csv").write_bytes(found)

    outcome = verify(data_dir)

    assert outcome.status == status, outcome.message
    assert any("carriage return" in warning for warning in outcome.warnings) == (status == "done")


@pytest.mark.parametrize("quote", ['"', ""])
def test_a_carriage_return_is_quoted_as_published_and_loads(quote, case, data_dir, monkeypatch):
    task, comments = "jigsaw-unintended-bias-in-toxicity-classification", ["a\rb", "c\r", "d", "e"]
    raw = shutil.copytree(case(task).raw, data_dir / task / "raw")
    test = pd.read_csv(raw / "test_private_expanded.csv", nrows=4).assign(
        id=range(4), comment_text=comments
    )
    test.to_csv(raw / "test_private_expanded.csv", index=False, quoting=csv.QUOTE_NONNUMERIC)
    wanted = f"id,comment_text\n0,{quote}a\rb{quote}\n1,{quote}c\r{quote}\n2,d\n3,e\n".encode()
    if not quote:
        publish(monkeypatch, task, md5s={"public/test.csv": hashlib.md5(wanted).hexdigest()})

    [outcome] = mlebench_hub.prepare_tasks(task, data_dir=data_dir, skip_verification=bool(quote))

    assert outcome.status == "done" and not any("MD5" in warning for warning in outcome.warnings)
    assert (data_dir / task / "prepared/public/test.csv").read_bytes() == wanted
    assert verify(data_dir, skip_published=bool(quote)).status == "done"
    assert list(mlebench_hub.load(task, data_dir=data_dir)["test"]["comment_text"]) == comments
