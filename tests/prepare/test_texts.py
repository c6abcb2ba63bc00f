"""Descriptions and leaderboards, with made-up texts in place of Kaggle's."""

import hashlib
import socket

import pytest

import mlebench_hub
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.staging import in_use
from support.kaggle_server import Fault
from support.preparing import (
    TITANIC,
    contents_of,
    make_read_only,
    names_in,
    publish,
    put,
    small_disk,
    titanic_zip,
)

TEXTS = {
    "description.md": b"# Lost in space\n\nWho went where?\n",
    "description_obfuscated.md": b"# Task\n\nPredict a column.\n",
    "leaderboard.csv": b"score\n0.9\n0.8\n",
}


@pytest.fixture(autouse=True)
def published_texts(monkeypatch, server):
    digests = {name: hashlib.sha256(text).hexdigest() for name, text in TEXTS.items()}
    publish(monkeypatch, TITANIC, text_sha256s=digests)
    server.texts = {f"{TITANIC}/{name}": text for name, text in TEXTS.items()}


@pytest.fixture
def prepare(data_dir, monkeypatch):
    def run(offline=False, **options):
        if not (path := data_dir / TITANIC / f"{TITANIC}.zip").exists():
            put(path, titanic_zip(20))
        monkeypatch.setenv("MLEBENCH_HUB_OFFLINE", "1" if offline else "")
        [outcome] = mlebench_hub.prepare_tasks(
            TITANIC, data_dir=data_dir, skip_verification=True, **options
        )
        assert outcome.ok, outcome.message
        return outcome

    return run


@pytest.fixture
def tree(data_dir):
    return data_dir / TITANIC / "prepared"


@pytest.fixture
def checkout(tmp_path):
    for name, text in TEXTS.items():
        put(tmp_path / "mle-bench" / "mlebench" / "competitions" / TITANIC / name, text)
    return tmp_path / "mle-bench"


def texts_in(tree):
    description = (tree / "public" / "description.md").read_bytes()
    return {"description.md": description, **contents_of(tree / "public.extras")}


def test_agents_see_only_the_description(prepare, tree):
    assert prepare().warnings == ()

    assert texts_in(tree) == TEXTS
    assert names_in(tree / "public") == [
        "description.md",
        "sample_submission.csv",
        "test.csv",
        "train.csv",
    ]


def test_a_stand_in_is_replaced_later_without_a_new_split(prepare, tree, server, data_dir):
    assert "placeholder" in prepare(offline=True).warnings[0]
    assert server.requests == []
    assert b"not the competition's description" in texts_in(tree)["description.md"]
    inode = (tree / "public" / "train.csv").stat().st_ino

    outcome = prepare()

    assert (outcome.status, outcome.warnings) == ("skipped", ())
    assert texts_in(tree) == TEXTS
    assert (tree / "public" / "train.csv").stat().st_ino == inode
    [checked] = mlebench_hub.verify_tasks(data_dir=data_dir, skip_published=True)
    assert (checked.status, checked.warnings) == ("done", ())


def test_a_stand_in_stays_while_a_run_reads_it_and_others_go_on(prepare, tree, toy, monkeypatch):
    prepare(offline=True)
    before = contents_of(tree / "public")
    monkeypatch.setenv("MLEBENCH_HUB_OFFLINE", "")

    with in_use(TaskDir(toy.data_dir, TITANIC), "seed-1"):
        refused, other = mlebench_hub.prepare_tasks(
            [TITANIC, "toy"], data_dir=toy.data_dir, task_dirs=toy.task_dir
        )

    assert (refused.status, other.status) == ("failed", "done")
    assert "in use by the run seed-1" in refused.message
    assert contents_of(tree / "public") == before


def test_a_stand_in_is_replaced_even_without_a_listing(prepare, tree):
    prepare(offline=True)
    (tree / "public.files.tsv").unlink()

    prepare()

    assert texts_in(tree) == TEXTS


def test_texts_are_fetched_once_and_outlive_force(prepare, tree, server):
    prepare()
    prepare()

    assert prepare(offline=True, force=True).warnings == ()
    assert texts_in(tree) == TEXTS
    assert len(server.requests) == len(TEXTS)


@pytest.mark.parametrize("name", TEXTS)
def test_a_wrong_text_is_not_kept(name, prepare, tree, server):
    server.texts[f"{TITANIC}/{name}"] = b"something else"

    [warning] = prepare().warnings
    assert name in warning
    assert "SHA-256" in warning
    assert b"something else" not in contents_of(tree).values()

    server.texts[f"{TITANIC}/{name}"] = TEXTS[name]
    prepare()
    assert texts_in(tree) == TEXTS


@pytest.mark.parametrize("fault", [Fault(404), Fault(503), Fault(drop_after=5)])
def test_a_failed_download_does_not_fail_the_task(fault, prepare, server):
    server.faults["text"].append(fault)

    assert "placeholder" in prepare().warnings[0]


def test_an_unreachable_mirror_is_named_without_its_password(prepare, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        mirror = f"http://me:hush@127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv("MLEBENCH_HUB_REFERENCE_URL", mirror)
        [warning] = prepare().warnings

    assert "Cannot reach 127.0.0.1" in warning
    assert "hush" not in warning


def test_a_description_that_the_user_changed_is_left(prepare, tree):
    prepare()
    put(tree / "public" / "description.md", b"mine")
    (tree / "public.extras" / "leaderboard.csv").unlink()

    prepare()

    assert texts_in(tree) == {**TEXTS, "description.md": b"mine"}


@pytest.mark.parametrize("inside", ["", "mlebench", "mlebench/competitions"])
def test_a_checkout_serves_without_any_request(inside, prepare, checkout, tree, server):
    assert prepare(reference_dir=checkout / inside).warnings == ()
    assert texts_in(tree) == TEXTS
    assert server.requests == []


def test_a_checkout_with_crlf_gives_the_published_bytes(prepare, checkout, tree):
    for path in checkout.rglob("*.*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))

    prepare(reference_dir=checkout)

    assert texts_in(tree) == TEXTS


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"), (b"1", "SHA-256")],
)
def test_a_checkout_with_another_leaderboard_is_told(content, words, prepare, checkout, tree):
    next(checkout.rglob("leaderboard.csv")).write_bytes(content)

    [warning] = prepare(reference_dir=checkout).warnings

    assert words in warning
    assert "leaderboard.csv" not in texts_in(tree)


def test_a_missing_checkout_is_refused(prepare, tmp_path):
    with pytest.raises(mlebench_hub.MLEBenchHubError, match="no folder"):
        prepare(reference_dir=tmp_path / "nowhere")


def test_a_finished_task_on_a_read_only_disk_is_skipped(prepare, data_dir):
    with small_disk(data_dir, "size=1m"):
        prepare(offline=True)
        put(data_dir / TITANIC / ".scratch-left" / "file", b"")
        make_read_only(data_dir)

        outcome = prepare()

    assert outcome.status == "skipped"
    assert "read-only" in outcome.warnings[0]


def test_a_custom_task_brings_its_own(toy, server):
    put(toy.task_dir / "description.md", b"# Toy\n")

    assert toy.prepare().warnings == ()
    assert texts_in(toy.prepared) == {"description.md": b"# Toy\n"}
    assert server.requests == []
