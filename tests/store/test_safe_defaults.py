"""With no option, a push sends nothing that was changed, and neither side loses anything."""

import json
import shutil
import stat
from pathlib import Path

import pytest

import mlebench_hub
from support.custom_tasks import make_task
from support.preparing import contents_of, put, titanic_zip
from support.trees import TASK, make_tree

CUSTOM = "my-task"


@pytest.fixture
def custom(in_folder, tmp_path, monkeypatch):
    """A prepared custom task, and the lab that shares it."""
    monkeypatch.setenv("MLEBENCH_HUB_TASK_DIR", str(make_task(tmp_path)))
    assert prepare(in_folder.source).ok
    return in_folder


def prepare(data_dir, **options):
    return mlebench_hub.prepare_tasks(CUSTOM, data_dir=data_dir, **options)[0]


def tree_in(data_dir):
    return data_dir / CUSTOM / "prepared"


def raise_revision(tmp_path):
    with (tmp_path / CUSTOM / "task.toml").open("a") as config:
        config.write("recipe_revision = 2\n")


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("private/test.csv", b"id,y\n"),
        ("public/train.csv", b"id,x,y\n"),
        ("public/.env", b"KEY=1"),
        ("public/download.zip", b"PK"),
    ],
)
def test_a_side_that_was_changed_is_not_pushed(custom, path, content, force):
    custom.push(CUSTOM)
    before = custom.files(), custom.files("Private")
    put(tree_in(custom.source) / path, content)

    outcome = custom.push(CUSTOM, force=force)

    assert not outcome.ok and Path(path).name in outcome.message
    assert f"prepare --force --task {CUSTOM}" in outcome.message or "Move it" in outcome.message
    assert (custom.files(), custom.files("Private")) == before


@pytest.mark.parametrize("name", [".env", "images/kaggle.json", f"{TASK} (1).zip", "copy.csv"])
def test_a_tree_without_stamps_is_not_pushed_with_keys_or_labels(in_folder, name):
    tree = make_tree(in_folder.source)
    put(
        tree / "public" / name,
        (tree / "private/test.csv").read_bytes() if "csv" in name else b"secret",
    )

    outcome = in_folder.push()

    assert not outcome.ok and name in outcome.message
    assert in_folder.files() == {}


def test_cut_labels_without_a_stamp_do_not_replace_the_repos(in_folder):
    labels = make_tree(in_folder.source) / "private/test.csv"
    in_folder.push()
    before = in_folder.files("Private")
    labels.write_bytes(labels.read_bytes()[:40])

    assert "differs from the labels" in in_folder.push().message
    assert in_folder.files("Private") == before


@pytest.mark.parametrize("force", [False, True])
def test_a_push_never_takes_a_repo_back_a_revision(custom, force, tmp_path):
    config, newer = tmp_path / CUSTOM / "task.toml", tmp_path / "newer"
    first_config = config.read_text()
    raise_revision(tmp_path)
    prepare(newer), custom.push(CUSTOM, data_dir=newer)
    before = custom.files()
    config.write_text(first_config)  # a colleague who has not updated the task's folder

    assert "older revision 1" in custom.push(CUSTOM, force=force).message
    assert custom.files() == before


def test_a_stand_in_description_does_not_replace_the_real_one(in_folder, tmp_path):
    lab = in_folder
    put(lab.source / TASK / f"{TASK}.zip", titanic_zip())
    mlebench_hub.prepare_tasks(TASK, data_dir=lab.source, skip_verification=True)
    online = tmp_path / "online" / TASK / "prepared"
    shutil.copytree(lab.source / TASK / "prepared", online, ignore=shutil.ignore_patterns("*.*.*"))
    put(online / "public/description.md", b"The real one.")
    lab.push(data_dir=tmp_path / "online")

    assert "placeholder" in lab.push().message
    assert lab.files()[f"{TASK}/public/description.md"] == b"The real one."


