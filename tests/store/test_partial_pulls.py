"""`pull --include`, `pull --dry-run` and `tasks --repo`."""

import fnmatch
import json
import os
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import mlebench_hub
from mlebench_hub import MLEBenchHubError
from mlebench_hub.datadir.manifest import Shard
from mlebench_hub.datadir.stamps import Stamp
from mlebench_hub.store import selection
from mlebench_hub.store.inventory import LocalFile
from support.trees import OTHER_TASK, TASK, contents, downloads, files_by_hand, make_tree

SHARDS = {"layout": "archive", "shard_size": "50kB"}  # four, of 13 or 14 images or fewer
MANIFEST = f"manifests/{TASK}.json"


def fill(lab, old=False, **options):
    """With `old`, the manifest names only each shard's ends, as those of release 0.1.0 do."""
    prepared = make_tree(lab.source, images=50)
    (prepared / "public/images/020.csv").write_text("a table among the images")
    (prepared / "public/train.csv").write_text("PassengerId,Transported\n")
    lab.push(**(options or SHARDS))
    if old:
        as_first_release(lab)
    return prepared


def as_first_release(lab, **changes):
    manifest = json.loads(lab.files()[MANIFEST]) | changes
    for shard in manifest["shards"]:
        del shard["parts"]
    lab.put({MANIFEST: json.dumps(manifest).encode()})


def public_files(lab):
    found = contents(lab.target, sides=["public"])
    assert found.items() <= contents(lab.source).items()
    return {path.removeprefix("public/") for path in found if found[path] is not True}


