"""A side of many files goes to the Hub in small commits, and is still seen whole or not at all."""

import shutil

import pytest

from mlebench_hub.store import sending
from mlebench_hub.store.hub import HubUpload
from mlebench_hub.store.publishing import Publisher
from support.trees import TASK, contents, make_tree

LIMIT = 10
SHARDS = {"layout": "archive", "shard_size": "4kB"}


@pytest.fixture
def lab(on_hub, monkeypatch):
    monkeypatch.setattr(HubUpload, "max_files", LIMIT)
    monkeypatch.setattr("mlebench_hub.api.sharing._write_main_tables", lambda *_: {})
    return on_hub


def write_notes(data_dir, letter, numbers=range(13)):
    """Small files of one size. The Hub tells their git id, and not their SHA-256."""
    notes = make_tree(data_dir, images=0) / "public/notes"
    shutil.rmtree(notes, ignore_errors=True)
    notes.mkdir()
    for number in numbers:
        (notes / f"{number:03}.txt").write_text(f"{letter}{number:03}")
    return contents(data_dir)


def fail_commit(lab, number):
    lab.hub.add_fault("status", "POST .*-Public/commit/", status=400, skip=number - 1)


def data_files(lab):
    return {path for path in lab.files() if TASK in path} - {f"manifests/{TASK}.json"}


def test_no_commit_adds_or_deletes_more_than_100_files(on_hub):
    write_notes(on_hub.source, "a", range(210))
    assert on_hub.push().ok and len(data_files(on_hub)) >= 212

    assert on_hub.push(layout="archive").ok

    assert len(data_files(on_hub)) < 5 and max(on_hub.hub.commit_sizes) <= 100


def test_a_first_push_that_fails_shows_nothing_and_resumes(lab):
    whole = write_notes(lab.source, "a")
    fail_commit(lab, 3)
    assert not lab.push().ok
    assert "is unfinished" in lab.pull(side="public").message

    outcome = lab.push()

    assert outcome.files == 15 - 2 * 5  # two commits of five files were kept
    assert lab.pull().ok and contents(lab.target) == whole


def test_a_reader_that_knows_no_unfinished_pushes_refuses_one_too(lab):
    write_notes(lab.source, "a")
    fail_commit(lab, 2)
    lab.push()
    lab.put({f"manifests/{TASK}.unfinished": None})

    assert "finish the upload" in lab.pull(side="public").message


@pytest.mark.parametrize("failing", [3, 4])
def test_an_update_of_plain_files_is_pulled_whole_wherever_it_stops(lab, failing):
    old = write_notes(lab.source, "a", range(16))
    lab.push()
    new = write_notes(lab.source, "b", range(8, 21))
    fail_commit(lab, failing)
    assert not lab.push().ok

    assert lab.pull(side="public").ok
    expected = new if failing == 4 else old  # the fourth commit only deletes
    assert contents(lab.target) == {path: expected[path] for path in expected if "public" in path}
    assert lab.push().ok and lab.pull().ok and contents(lab.target) == new
    assert len(data_files(lab)) == 15 and max(lab.hub.commit_sizes) <= LIMIT
    assert lab.push().status == "skipped"


def test_pushing_the_earlier_files_again_undoes_an_unfinished_push(lab):
    write_notes(lab.source, "a"), lab.push()
    write_notes(lab.source, "b"), fail_commit(lab, 2), lab.push()
    old = write_notes(lab.source, "a")

    assert lab.push().files == 5
    assert lab.pull().ok and contents(lab.target) == old


def test_a_rerun_packs_only_the_shards_that_the_repo_lacks(lab, monkeypatch):
    make_tree(lab.source, images=14)
    fail_commit(lab, 2)
    assert not lab.push(**SHARDS).ok
    kept, packed, pack = lab.shards(), [], sending.pack
    monkeypatch.setattr(sending, "pack", lambda *given: packed.append(given[3]) or pack(*given))

    assert lab.push(**SHARDS).ok

    assert len(kept) == 5 and packed.count(f"{TASK}/public/") == len(lab.shards()) - 5
    assert lab.pull().ok and contents(lab.target) == contents(lab.source)


def test_commits_whose_replies_are_lost_are_not_repeated(lab):
    whole = write_notes(lab.source, "a")
    lab.hub.add_fault("lost", "POST .*/commit/", status=504, count=100)

    assert lab.push().ok and lab.hub.stats["commits"] == 4
    assert lab.pull().ok and contents(lab.target) == whole


@pytest.mark.parametrize("force", [False, True])
def test_two_pushes_of_one_task_never_mix(lab, tmp_path, monkeypatch, force):
    write_notes(lab.source, "a")
    theirs = write_notes(tmp_path / "other", "b")
    commit = Publisher._commit

    def overtaken(publisher, *arguments):
        monkeypatch.setattr(Publisher, "_commit", commit)
        commit(publisher, *arguments)
        assert lab.push(data_dir=tmp_path / "other").ok

    monkeypatch.setattr(Publisher, "_commit", overtaken)

    assert "Someone else pushed" in lab.push(force=force).message
    assert lab.pull().ok and contents(lab.target) == theirs
