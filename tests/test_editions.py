"""Editions in the catalog and in a data dir. Those in repos are in store/test_repo_editions.py."""

import hashlib
import json
from dataclasses import replace

import pytest

import mlebench_hub
from mlebench_hub import MLEBenchHubError
from mlebench_hub.catalog.editions import in_edition
from support.custom_tasks import make_task
from support.preparing import contents_of
from support.recipes import prepare_case
from support.trees import contents

PIZZA, PADDY = "random-acts-of-pizza", "paddy-disease-classification"
NOMAD = "nomad2018-predict-transparent-conductors"  # only its grader has a fault


def prepare(task, data_dir, **options):
    return mlebench_hub.prepare_tasks(task, data_dir=data_dir, skip_verification=True, **options)[0]


def editions(data_dir, task):
    stamps = (data_dir / task / "prepared").glob("*.stamp.json")
    return [json.loads(stamp.read_bytes())["version"]["edition"] for stamp in stamps]


def test_fixed_keeps_only_notes_and_three_overlaps():
    tasks = mlebench_hub.list_tasks()

    faults = [quirk.kind for task in tasks for quirk in task.quirks if quirk.kind != "note"]

    assert faults == ["overlap"] * 3
    assert [in_edition(task, "V1") for task in tasks] == mlebench_hub.list_tasks(edition=" v1 ")
    assert sum(task.fixed_data is not None for task in tasks) == 23


def test_an_unknown_edition_is_refused_with_the_choices(data_dir):
    with pytest.raises(MLEBenchHubError, match=r"no edition 'v2'\. Choose v1 or fixed"):
        prepare(PIZZA, data_dir, edition="v2")


def test_the_variable_is_the_default_and_an_argument_wins(monkeypatch):
    assert mlebench_hub.get_task(PIZZA).edition == "fixed"
    monkeypatch.setenv("MLEBENCH_HUB_EDITION", "V1")
    assert mlebench_hub.get_task(PIZZA).edition == "v1"
    assert mlebench_hub.get_task(PIZZA, edition="fixed").edition == "fixed"
    monkeypatch.setenv("MLEBENCH_HUB_EDITION", "old")
    with pytest.raises(MLEBenchHubError, match="Choose v1 or fixed in MLEBENCH_HUB_EDITION"):
        mlebench_hub.get_task(PIZZA)


@pytest.mark.parametrize(("edition", "count"), [("v1", 1), (None, 0)])
def test_one_warning_names_all_chosen_tasks_that_leak(edition, count, data_dir, caplog):
    mlebench_hub.prepare_tasks([PIZZA, NOMAD, PADDY], data_dir=data_dir, edition=edition)

    warnings = [message for message in caplog.messages if "leak" in message]
    assert len(warnings) == count
    assert all(f"{PIZZA}, {PADDY}." in warning for warning in warnings)


@pytest.mark.parametrize("made_by", ["us", "the reference"])
def test_a_task_with_sound_data_serves_both_editions_as_it_lies(made_by, case, data_dir):
    recorded = case(NOMAD)
    if made_by == "us":
        prepare_case(recorded, data_dir)
    else:
        recorded.put_prepared(data_dir)
    before = contents_of(data_dir / NOMAD / "prepared")

    def score(edition):
        file = recorded.submission("perfect-in-reverse")
        return mlebench_hub.grade_submission(file, NOMAD, data_dir=data_dir, edition=edition).score

    for edition in (None, "fixed", "v1"):
        options = {"data_dir": data_dir, "edition": edition}
        assert prepare(NOMAD, **options).status == "skipped"
        assert mlebench_hub.verify_tasks(skip_published=True, **options)[0].ok
    assert score(None) == score("fixed") == 0 < score("v1")
    assert contents_of(data_dir / NOMAD / "prepared") == before


def test_a_task_with_sound_data_has_the_same_bytes_in_both(case, tmp_path):
    recorded = case(NOMAD)
    for edition in ("v1", "fixed"):
        prepare_case(recorded, tmp_path / edition, edition)

    assert contents_of(tmp_path / "fixed" / NOMAD) == contents_of(tmp_path / "v1" / NOMAD)


