import hashlib
import json
import pickle
import stat
import subprocess
import tarfile
from contextlib import nullcontext

import pytest
import zstandard

import mlebench_hub
from mlebench_hub import MLEBenchHubError
from mlebench_hub.runner.executors import slurm_commands
from support.trees import OTHER_TASK, TASK, contents, downloads, files_by_hand, make_tree, tar_zst

SMALL_SHARDS = {"layout": "archive", "shard_size": "12kB"}
MANIFEST = f"manifests/{TASK}.json"


@pytest.mark.parametrize("options", [{"layout": "loose"}, {"layout": "archive"}, SMALL_SHARDS])
def test_odd_names_and_empty_things_survive(lab, options):
    prepared = make_tree(lab.source)
    (prepared / "private/empty folder").mkdir()
    for name in ("café (1) #2?.txt", "long" * 50, "empty", "images.txt"):
        (prepared / "public" / name).write_text("" if name == "empty" else name)
    lab.push(**options)

    assert lab.pull().status == "done"

    assert contents(lab.target) == contents(lab.source)
    assert [path.name for path in (lab.target / TASK).iterdir()] == ["prepared"]
    private = lab.target / TASK / "prepared/private"
    assert not any(path.stat().st_mode & stat.S_IRWXO for path in (private, private / "test.csv"))
    assert mlebench_hub.verify_tasks(TASK, data_dir=lab.target, skip_published=True)[0].ok


@pytest.mark.parametrize("packed", [False, True])
def test_the_files_of_the_tree_are_counted_and_not_its_shards(in_folder, packed):
    make_tree(in_folder.source, images=40)
    assert "Pushed 43 files" in in_folder.push(layout="archive").message

    outcome = in_folder.pull(packed=packed)

    assert "Pulled 43 files" in outcome.message and outcome.files == 43


def test_sides_can_be_pulled_one_at_a_time(lab):
    make_tree(lab.source)
    lab.push()

    lab.pull(side="public")
    assert contents(lab.target) == contents(lab.source, sides=["public"])
    lab.pull(side="private")
    assert contents(lab.target) == contents(lab.source)


def test_pulling_again_moves_no_data(on_hub):
    make_tree(on_hub.source)
    on_hub.push(**SMALL_SHARDS)
    on_hub.pull()
    on_hub.hub.stats.clear()

    assert on_hub.pull().status == "skipped"
    assert on_hub.hub.stats["route.cdn"] == 0


def test_an_update_fetches_only_what_changed(lab):
    prepared = make_tree(lab.source, images=40)
    lab.push(**SMALL_SHARDS)
    lab.pull()
    (prepared / "public/images/020.jpg").write_bytes(bytes(3000))
    (prepared / "public/images/021.jpg").unlink()
    lab.push()

    assert downloads(lab.pull()) <= 2
    assert contents(lab.target) == contents(lab.source)


def test_the_bar_moves_within_a_large_file_and_ends_full(on_hub, monkeypatch):
    make_tree(on_hub.source, images=1)
    on_hub.push()
    on_hub.hub.add_fault("flip", "GET /_cdn", offset=100)
    monkeypatch.setattr("huggingface_hub.constants.DOWNLOAD_CHUNK_SIZE", 1000)
    steps = []
    monkeypatch.setattr("mlebench_hub.common.progress.bar", lambda *_: nullcontext(steps.append))

    outcome = on_hub.pull(side="public")

    assert on_hub.hub.stats["faults"]
    assert (max(steps), sum(steps)) == (1000, outcome.size)


def test_slurm_jobs_take_the_commits_of_when_they_were_submitted(on_hub, monkeypatch):
    prepared = make_tree(on_hub.source)
    on_hub.push()
    submitted = contents(on_hub.source)
    jobs = []

    def submit(_, function, calls, *rest):
        jobs.extend(pickle.dumps(call) for call in calls)
        return slurm_commands.Submitted(["1"])

    monkeypatch.setattr(slurm_commands, "longest_time", lambda _: 3600)
    monkeypatch.setattr(slurm_commands, "require_accepted", lambda *_: None)
    monkeypatch.setattr(slurm_commands, "submit", submit)
    assert on_hub.pull(executor="slurm").status == "submitted"
    (prepared / "public/images/005.jpg").unlink()
    on_hub.push()

    step, task = pickle.loads(jobs[0])
    step([task])

    assert contents(on_hub.target) == submitted
    assert b"hf_write" not in jobs[0]


def test_a_pulled_tree_is_mended(lab):
    make_tree(lab.source)
    lab.push(**SMALL_SHARDS)
    lab.pull()
    (lab.target / TASK / "prepared/public/images/004.jpg").unlink()
    (lab.target / TASK / "prepared/private/test.csv").unlink()

    assert downloads(lab.pull()) == 2
    assert contents(lab.target) == contents(lab.source)


