"""What users stored with a release opens whole in every later one.

Each archive in `stored/` holds a custom task as one format version left it: prepared, pushed in
both layouts, pulled, run with two seeds, graded and audited. Never change one.
"""

import json
from pathlib import Path

import pytest

import mlebench_hub
from support.cases import ROOT, unpack
from support.fingerprint import fingerprint_tree

TASK = {"task_dirs": "tasks"}


@pytest.fixture(
    autouse=True, params=sorted(ROOT.glob("tests/stored/*")), ids=lambda path: path.name
)
def stored(request, tmp_path, monkeypatch):
    unpack(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("data_dir", ["prepared", "pulled", "packed"])
def test_a_data_dir_verifies_and_grades(data_dir):
    [outcome] = mlebench_hub.verify_tasks(data_dir=data_dir, **TASK)
    assert outcome.status == "done", outcome.message
    sample = "prepared/churn/prepared/public/sample_submission.csv"
    assert mlebench_hub.grade_submission(sample, "churn", data_dir=data_dir, **TASK).score == 0.5


@pytest.mark.parametrize(("repo", "revision"), [("loose", None), ("archive", "first")])
def test_a_repo_pulls_and_needs_no_new_push(repo, revision):
    where = {"repo": f"./repos/{repo}", "data_dir": "new", **TASK}
    [pulled] = mlebench_hub.pull_tasks(revision=revision, **where)
    [pushed] = mlebench_hub.push_tasks(**where)
    assert (pulled.status, pushed.status) == ("done", "skipped")
    assert fingerprint_tree(Path("new/churn/prepared")) == fingerprint_tree(
        Path("prepared/churn/prepared")
    )


def test_a_run_group_reports_and_resumes():
    [group] = Path("runs").iterdir()
    assert mlebench_hub.group_status(group).is_complete

    report = json.loads(mlebench_hub.build_report(group, **TASK).render("json"))
    runs = report["tasks"][0]["runs"]
    assert [(run["seed"], run["score"]) for run in runs] == [(1, 0.5), (2, 0.5)]
    assert "sample_submission" in json.dumps(runs)  # the audit's flag

    assert mlebench_hub.resume_runs(group, data_dir="pulled", **TASK).is_complete


def test_a_run_group_stays_in_edition_v1():
    [group] = Path("runs").iterdir()

    resumed = mlebench_hub.resume_runs(group, data_dir="pulled", **TASK)
    graded = mlebench_hub.grade_submissions(group, data_dir="pulled", **TASK)

    assert resumed.edition == "v1"
    assert [grade.edition for grade in graded.competition_reports] == ["v1", "v1"]