@pytest.mark.parametrize(("first", "second"), [("v1", "fixed"), ("fixed", "v1")])
def test_only_the_edition_flag_with_force_changes_an_edition(first, second, case, data_dir):
    prepare_case(case(PIZZA), data_dir, first)
    before = contents(data_dir, PIZZA)

    for dry_run in (True, False):
        refusal = prepare(PIZZA, data_dir, edition=second, dry_run=dry_run)
        assert not refusal.ok and "--force" in refusal.message and "--data-dir" in refusal.message
    assert prepare(PIZZA, data_dir).status == "skipped"
    assert prepare(PIZZA, data_dir, force=True).status == "done"
    assert (editions(data_dir, PIZZA), contents(data_dir, PIZZA)) == ([first] * 2, before)

    assert prepare(PIZZA, data_dir, edition=second, force=True).status == "done"
    assert editions(data_dir, PIZZA) == [second] * 2
    assert contents(data_dir, PIZZA) != before


def test_an_older_tree_that_leaks_is_kept_and_named(case, data_dir):
    case(PIZZA).put_prepared(data_dir)

    outcome = prepare(PIZZA, data_dir)

    assert outcome.status == "skipped" and "--edition fixed --force" in outcome.message
    assert any("leak the test answers" in warning for warning in outcome.warnings)


def test_labels_alone_are_not_replaced_by_the_other_edition(case, data_dir):
    recorded = case(PADDY)
    recorded.put_prepared(data_dir, sides=["private"])

    assert "holds edition v1" in prepare_case(recorded, data_dir, "fixed").message


def test_published_md5s_apply_to_the_unchanged_files_alone(case, data_dir, monkeypatch):
    recorded, task = case(PIZZA), mlebench_hub.get_task(PIZZA, edition="v1")
    md5s = {
        path: hashlib.md5((recorded.prepared / path).read_bytes()).hexdigest()
        for path in task.published.md5s
    }
    task = replace(task, published=replace(task.published, zip_md5=None, md5s=md5s))
    monkeypatch.setattr("mlebench_hub.catalog.lookup.builtin_tasks", lambda: [task])
    recorded.put_zip(data_dir)

    assert mlebench_hub.prepare_tasks(PIZZA, data_dir=data_dir)[0].ok
    assert "3 published MD5s" in mlebench_hub.verify_tasks(data_dir=data_dir)[0].message
    (data_dir / PIZZA / "prepared/public/train.json").write_text("[]")
    [failure] = mlebench_hub.verify_tasks(data_dir=data_dir)
    assert "published MD5" in failure.message and "--force" in failure.message


def test_verify_and_load_can_demand_an_edition(case, data_dir):
    case(PIZZA).put_prepared(data_dir)

    assert "not fixed" in mlebench_hub.verify_tasks(data_dir=data_dir, edition="fixed")[0].message
    with pytest.raises(MLEBenchHubError, match="holds edition v1, not fixed"):
        mlebench_hub.load(PIZZA, data_dir=data_dir, edition="fixed")


def test_a_custom_task_is_the_same_in_both(data_dir, tmp_path):
    options = {"data_dir": data_dir, "task_dirs": make_task(tmp_path, recipe_revision=3)}
    sample = data_dir / "my-task/prepared/public/sample_submission.csv"
    grades = []

    assert mlebench_hub.prepare_tasks(**options)[0].status == "done"
    for edition in (None, "v1"):
        grades.append(mlebench_hub.grade_submission(sample, "my-task", edition=edition, **options))

    assert [grade.edition for grade in grades] == ["fixed", "v1"]
    assert grades[0].score == grades[1].score > 0


def test_the_commands_show_the_edition_on_disk_and_its_faults(cli, case, data_dir):
    case(PIZZA).put_zip(data_dir)

    prepared = cli("prepare", "-c", PIZZA, "--skip-verification")

    assert prepared.returncode == 0, prepared.stderr
    assert "public, private (fixed)" in cli("tasks", "--task", PIZZA).stdout
    shown = json.loads(cli("info", PIZZA, "--json").stdout)
    assert (shown["edition"], shown["edition_on_disk"], shown["quirks"]) == ("fixed", "fixed", [])
    assert "In edition fixed: The field is dropped" in cli("info", PIZZA, "--edition", "v1").stdout
