"""In `v1`, every task gives the reference's files and verdicts on its recorded case."""

import json

import pytest

import mlebench_hub
from support.cases import TASK_IDS
from support.fingerprint import fingerprint_tree

pytestmark = pytest.mark.usefixtures("edition_v1")


@pytest.mark.parametrize("task", TASK_IDS)
def test_recipe_gives_the_reference_tree(task, case, data_dir):
    recorded = case(task)
    recorded.put_zip(data_dir)

    [outcome] = mlebench_hub.prepare_tasks(task, data_dir=data_dir, skip_verification=True)

    assert outcome.status == "done", outcome.message
    assert fingerprint_tree(data_dir / task / "prepared") == recorded.expected["files"]


@pytest.mark.parametrize("task", TASK_IDS)
def test_grader_gives_the_reference_verdicts(task, case, data_dir, tmp_path):
    recorded = case(task)
    recorded.put_prepared(data_dir, sides=["private"])
    wanted = {name: verdict["score"] for name, verdict in recorded.expected["submissions"].items()}
    lines = [
        {"competition_id": task, "submission_path": str(recorded.submission(name))}
        for name in wanted
    ]
    (tmp_path / "list.jsonl").write_text("\n".join(map(json.dumps, lines)))

    report = mlebench_hub.grade_submissions(tmp_path / "list.jsonl", data_dir=data_dir)

    assert report.not_graded == []
    grades = dict(zip(wanted, report.competition_reports, strict=True))
    assert {name: grade.score for name, grade in grades.items()} == wanted
    for name, grade in grades.items():
        assert bool(grade.error) == (wanted[name] is None)
        assert "The metric failed" not in (grade.error or ""), f"{name} is refused without a cause"
