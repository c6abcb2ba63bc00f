"""Pulling from one repo that holds `data/<task>/prepared/{public,private}`."""

import hashlib
import json
import stat
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import get_session

import mlebench_hub
from mlebench_hub import MLEBenchHubError
from mlebench_hub.catalog import lookup
from mlebench_hub.catalog.task import PublishedDigests
from support.trees import TASK, contents, downloads, make_tree

LEAKING = "google-quest-challenge"
COVERED = ("public/sample_submission.csv", "private/test.csv")


def upload(lab, data_dir):
    files = (path for path in data_dir.rglob("*") if path.is_file())
    lab.put({f"data/{path.relative_to(data_dir)}": path.read_bytes() for path in files}, side=None)


def declare_published(prepared, monkeypatch):
    """Have the catalog state the MD5s of a made-up tree's tables."""
    md5s = {path: hashlib.md5((prepared / path).read_bytes()).hexdigest() for path in COVERED}
    tasks = [
        replace(task, published=PublishedDigests(md5s=md5s)) if task.id == TASK else task
        for task in lookup.builtin_tasks()
    ]
    monkeypatch.setattr(lookup, "builtin_tasks", lambda: tasks)


@pytest.fixture
def copy(lab, monkeypatch):
    declare_published(make_tree(lab.source), monkeypatch)
    upload(lab, lab.source)
    return lab


def test_a_copy_is_listed_planned_pulled_and_checked(copy):
    [listed] = mlebench_hub.list_repo_tasks(repo=copy.repo)
    plan = copy.pull(dry_run=True)
    assert not copy.target.exists()

    done = copy.pull()

    assert {(one.files, one.size, one.download_size) for one in (listed, plan, done)} == {
        (15, done.size, done.size)
    }
    assert "MD5s match 2 files. They do not cover the other 13" in done.message
    assert contents(copy.target) == contents(copy.source)
    private = copy.target / TASK / "prepared/private"
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (private, private / "test.csv")]
    assert modes == [0o700, 0o600]
    assert mlebench_hub.verify_tasks(TASK, data_dir=copy.target)[0].ok
    assert copy.pull().status == "skipped"


def test_a_part_of_the_data_is_pulled_without_any_label(copy):
    if copy.hub:
        copy.hub.add_fault("status", "private", status=404, count=100)

    assert downloads(copy.pull(side="public", include="images/00*")) == 10
    assert mlebench_hub.verify_tasks(TASK, data_dir=copy.target)[0].ok
    assert downloads(copy.pull(side="public")) == 4

    assert contents(copy.target) == contents(copy.source, sides=["public"])
    assert not (copy.hub and copy.hub.stats["faults"])


@pytest.mark.parametrize("path", COVERED)
def test_other_data_is_refused_before_the_long_part(copy, path):
    content = (copy.source / TASK / "prepared" / path).read_bytes()
    copy.put({f"data/{TASK}/prepared/{path}": content.replace(b"e\n", b"e\r\n") + b"\n"}, side=None)

    assert f"do not match '{path}'" in copy.pull().message
    assert contents(copy.target) == {} and not list(copy.target.rglob("*.jpg"))

    assert "No file was checked" in copy.pull(skip_verification=True).message
    answers = copy.source / TASK / "prepared/private/test.csv"
    assert mlebench_hub.grade_submission(answers, TASK, data_dir=copy.target).unverified_data
    assert "do not match" in copy.pull().message


def test_a_copy_without_a_published_table_is_refused(copy):
    copy.put({f"data/{TASK}/prepared/{COVERED[0]}": None}, side=None)

    assert f"lacks '{COVERED[0]}'" in copy.pull().message


