"""A bad network, a refusing Hub and kill -9 end in the right tree or a clear error."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mlebench_hub import MLEBenchHubError
from mlebench_hub.store import hub_requests
from mlebench_hub.store.base import RepoFile
from support.trees import TASK, contents, downloads, make_tree

SMALL_SHARDS = {"layout": "archive", "shard_size": "12kB"}

# Runs the command line, and dies without a word at the n-th rename whose target has some text.
KILLED_AT_A_RENAME = """
import os, signal, sys
from mlebench_hub.cli import main

text, left = sys.argv.pop(1), int(sys.argv.pop(1))

def watch(event, arguments):
    global left
    if event == "os.rename" and text in str(arguments[1]):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(watch)
main()
"""


def run_and_kill(lab, command, text, count, *options):
    data_dir = lab.source if command == "push" else lab.target
    arguments = [command, "--task", TASK, "--repo", lab.repo, "--data-dir", data_dir, *options]
    done = subprocess.run(
        [sys.executable, "-c", KILLED_AT_A_RENAME, text, str(count), *arguments], cwd=lab.source
    )
    assert done.returncode == -signal.SIGKILL


@pytest.mark.parametrize(
    ("kind", "match", "details"),
    [
        ("status", "POST .*/commit/", {"status": 429, "retry_after": 1}),
        ("status", "POST .*/commit/", {"status": 500, "count": 3}),
        ("lost", "POST .*/commit/", {"status": 504}),
        ("status", "POST /api/repos/create", {"status": 503}),
        ("status", "GET /api/datasets/", {"status": 500, "count": 2}),
        ("status", "validate-yaml", {"status": 502}),
        ("drop", "PUT /_lfs", {"offset": 100}),
        ("flip", "PUT /_lfs", {"offset": 100}),
    ],
)
def test_a_push_outlives_a_fault(on_hub, kind, match, details):
    make_tree(on_hub.source)
    on_hub.hub.add_fault(kind, match, **details)

    outcome = on_hub.push(**SMALL_SHARDS)

    assert outcome.status == "done", outcome.message
    assert on_hub.hub.stats["faults"] and on_hub.hub.stats["commits"] == 2
    on_hub.pull()
    assert contents(on_hub.target) == contents(on_hub.source)


@pytest.mark.parametrize(
    ("kind", "match", "details"),
    [
        ("status", "GET /_cdn", {"status": 429, "retry_after": 0}),
        ("status", "GET /_cdn", {"status": 500, "count": 3}),
        ("status", "GET /api/datasets/", {"status": 503, "count": 2}),
        ("drop", "GET /_cdn", {"offset": 100}),
        ("drop", "GET .*/tree/", {"offset": 10}),
        ("flip", "GET /_cdn", {"offset": 100, "count": 2}),
        ("flip", "GET .*/resolve/.*/manifests/", {"offset": 40}),
        ("flip", "GET .*/tree/", {"offset": 40}),
    ],
)
def test_a_pull_outlives_a_fault(on_hub, kind, match, details):
    make_tree(on_hub.source)
    on_hub.push(**SMALL_SHARDS)
    on_hub.hub.add_fault(kind, match, **details)

    outcome = on_hub.pull()

    assert outcome.status == "done", outcome.message
    assert on_hub.hub.stats["faults"]
    assert contents(on_hub.target) == contents(on_hub.source)


@pytest.mark.parametrize(
    ("kind", "details", "words"), [("flip", {"offset": 100}, "checksum"), ("status", {}, "500")]
)
def test_a_lasting_fault_keeps_the_earlier_tree(on_hub, kind, details, words):
    prepared = make_tree(on_hub.source)
    on_hub.push(**SMALL_SHARDS)
    on_hub.pull()
    earlier = contents(on_hub.target)
    (prepared / "public/images/005.jpg").write_bytes(bytes(3000))
    on_hub.push()
    on_hub.hub.add_fault(kind, "GET /_cdn", count=1000, **details)

    assert words in on_hub.pull().message
    assert contents(on_hub.target) == earlier


def test_a_refusal_for_quota_is_explained(on_hub):
    make_tree(on_hub.source)
    reason = "Private repository storage limit reached"
    on_hub.hub.add_fault("status", "objects/batch", status=403, message=reason, count=1000)

    message = on_hub.push(**SMALL_SHARDS).message

    assert "100 GB" in message and "folder" in message and "squashed" in message


@pytest.mark.parametrize(
    ("answer", "tries", "words"),
    [
        ("client error (401 Unauthorized)", 1, "hf auth login"),
        ("client error (403 Forbidden)", 1, "100 GB"),
        ("server error (503 Service Unavailable)", hub_requests.ATTEMPTS, "it resumes"),
    ],
)
def test_a_refusal_by_xet_is_told_by_its_status_and_not_by_a_hash(hub, answer, tries, words):
    requests = []

    def upload():  # as hf-xet 1.8 words it
        requests.append(address := "http://127.0.0.1/v1/xorbs/default/1aa403a76d")
        raise ConnectionError(
            f"Network error: Request error: HTTP status {answer}, domain: {address}"
        )

    with pytest.raises(MLEBenchHubError, match=words):
        hub_requests.call("lab/bench-Public", upload)
    assert len(requests) == tries


def test_a_token_that_may_only_read_is_told_so(on_hub, monkeypatch):
    make_tree(on_hub.source)
    monkeypatch.setenv("HF_TOKEN", "hf_read")
    with pytest.raises(MLEBenchHubError, match="may write"):
        on_hub.push()


@pytest.mark.parametrize(
    ("token", "words"), [("hf_expired", "does not accept"), ("hf_write\u201d", "stray character")]
)
def test_a_bad_token_is_named_but_not_shown(on_hub, monkeypatch, token, words):
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(MLEBenchHubError, match=words) as refusal:
        on_hub.pull()
    assert "hf_" not in str(refusal.value)


def test_ctrl_c_does_not_wait_for_a_transfer(on_hub):
    make_tree(on_hub.source)
    on_hub.push(**SMALL_SHARDS)
    on_hub.hub.add_fault("status", "GET /_cdn", status=429, retry_after=300)
    arguments = ["pull", "--task", TASK, "--repo", on_hub.repo, "--data-dir", on_hub.target]
    pull = subprocess.Popen([sys.executable, "-m", "mlebench_hub", *arguments])
    try:
        while not on_hub.hub.stats["faults"] and pull.poll() is None:
            time.sleep(0.05)
        pull.send_signal(signal.SIGINT)
        assert pull.wait(60) == 130
    finally:
        pull.kill()


def test_a_killed_push_shows_nothing_and_resumes(lab):
    make_tree(lab.source, images=60)
    options = ["--layout", "archive", "--shard-size", "12kB"]
    run_and_kill(lab, "push", f"{os.sep}12.json", 1, *options)
    assert not any(TASK in path for path in lab.files())
    assert "does not have this task" in lab.pull().message
    if lab.hub:
        lab.hub.stats.clear()

    outcome = lab.push(**SMALL_SHARDS)

    sent = lab.hub.stats["route.lfs_put"] if lab.hub else outcome.files
    assert sent <= len(lab.shards()) - 7
    lab.pull()
    assert contents(lab.target) == contents(lab.source)


def test_a_killed_push_does_not_copy_loose_files_to_a_folder_again(in_folder):
    make_tree(in_folder.source)
    run_and_kill(in_folder, "push", "Public/.committing", 1)

    outcome = in_folder.push()

    assert (outcome.status, outcome.files) == ("done", 0)
    in_folder.pull()
    assert contents(in_folder.target) == contents(in_folder.source)


def test_a_file_that_a_push_replaces_after_its_check_is_not_taken(in_folder, monkeypatch):
    make_tree(in_folder.source)
    in_folder.push()
    is_at = RepoFile.is_at

    def replaced_once_checked(file, path):
        matches = is_at(file, path)
        if matches and path.name == "005.jpg":
            path.with_name("new").write_bytes(bytes(3000))
            path.with_name("new").replace(path)
        return matches

    monkeypatch.setattr(RepoFile, "is_at", replaced_once_checked)

    assert "A push replaced" in in_folder.pull().message
    assert contents(in_folder.target) == {}


@pytest.mark.parametrize(
    ("text", "count"), [("Public/.committing", 1), (f"Public/{TASK}/", 2), ("Public/manifests", 1)]
)
def test_a_folder_is_never_seen_half_way_through_a_commit(in_folder, text, count):
    prepared = make_tree(in_folder.source)
    in_folder.push()
    old = contents(in_folder.source, sides=["public"])
    for image in (prepared / "public/images").iterdir():
        image.write_bytes(image.name.encode())

    run_and_kill(in_folder, "push", text, count)

    if "committing" in text:  # the labels are the new data's, and the data is still the old
        assert "is unfinished" in in_folder.pull().message
        assert in_folder.pull(side="public").ok
        assert contents(in_folder.target) == old
    else:
        assert in_folder.pull().status == "done"
        assert contents(in_folder.target) == contents(in_folder.source)


def test_a_killed_pull_does_not_fetch_finished_shards_again(lab):
    make_tree(lab.source, images=60)
    lab.push(**SMALL_SHARDS)
    run_and_kill(lab, "pull", f"{os.sep}finished{os.sep}", 13, "--side", "public")
    assert contents(lab.target) == {}

    outcome = lab.pull(side="public")

    assert downloads(outcome) <= len(lab.shards()) - 10
    assert contents(lab.target) == contents(lab.source, sides=["public"])


def test_a_killed_pull_is_not_mixed_with_a_later_version(in_folder):
    prepared = make_tree(in_folder.source, images=30)
    in_folder.push(**SMALL_SHARDS)
    run_and_kill(in_folder, "pull", f"{os.sep}finished{os.sep}", 5)
    (prepared / "public/images/000.jpg").unlink()
    in_folder.push()

    in_folder.pull()

    assert contents(in_folder.target) == contents(in_folder.source)


def test_a_damaged_folder_is_mended_by_a_forced_push(in_folder):
    make_tree(in_folder.source)
    in_folder.push(layout="archive")
    shard = Path(f"{in_folder.repo}-Public", f"{TASK}.tar.zst")
    shard.write_bytes(shard.read_bytes()[::-1])
    manifest = json.loads(in_folder.files()[f"manifests/{TASK}.json"])
    assert manifest["shards"][0]["size"] == shard.stat().st_size

    assert "--force" in in_folder.pull().message
    in_folder.push(force=True)
    assert in_folder.pull().status == "done"