def state_of(folder):
    return {path: path.lstat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


def pull_as_planned(lab, **options):
    """A dry run, which must change nothing, and then the pull, which must agree with it."""
    before = state_of(lab.target.parent)
    plan = lab.pull(dry_run=True, **options)
    assert state_of(lab.target.parent) == before
    done = lab.pull(**options)
    assert (plan.status, done.status) == ("planned", "done"), done.message
    assert (downloads(plan), plan.download_size) == (downloads(done), done.download_size)
    if "at most" in plan.message:
        assert plan.files >= done.files and plan.size >= done.size
    else:
        assert (plan.files, plan.size) == (done.files, done.size)
    assert plan.warnings == done.warnings
    return done


def test_only_the_shards_with_a_match_are_fetched(on_hub):
    fill(on_hub)
    on_hub.hub.stats.clear()

    assert "at most" not in on_hub.pull(include="*.csv", dry_run=True).message
    assert on_hub.hub.stats["route.cdn"] == 0
    done = pull_as_planned(on_hub, include="*.csv", side="public")

    assert public_files(on_hub) == {"images/020.csv", "sample_submission.csv", "train.csv"}
    assert (len(on_hub.shards()), on_hub.hub.stats["route.cdn"]) == (4, 2)
    assert "partial" in done.message and not done.warnings


def test_shards_that_do_not_list_their_files_are_searched(in_folder, caplog):
    fill(in_folder, old=True, layout="archive", shard_size="25kB")

    pull_as_planned(in_folder, include="*.csv", side="public")

    assert public_files(in_folder) == {"images/020.csv", "sample_submission.csv", "train.csv"}
    assert "so the pull searches" in caplog.text


def test_a_recipe_is_known_to_put_no_table_among_its_images(in_folder):
    make_tree(in_folder.source, images=50)
    in_folder.push(**SHARDS)
    as_first_release(in_folder, description="reference")

    assert downloads(pull_as_planned(in_folder, include="*.csv", side="public")) == 2
    assert public_files(in_folder) == {"sample_submission.csv"}
    pull_as_planned(in_folder, include="*.jpg")
    assert len(public_files(in_folder)) == 51


@pytest.mark.parametrize("old", [False, True])
def test_parts_add_up_and_a_full_pull_completes_them(lab, old):
    fill(lab, old)

    assert downloads(pull_as_planned(lab, include="images/0[0-2]*", side="public")) >= 3
    assert lab.pull(include="images/0[0-2]*", side="public").status == "skipped"
    assert downloads(pull_as_planned(lab, include=["train.csv"], side="public")) == 1
    assert len(public_files(lab)) == 32
    assert downloads(pull_as_planned(lab, side="public")) == 3  # the second shard is on disk

    assert contents(lab.target) == contents(lab.source, sides=["public"])
    assert mlebench_hub.sides_on_disk(mlebench_hub.get_task(TASK), data_dir=lab.target)
    assert lab.pull(side="public", dry_run=True).status == "skipped"


def test_loose_files_are_fetched_once(in_folder):
    fill(in_folder, layout="loose")

    assert downloads(pull_as_planned(in_folder, include=["./train.csv", "public/desc*"])) == 3
    assert downloads(pull_as_planned(in_folder, include="images")) == 51
    done = pull_as_planned(in_folder, include="**/sample*")

    assert downloads(done) == 1 and "partial" not in done.message
    assert in_folder.pull().status == "skipped"


def test_a_part_is_taken_from_an_archive_made_by_hand(in_folder):
    in_folder.put(files_by_hand(make_tree(in_folder.source), "public", archive=True, sums=False))

    assert in_folder.pull(side="public", dry_run=True).files is None
    assert "No file matches" in in_folder.pull(side="public", include="*.dcm").message
    assert in_folder.pull(side="public", include="*.csv").ok
    assert public_files(in_folder) == {"sample_submission.csv"}


def test_a_pattern_that_matches_nothing_is_named(in_folder):
    fill(in_folder)

    assert "No file matches --include '*.dcm'" in in_folder.pull(include="*.dcm").message
    assert not in_folder.target.exists()
    assert "No file matches" in in_folder.pull(include="images/01x*").message
    assert contents(in_folder.target) == {}
    for _ in range(2):
        outcome = in_folder.pull(include=["train.csv", "trian.csv"])
        assert outcome.warnings == ("No file matches --include 'trian.csv'.",)


@pytest.mark.parametrize(
    "options", [{"include": " "}, {"include": "a\nb"}, {"packed": True}, {"side": "private"}]
)
def test_options_that_make_no_sense_are_refused(in_folder, options):
    fill(in_folder)
    with pytest.raises(MLEBenchHubError, match="--include"):
        in_folder.pull(**{"include": "*.csv"} | options)


@pytest.mark.parametrize("packed", [False, True])
def test_a_whole_tree_never_shrinks(in_folder, packed):
    prepared = fill(in_folder)
    pull_as_planned(in_folder, packed=packed)
    whole = contents(in_folder.target, sides=["public", "public.packed"])

    assert in_folder.pull(include="*.csv").status == ("failed" if packed else "skipped")
    assert "never replaces" in in_folder.pull(include="*.csv", force=True).message
    (prepared / "public/train.csv").write_text("new")
    in_folder.push()
    assert "never replaces" in in_folder.pull(include="*.csv").message
    assert contents(in_folder.target, sides=["public", "public.packed"]) == whole


def test_two_versions_are_never_mixed_and_lost_files_return(in_folder):
    prepared = fill(in_folder)
    in_folder.pull(include=["train.csv", "images/000.jpg"])
    (prepared / "public/train.csv").write_text("new")
    in_folder.push()

    pull_as_planned(in_folder, include="images/020.csv")
    (in_folder.target / TASK / "prepared/public/images/000.jpg").unlink()
    pull_as_planned(in_folder, include="train.csv")

    assert public_files(in_folder) == {"train.csv", "images/000.jpg", "images/020.csv"}


def test_a_part_keeps_what_a_failed_full_pull_has_fetched(in_folder):
    prepared = fill(in_folder)
    manifest = json.loads(in_folder.files()[MANIFEST])
    path = manifest["shards"][-1]["path"]
    good = in_folder.files()[path]
    in_folder.put({path: good[:-1] + bytes([good[-1] ^ 1])})

    assert "checksum" in in_folder.pull(include="train.csv").message
    assert "checksum" in in_folder.pull().message
    in_folder.put({path: good})
    in_folder.pull(include="train.csv")

    assert downloads(pull_as_planned(in_folder)) == 1
    assert contents(in_folder.target) == contents(prepared.parent.parent)
    assert os.listdir(in_folder.target / TASK) == ["prepared"]


def test_every_command_knows_a_partial_tree(in_folder, cli, tmp_path):
    prepared = fill(in_folder)
    where = ["--data-dir", in_folder.target]
    options = ["-t", TASK, "--repo", in_folder.repo, *where]
    [plan] = json.loads(cli("pull", *options, "--include", "*.csv", "--dry-run", "--json").stdout)
    assert plan["free_space"] > plan["needed_space"] > plan["size"] > 0
    assert cli("pull", *options, "--include", "*.csv", "--include", "*.md").returncode == 0

    run = cli("run", "--agent", "dummy", "-t", TASK, "--sandbox", "process", *where)
    assert run.returncode and "is partial" in run.stderr
    assert "is partial" in in_folder.push(data_dir=in_folder.target, repo=tmp_path / "new").message
    assert "partial public, private" in cli("info", TASK, *where).stdout
    [listed] = json.loads(cli("tasks", "-t", TASK, "--json", *where).stdout)
    assert (listed["on_disk"], listed["partial"]) == (["private"], True)
    answers = prepared / "private/test.csv"
    assert mlebench_hub.grade_submission(answers, TASK, data_dir=in_folder.target).score == 1

    tree = in_folder.target / TASK / "prepared"
    [checked] = mlebench_hub.verify_tasks(TASK, data_dir=in_folder.target, skip_published=True)
    assert checked.ok and "public (partial)" in checked.message
    (tree / "public/train.csv").unlink()
    assert not mlebench_hub.verify_tasks(TASK, data_dir=in_folder.target, skip_published=True)[0].ok
    with pytest.raises(MLEBenchHubError, match="Upgrade"):  # as the first release reads it
        Stamp.parse((tree / "public.stamp.json").read_bytes(), "It", "")


def test_prepare_replaces_a_part_of_what_it_pushed_by_the_whole(in_folder, case):
    recorded, options = case(TASK), {"skip_verification": True}
    for data_dir in (in_folder.source, in_folder.target):
        recorded.put_zip(data_dir)
    mlebench_hub.prepare_tasks(TASK, data_dir=in_folder.source, push=in_folder.repo, **options)
    assert "at most" not in in_folder.pull(include="*.csv", dry_run=True).message
    pull_as_planned(in_folder, include="train.csv")

    [outcome] = mlebench_hub.prepare_tasks(TASK, data_dir=in_folder.target, **options)

    assert outcome.status == "done"
    assert not (in_folder.target / TASK / "prepared/public.partial").exists()
    assert in_folder.pull().status == "skipped"


def test_a_dry_run_warns_of_a_full_disk(in_folder, monkeypatch, caplog):
    fill(in_folder)
    make_tree(in_folder.source, OTHER_TASK)
    in_folder.push(OTHER_TASK, edition="v1")
    full = os.statvfs_result((4096, 4096, 1000, 10, 10, 0, 0, 0, 0, 255))
    monkeypatch.setattr(os, "statvfs", lambda _: full)

    plan = in_folder.pull([TASK, OTHER_TASK], dry_run=True)

    assert plan.free_space == 40960 and "would be refused" in plan.warnings[0]
    assert "The whole batch needs" in caplog.text
    assert "needs about" in in_folder.pull().message


def test_a_repo_is_listed_with_the_figures_of_a_pull(lab, cli):
    fill(lab)
    by_hand = files_by_hand(make_tree(lab.source, "mine"), "public", True, False, "mine")
    lab.put(by_hand | {"manifests/broken.json": b"{", "notes/a.txt": b"no task"})

    broken, mine, ours = mlebench_hub.list_repo_tasks(repo=lab.repo)

    done = lab.pull()
    assert (ours.files, ours.size, ours.download_size) == (
        done.files,
        done.size,
        done.download_size,
    )
    assert (mine.sides, mine.files) == (("public",), None) and "damaged" in broken.error
    assert mlebench_hub.list_repo_tasks(["MINE", OTHER_TASK], repo=lab.repo) == [mine]
    printed = cli("tasks", "--repo", lab.repo, "--data-dir", lab.target).stdout
    assert re.search(rf"{TASK} +public, private +55 +150.\d kB .* public, private", printed)


NAMES = st.lists(st.sampled_from(["a", "b", "ab", "a.c", "b.c.c"]), min_size=1, max_size=3)
PATTERNS = st.lists(
    st.sampled_from(["a", "b", "/", "*", "?", ".c", "[!a]"]), min_size=1, max_size=4
)


@settings(max_examples=200)
@example({"a.c", "ab.c"}, "a?*.c", True)
@given(st.sets(NAMES.map("/".join), min_size=1, max_size=12), PATTERNS.map("".join), st.booleans())
def test_no_shard_with_a_match_is_passed_over(paths, pattern, has_parts):
    members, chosen = [LocalFile(path, 1) for path in sorted(paths)], selection.Selection([pattern])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "MAX_NAMED_FILES", 1)
        patch.setattr(selection, "MAX_PARTS", 4)
        parts = selection.describe_members(members) if has_parts else None
    sizes = {"file_count": len(paths), "unpacked_size": len(paths)}
    shard = Shard.model_construct(first=min(paths), last=max(paths), parts=parts, **sizes)

    amount, matching = chosen.amount_in(shard), set(filter(chosen.matches, paths))

    assert amount.files == len(matching) if amount.is_exact else amount.files >= len(matching)
    assert matching >= set(fnmatch.filter(paths, pattern))