@pytest.mark.parametrize("lab", ["on_hub"], indirect=True)
def test_a_file_costs_one_request_is_checked_and_is_fetched_once(copy):
    copy.hub.add_fault("status", "resolve.*011.jpg", status=404)
    copy.hub.add_fault("flip", "GET /_cdn", offset=100)
    assert not copy.pull().ok
    copy.hub.stats.clear()

    done = copy.pull()

    assert downloads(done) == copy.hub.stats["route.resolve"] == 1
    assert contents(copy.target) == contents(copy.source)
    stamps = (copy.target / TASK / "prepared").glob("*.stamp.json")
    [commit] = {json.loads(path.read_bytes())["origin"]["commit"] for path in stamps}
    copy.put({f"data/{TASK}/prepared/public/new.txt": b"later"}, side=None)
    assert copy.pull(revision=commit).status == "skipped"
    assert downloads(copy.pull()) == 1


@pytest.mark.parametrize("lab", ["on_hub"], indirect=True)
def test_the_token_does_not_follow_a_redirect_to_the_storage_host(copy, monkeypatch):
    sent = []
    monkeypatch.setattr(copy.hub, "url", copy.hub.url.replace("127.0.0.1", "localhost"))
    monkeypatch.setitem(get_session().event_hooks, "request", [sent.append])

    assert copy.pull().ok

    tokens = {(request.url.host, "authorization" in request.headers) for request in sent}
    assert tokens == {("127.0.0.1", True), ("localhost", False)}


@pytest.mark.parametrize("lab", ["in_folder"], indirect=True)
def test_a_linked_folder_is_not_silently_left_out(copy):
    Path(copy.repo, "data", TASK, "prepared/public/more").symlink_to("../private")

    assert "is a link" in copy.pull().message


@pytest.mark.parametrize("lab", ["in_folder"], indirect=True)
def test_a_long_listing_is_cut_short_and_says_so(copy, monkeypatch):
    monkeypatch.setattr("mlebench_hub.store.contents.MAX_LISTED_FILES", 5)

    [listed] = mlebench_hub.list_repo_tasks(repo=copy.repo)

    assert (listed.files, listed.is_exact) == (6, False)


def test_load_completes_a_part_from_a_copy(in_folder, case, monkeypatch):
    case(TASK).put_zip(in_folder.source)
    mlebench_hub.prepare_tasks(TASK, data_dir=in_folder.source, skip_verification=True)
    upload(in_folder, in_folder.source)
    in_folder.pull(side="public", include="sample*", skip_verification=True)

    with pytest.raises(MLEBenchHubError, match="published MD5 checksums do not match"):
        mlebench_hub.load(TASK, repo=in_folder.repo, data_dir=in_folder.target)
    declare_published(in_folder.source / TASK / "prepared", monkeypatch)

    assert mlebench_hub.load(TASK, repo=in_folder.repo, data_dir=in_folder.target)["train"]
    assert contents(in_folder.target) == contents(in_folder.source, sides=["public"])


def test_nothing_is_pushed_to_a_copy(copy):
    for repos in ({}, {"public_repo": copy.repo, "private_repo": f"{copy.repo}-labels"}):
        with pytest.raises(MLEBenchHubError, match="one-repo copy"):
            copy.push(**repos)
    with pytest.raises(MLEBenchHubError, match="one-repo copy"):
        mlebench_hub.prepare_tasks(TASK, data_dir=copy.source, push=copy.repo)

    assert not list(copy.source.parent.rglob("*-Public"))


def test_a_folder_that_holds_the_data_dir_still_takes_a_push(in_folder):
    make_tree(data_dir := Path(in_folder.repo, "data"))

    assert in_folder.push(data_dir=data_dir).ok


def test_a_copy_is_edition_v1_unless_its_stamps_say_otherwise(in_folder, case):
    case(LEAKING).put_zip(in_folder.source)
    mlebench_hub.prepare_tasks(LEAKING, data_dir=in_folder.source, skip_verification=True)
    upload(in_folder, in_folder.source)
    assert mlebench_hub.list_repo_tasks(repo=in_folder.repo)[0].edition == "fixed"
    for stamp in Path(in_folder.repo).rglob("*.stamp.json"):
        stamp.unlink()

    assert "holds edition v1, not fixed" in in_folder.pull(LEAKING, edition="fixed").message
    assert "leak the test answers" in in_folder.pull(LEAKING, skip_verification=True).warnings[0]