def test_a_tree_that_was_not_pulled_is_replaced_only_by_force(lab):
    make_tree(lab.source)
    lab.push()
    assert lab.pull(data_dir=lab.source).status == "skipped"
    make_tree(lab.target, images=3)
    own = contents(lab.target)

    assert "--force" in lab.pull().message
    assert contents(lab.target) == own
    lab.pull(force=True)
    assert contents(lab.target) == contents(lab.source)


def test_an_update_does_not_delete_what_the_user_added(in_folder):
    prepared = make_tree(in_folder.source)
    in_folder.push()
    in_folder.pull()
    (in_folder.target / TASK / "prepared/public/features.npy").write_text("a week's work")
    assert in_folder.pull().status == "skipped"
    (prepared / "public/description.md").write_text("New.")
    in_folder.push()

    assert "features.npy" in in_folder.pull().message


def test_a_token_for_the_data_alone_gets_the_data_and_a_word(on_hub, monkeypatch, caplog):
    make_tree(on_hub.source)
    on_hub.push()
    on_hub.hub.add_token("hf_agent", {"*-Public": "read"})
    monkeypatch.setenv("HF_TOKEN", "hf_agent")

    assert on_hub.pull().status == "failed"

    assert contents(on_hub.target) == contents(on_hub.source, sides=["public"])
    assert "labels were not pulled" in caplog.text and "hf_agent" not in caplog.text
    with pytest.raises(MLEBenchHubError, match="may not read"):
        on_hub.pull(side="private")


def test_labels_of_another_version_are_refused(lab, tmp_path):
    make_tree(lab.source)
    lab.push()
    make_tree(tmp_path / "other", first_id=100)
    lab.push(data_dir=tmp_path / "other", repo=f"{lab.repo}2")

    assert "another version" in lab.pull(private_repo=f"{lab.repo}2-Private").message
    assert contents(lab.target) == {}
    lab.pull(side="public")
    assert "another version" in lab.pull(repo=f"{lab.repo}2", side="private").message
    assert lab.pull(repo=f"{lab.repo}2").status == "done"


def test_labels_of_another_version_are_refused_without_manifests_too(lab, tmp_path):
    lab.put(files_by_hand(make_tree(lab.source), "public", archive=False, sums=False))
    other = make_tree(tmp_path / "other", first_id=100)
    lab.put(files_by_hand(other, "private", archive=False, sums=False), "Private")

    assert "another version" in lab.pull().message
    assert contents(lab.target) == {}


def test_a_grade_says_where_its_labels_came_from(on_hub):
    prepared = make_tree(on_hub.source)
    on_hub.push()
    on_hub.pull()

    grade = mlebench_hub.grade_submission(
        prepared / "private/test.csv", TASK, data_dir=on_hub.target
    )

    assert (grade.score, grade.origin.repo, len(grade.origin.commit)) == (
        1,
        "lab/bench-Private",
        40,
    )


def test_a_commit_of_the_data_repo_serves_as_a_revision(on_hub):
    prepared = make_tree(on_hub.source)
    on_hub.push()
    on_hub.pull()
    first = contents(on_hub.source)
    commit = json.loads((on_hub.target / TASK / "prepared/public.stamp.json").read_text())[
        "origin"
    ]["commit"]
    (prepared / "public/description.md").write_text("New.")
    on_hub.push()
    on_hub.pull()

    on_hub.pull(revision=commit)

    assert contents(on_hub.target) == first


def test_packed_data_stays_in_checked_shards_until_it_is_wanted(lab):
    make_tree(lab.source)
    lab.push(**SMALL_SHARDS)

    lab.pull(packed=True)

    packed = lab.target / TASK / "prepared/public.packed"
    assert contents(lab.target) == contents(lab.source, sides=["private"])
    assert sorted(path.name for path in packed.glob("*.tar.zst")) == lab.shards()
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=packed, check=True)
    assert mlebench_hub.verify_tasks(TASK, data_dir=lab.target, skip_published=True)[0].ok
    assert lab.pull(packed=True).status == "skipped"

    assert downloads(lab.pull()) == 0
    assert contents(lab.target) == contents(lab.source)
    assert not packed.exists()


@pytest.mark.parametrize("sums", [False, True])
@pytest.mark.parametrize("archive", [False, True])
def test_repos_made_by_hand_are_pulled(lab, archive, sums):
    prepared = make_tree(lab.source)
    lab.put(files_by_hand(prepared, "public", archive, sums), "data")
    lab.put(files_by_hand(prepared, "private", archive, sums), "labels")
    pair = {"repo": None, "public_repo": f"{lab.repo}-data", "private_repo": f"{lab.repo}-labels"}

    assert lab.pull(**pair).status == "done"
    assert contents(lab.target) == contents(lab.source)
    assert lab.pull(**pair).status == "skipped"


