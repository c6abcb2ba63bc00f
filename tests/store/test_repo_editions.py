"""Pushing and pulling keep the two editions apart, and lose neither."""

import json

import pytest

import mlebench_hub
from mlebench_hub import MLEBenchHubError, edition_on_disk
from support.recipes import fixed_tree, prepare_case
from support.trees import TASK, contents, files_by_hand, make_tree

PIZZA = "random-acts-of-pizza"


def on_disk(data_dir, task=TASK):
    return edition_on_disk(mlebench_hub.get_task(task), data_dir=data_dir)


def in_repos(lab, task=TASK):
    manifests = (lab.files(side)[f"manifests/{task}.json"] for side in ("Public", "Private"))
    return {json.loads(manifest)["version"]["edition"] for manifest in manifests}


def test_a_fixed_task_is_pushed_pulled_and_graded_as_fixed(lab, case):
    recorded = case(PIZZA)
    fixed_tree(recorded, lab.source)

    assert "not v1" in lab.push(PIZZA, edition="v1").message
    assert lab.push(PIZZA).ok
    assert "holds edition fixed, not v1" in lab.pull(PIZZA, edition="v1").message
    assert lab.pull(PIZZA).ok

    assert contents(lab.target, PIZZA) == contents(lab.source, PIZZA)
    grade = mlebench_hub.grade_submission(
        recorded.submission("perfect"), PIZZA, data_dir=lab.target
    )
    assert (grade.edition, grade.score) == ("fixed", 1)
    card = lab.files()["README.md"].decode()
    assert "not compare with published ones" in card and "names the giver" not in card


def test_a_task_with_sound_data_serves_both_editions_beside_any_other(in_folder, case):
    lab = in_folder
    make_tree(lab.source)
    fixed_tree(case(PIZZA), lab.source)

    assert lab.push(PIZZA).ok and lab.push(edition="v1").ok
    assert lab.push(edition="fixed").status == "skipped"
    assert lab.pull(edition="fixed").status == "done"
    assert lab.pull(edition="v1").status == "skipped"
    assert on_disk(lab.target) is None


def test_leaking_data_is_pushed_only_when_v1_is_asked_for(in_folder, case, monkeypatch):
    lab = in_folder
    case(PIZZA).put_prepared(lab.source)
    make_tree(lab.source)

    with pytest.raises(MLEBenchHubError, match=f"{PIZZA}, in which the public files leak") as error:
        lab.push([TASK, PIZZA])
    assert f"prepare --task {PIZZA} --edition fixed --force" in error.value.hint
    assert lab.files() == lab.files("Private") == {}

    monkeypatch.setenv("MLEBENCH_HUB_EDITION", "v1")
    assert lab.push(PIZZA).ok


@pytest.mark.parametrize("archive", [False, True])
def test_a_pull_brings_leaking_data_and_says_so(in_folder, archive, case, tmp_path):
    lab, recorded = in_folder, case(PIZZA)
    tree = recorded.put_prepared(tmp_path / "by hand")
    for side in ("public", "private"):
        lab.put(files_by_hand(tree, side, archive, sums=False, task=PIZZA), side.title())

    pulled = lab.pull(PIZZA)

    assert pulled.status == "done" and on_disk(lab.target, PIZZA) == "v1"
    assert ["leak the test answers" in warning for warning in pulled.warnings] == [True]
    assert lab.pull(PIZZA, edition="v1").warnings == ()
    fixed_tree(recorded, lab.source)
    assert "holds its edition v1" in lab.push(PIZZA).message


def test_only_the_edition_flag_with_force_pulls_over_the_other_edition(in_folder, case):
    lab, recorded = in_folder, case(PIZZA)
    prepare_case(recorded, lab.source, "v1")
    lab.push(PIZZA, edition="v1"), lab.pull(PIZZA)
    before = contents(lab.target, PIZZA)
    lab.repo, lab.source = f"{lab.repo}-fixed", lab.source.with_name("fixed")
    fixed_tree(recorded, lab.source)
    lab.push(PIZZA)

    for options in ({}, {"edition": "fixed"}, {"force": True}):
        assert "--edition fixed --force" in lab.pull(PIZZA, **options).message
    asked = {"edition": "fixed", "force": True}
    assert "edition v1 against fixed" in lab.pull(PIZZA, side="public", **asked).message
    assert contents(lab.target, PIZZA) == before
    assert lab.pull(PIZZA, **asked).ok
    assert contents(lab.target, PIZZA) == contents(lab.source, PIZZA)


def test_a_repo_changes_a_tasks_edition_only_by_force(in_folder, case, tmp_path):
    lab, recorded, old = in_folder, case(PIZZA), tmp_path / "old"
    prepare_case(recorded, old, "v1")
    fixed_tree(recorded, lab.source)
    lab.push(PIZZA, data_dir=old, edition="v1")

    assert "--edition fixed --force" in lab.push(PIZZA).message
    assert in_repos(lab, PIZZA) == {"v1"}
    assert lab.push(PIZZA, force=True).ok
    assert "--edition v1 --force" in lab.push(PIZZA, data_dir=old, edition="v1").message
    assert in_repos(lab, PIZZA) == {"fixed"}
