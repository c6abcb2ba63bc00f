"""Dry runs, and the space that a job needs."""

import json
import zipfile

import pytest

import mlebench_hub
from support.preparing import (
    TITANIC,
    contents_of,
    names_in,
    put,
    small_disk,
    titanic_zip,
    toy_members,
    zip_of,
)

CONTRAILS = "google-research-identify-contrails-reduce-global-warming"
MEGABYTES = bytes(4_000_000)


def put_zip(data_dir, task, members):
    return put(data_dir / task / f"{task}.zip", zip_of(members, zipfile.ZIP_DEFLATED))


def prepare(data_dir, *tasks, **options):
    return mlebench_hub.prepare_tasks(tasks, data_dir=data_dir, skip_verification=True, **options)


def test_a_dry_run_touches_neither_disk_nor_network(data_dir, server):
    big, unknown = prepare(data_dir, CONTRAILS, TITANIC, dry_run=True)

    assert (big.status, unknown.status) == ("planned", "planned")
    assert "download about 450.9 GB" in big.message
    assert "size unknown" in unknown.message
    assert not data_dir.exists()
    assert server.requests == []


def test_a_dry_run_goes_by_the_zip_on_disk(data_dir):
    put_zip(data_dir, CONTRAILS, {"train/a": b"123", "train/b": b"45", "test/c": b"6789"})
    before = contents_of(data_dir)

    [plain] = prepare(data_dir, CONTRAILS, dry_run=True)
    [unpacked] = prepare(data_dir, CONTRAILS, dry_run=True, keep_raw=True)

    assert (plain.files, plain.size, plain.warnings) == (2, 5, ())
    assert (unpacked.files, unpacked.size) == (5, 14)
    assert "download" not in plain.message.replace(str(data_dir), "")
    assert contents_of(data_dir) == before


def test_the_command_plans_only_what_is_unfinished(cli, toy):
    toy.prepare()

    done = cli("prepare", *toy.arguments, "-t", "toy", "--lite", "--dry-run", "--json")

    assert done.returncode == 0
    assert [row["status"] for row in json.loads(done.stdout)] == ["skipped"] + ["planned"] * 22
    assert "In all, about" in done.stderr
    assert names_in(toy.data_dir) == ["toy"]


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_custom_task_without_raw_data_is_told_where_to_put_it(dry_run, toy, server):
    toy.zip.unlink()

    outcome = toy.prepare(dry_run=dry_run)

    assert outcome.status == "failed"
    assert str(toy.task_dir / "raw") in outcome.message
    assert server.requests == []


@pytest.mark.parametrize(
    ("disk", "members", "words"),
    [
        ("size=1m", {"train/big": MEGABYTES}, "needs about 4.0 MB of disk space"),
        ("nr_inodes=50", {f"train/{n}": b"" for n in range(200)}, "needs about 202 inodes"),
    ],
    ids=["bytes", "inodes"],
)
def test_a_job_that_cannot_fit_is_refused_before_the_recipe(disk, members, words, data_dir):
    with small_disk(data_dir, disk):
        path = put_zip(data_dir, CONTRAILS, members)

        [planned] = prepare(data_dir, CONTRAILS, dry_run=True)
        [refused] = prepare(data_dir, CONTRAILS)

        assert words in planned.warnings[0]
        assert words in refused.message
        assert names_in(path.parent) == [path.name]


def test_files_that_the_recipe_leaves_out_refuse_nothing(data_dir, caplog):
    with small_disk(data_dir, "size=1m"):
        table = {"train.csv": "PassengerId,Transported\n1,True\n2,False\n"}
        put_zip(data_dir, TITANIC, {**table, "test/big": MEGABYTES, "other": MEGABYTES})

        assert prepare(data_dir, TITANIC)[0].status == "done"
        assert "That is only an estimate" in caplog.text


def test_the_space_for_unpacking_a_nested_archive_is_counted(data_dir):
    task = "inaturalist-2019-fgvc6"
    with small_disk(data_dir, "size=6m"):
        put_zip(data_dir, task, {"train_val2019.tar.gz": MEGABYTES, "test2019.tar.gz": MEGABYTES})

        [planned] = prepare(data_dir, task, dry_run=True)

    assert planned.size == len(MEGABYTES)
    assert "needs about 8.0 MB of disk space" in planned.warnings[0]


def test_a_batch_that_may_not_fit_gets_a_warning_first(data_dir, caplog):
    with small_disk(data_dir, "size=1m"):
        put(data_dir / TITANIC / f"{TITANIC}.zip", titanic_zip(20))

        titanic, _ = prepare(data_dir, TITANIC, CONTRAILS)

    assert titanic.status == "done"
    assert caplog.messages[0].startswith("The whole batch needs about 901.8 GB")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ('out.public.copy(raw.file("big"))', "needs about 4.0 MB of disk space"),
        ('out.public.write_bytes("big", raw.read_bytes("big"))', "The disk is full"),
        ('raw.local_path("big")', "The disk is full"),
    ],
)
def test_a_disk_that_fills_up_loses_nothing(code, words, toy):
    with small_disk(toy.data_dir, "size=1m"):
        put_zip(toy.data_dir, "toy", {**toy_members(), "big": MEGABYTES})
        toy.prepare()
        before = contents_of(toy.root)
        toy.extend_recipe(code)

        assert words in toy.prepare(force=True).message
        assert contents_of(toy.root) == before


def test_a_disk_without_a_free_byte_leaves_no_lock_behind(toy):
    with small_disk(toy.data_dir, "size=256k"):
        put_zip(toy.data_dir, "toy", toy_members())
        with pytest.raises(OSError, match="No space"):
            put(toy.data_dir / "filler", MEGABYTES)

        assert "The disk is full" in toy.prepare().message
        (toy.data_dir / "filler").unlink()
        assert toy.prepare().status == "done"