def test_an_archive_of_gnu_tar_is_pulled(in_folder, tmp_path):
    prepared = make_tree(in_folder.source)
    (prepared / "public" / ("long" * 50)).write_text("name")
    archive = tmp_path / "by-hand.tar.zst"
    plain = subprocess.check_output(["tar", "-cf", "-", "-C", prepared, "./public"])
    archive.write_bytes(zstandard.compress(plain))
    in_folder.put({f"{TASK}.tar.zst": archive.read_bytes()})

    in_folder.pull(side="public")

    assert contents(in_folder.target) == contents(in_folder.source, sides=["public"])


@pytest.mark.parametrize("damage", [b"changed", None])
def test_a_hand_made_repo_is_held_to_its_sums(lab, damage):
    lab.put(files_by_hand(make_tree(lab.source), "public", archive=False, sums=True))
    lab.put({f"{TASK}/public/images/001.jpg": damage})

    assert "001.jpg" in lab.pull(side="public").message
    assert contents(lab.target) == {}


def special(kind):
    member = tarfile.TarInfo()
    member.type, member.linkname = kind, "../../escaped"
    return member


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (f"{TASK}/public/../../../../../escaped", b"x"),
        (f"{TASK}/public/../private/escaped", b"x"),
        (f"{TASK}/public//escaped", b"x"),
        (f"{TASK}/private/escaped", b"x"),
        (f"{OTHER_TASK}/public/escaped", b"x"),
        ("{tmp}/escaped", b"x"),
        (f"{TASK}/public/sample_submission.csv/escaped", b"x"),
        (f"{TASK}/public/escaped", special(tarfile.SYMTYPE)),
        (f"{TASK}/public/escaped", special(tarfile.LNKTYPE)),
        (f"{TASK}/public/escaped", special(tarfile.FIFOTYPE)),
    ],
)
def test_an_archive_cannot_write_outside_its_side(in_folder, tmp_path, name, content):
    members = {f"{TASK}/public/sample_submission.csv": b"id\n", name.format(tmp=tmp_path): content}
    in_folder.put({f"{TASK}.tar.zst": tar_zst(members)})

    assert "is refused" in in_folder.pull(side="public").message
    assert not list(tmp_path.rglob("escaped"))
    assert contents(in_folder.target) == {}


def test_an_archive_that_is_cut_short_is_refused(in_folder):
    files = files_by_hand(make_tree(in_folder.source), "public", archive=True, sums=False)
    in_folder.put({path: content[:-2000] for path, content in files.items()})

    assert "cut short" in in_folder.pull(side="public").message


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda m: m["files"][0].update(path=f"{TASK}/public/../../../escaped"), "unsafe"),
        (lambda m: m["files"][0].update(path=f"{TASK}/private/test.csv"), "outside"),
        (lambda m: m.update(empty_folders=["../escaped"]), "unsafe"),
        (lambda m: m.update(task=OTHER_TASK), "outside"),
        (lambda m: m["files"].pop(), "do not add up"),
        (lambda m: m.update(format_version=2), "Upgrade"),
        (lambda m: m.clear(), "damaged"),
    ],
)
def test_a_manifest_is_not_taken_on_trust(in_folder, tmp_path, edit, words):
    make_tree(in_folder.source)
    in_folder.push()
    manifest = json.loads(in_folder.files()[MANIFEST])
    edit(manifest)
    in_folder.put({MANIFEST: json.dumps(manifest).encode()})

    assert words in in_folder.pull().message
    assert contents(in_folder.target) == {}
    assert not list(tmp_path.rglob("escaped"))


def test_a_shard_cannot_unpack_past_its_stated_size(in_folder):
    make_tree(in_folder.source)
    in_folder.push(layout="archive")
    bomb = tar_zst({f"{TASK}/public/zeros": bytes(50_000_000)})
    manifest = json.loads(in_folder.files()[MANIFEST])
    manifest["shards"][0].update(size=len(bomb), sha256=hashlib.sha256(bomb).hexdigest())
    in_folder.put({MANIFEST: json.dumps(manifest).encode(), f"{TASK}.tar.zst": bomb})

    assert "stated size" in in_folder.pull().message
    assert not list(in_folder.target.rglob("zeros"))


def test_a_task_that_the_repo_lacks_does_not_stop_the_rest(lab):
    make_tree(lab.source)
    lab.push()

    outcomes = mlebench_hub.pull_tasks([OTHER_TASK, TASK], repo=lab.repo, data_dir=lab.target)

    assert [outcome.status for outcome in outcomes] == ["failed", "done"]
    assert "does not have this task" in outcomes[0].message


def test_a_missing_repo_is_one_error(lab):
    with pytest.raises(MLEBenchHubError, match="does not exist"):
        lab.pull()