def test_a_push_keeps_the_leaderboard_that_only_the_repo_has(in_folder):
    leaderboard = put(make_tree(in_folder.source) / "public.extras/leaderboard.csv", b"score\n1\n")
    in_folder.push()
    leaderboard.unlink()

    assert in_folder.push().ok
    assert in_folder.files()[f"{TASK}/extras/leaderboard.csv"] == b"score\n1\n"


def test_a_tree_of_an_older_recipe_is_not_taken_as_current(custom, tmp_path):
    raise_revision(tmp_path)

    [verified] = mlebench_hub.verify_tasks(CUSTOM, data_dir=custom.source)
    for outcome in (prepare(custom.source), verified, custom.push(CUSTOM)):
        assert not outcome.ok and "now at revision 2" in outcome.message
    with pytest.raises(mlebench_hub.MLEBenchHubError, match="now at revision 2"):
        mlebench_hub.run_agent("dummy", CUSTOM, data_dir=custom.source, sandbox="process")
    assert prepare(custom.source, force=True).ok and custom.push(CUSTOM).ok


def test_prepare_does_not_replace_a_side_that_holds_work(custom):
    custom.push(CUSTOM), custom.pull(CUSTOM, side="public")
    notes = put(tree_in(custom.target) / "public/notes.md", b"Mine.")

    outcome = prepare(custom.target)

    assert not outcome.ok and "'notes.md' was added" in outcome.message
    assert notes.read_bytes() == b"Mine."


def test_prepare_sets_aside_what_a_side_without_a_listing_held(custom):
    put(tree_in(custom.target) / "public/notes.md", b"Mine.")

    outcome = prepare(custom.target)

    [kept] = (custom.target / CUSTOM).glob("set-aside-*/public/notes.md")
    assert outcome.ok and str(kept.parents[1]) in outcome.warnings[-1]
    assert kept.read_bytes() == b"Mine."


def test_an_update_does_not_replace_an_edited_file(custom, tmp_path):
    custom.push(CUSTOM), custom.pull(CUSTOM)
    put(tree_in(custom.target) / "public/train.csv", b"Mine.")
    before = contents_of(tree_in(custom.target))
    (tmp_path / CUSTOM / "description.md").write_text("New words.")
    prepare(custom.source, force=True), custom.push(CUSTOM)

    outcome = custom.pull(CUSTOM)

    assert not outcome.ok and "'train.csv' was changed" in outcome.message
    assert contents_of(tree_in(custom.target)) == before
    assert custom.pull(CUSTOM, force=True).status == "done"


def test_other_users_can_read_neither_the_zip_nor_a_folder_repo(in_folder):
    archive = put(in_folder.source / TASK / f"{TASK}.zip", titanic_zip())
    archive.chmod(0o644)

    mlebench_hub.prepare_tasks(TASK, data_dir=in_folder.source, skip_verification=True)
    assert in_folder.push().ok

    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
    for side in ("Public", "Private"):
        assert Path(f"{in_folder.repo}-{side}").stat().st_mode & 0o007 == 0


def test_unverified_data_is_still_marked_after_a_push_and_a_pull(in_folder):
    put(in_folder.source / TASK / f"{TASK}.zip", titanic_zip())
    mlebench_hub.prepare_tasks(TASK, data_dir=in_folder.source, skip_verification=True)
    in_folder.push(), in_folder.pull()

    sample = in_folder.target / TASK / "prepared/public/sample_submission.csv"
    assert mlebench_hub.grade_submission(sample, TASK, data_dir=in_folder.target).unverified_data


def test_a_pull_that_gets_no_labels_brings_the_data_and_fails(in_folder, cli, data_dir):
    make_tree(in_folder.source)
    in_folder.push()
    pull = ["pull", "--task", TASK, "--public-repo", f"{in_folder.repo}-Public"]
    pull += ["--private-repo", f"{in_folder.repo}-Privat", "--json"]

    both = cli(*pull)

    assert both.returncode == 1 and "labels were not pulled" in json.dumps(json.loads(both.stdout))
    assert (data_dir / TASK / "prepared/public/sample_submission.csv").is_file()
    assert cli(*pull, "--side", "public").returncode == 0
