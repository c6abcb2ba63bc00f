"""Where the paths of a list of submissions lead."""

import json
import threading
from dataclasses import replace

import pytest

import mlebench_hub
from mlebench_hub.audit.targets import runs_of_list
from mlebench_hub.graders import batch
from mlebench_hub.graders.repaired import images as repaired_images
from mlebench_hub.graders.tasks import images as v1_images

TASK = "histopathologic-cancer-detection"
RIGHT, WRONG = "id,label\na,0\nb,1\n", "id,label\na,1\nb,0\n"


def test_a_path_that_exists_only_beside_the_list_is_taken_from_there(
    data_dir, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    files = {
        data_dir / TASK / "prepared/private/answers.csv": RIGHT,
        tmp_path / "sub/beside.csv": RIGHT,
        tmp_path / "sub/both.csv": RIGHT,
        tmp_path / "both.csv": WRONG,
        tmp_path / "sub/code/main.py": "",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    lines = [
        {"competition_id": TASK, "submission_path": name, "code_path": "code"}
        for name in ("beside.csv", "both.csv", "neither.csv")
    ]
    (listing := tmp_path / "sub/list.jsonl").write_text("\n".join(map(json.dumps, lines)))

    grades = mlebench_hub.grade_submissions(listing, data_dir=data_dir).competition_reports
    audited = runs_of_list(listing, [])

    assert [grade.score for grade in grades] == [1, 0, None]
    assert [str(run.submission) for run in audited] == [one.submission_path for one in grades]
    assert audited[0].code == [tmp_path / "sub/code"]


@pytest.mark.parametrize("edition", ["v1", "fixed"])
@pytest.mark.parametrize("graders", [v1_images, repaired_images])
def test_a_crash_in_a_thread_is_checked_again_alone(
    data_dir, tmp_path, monkeypatch, graders, edition
):
    def fails_in_threads(truth, predicted):
        if threading.current_thread() is not threading.main_thread():
            raise RuntimeError
        return 0.5

    monkeypatch.setattr(graders, "CASSAVA", replace(graders.CASSAVA, metric=fails_in_threads))
    monkeypatch.setattr("mlebench_hub.graders.plain.scorer.PLAIN", {})
    monkeypatch.setattr(batch, "_thread_count", lambda _: 2)
    task = mlebench_hub.get_task("cassava-leaf-disease-classification")
    answers = data_dir / task.id / "prepared" / task.answers
    answers.parent.mkdir(parents=True)
    answers.write_text("image_id,label\na,0\nb,1\n")
    line = json.dumps({"competition_id": task.id, "submission_path": str(answers)})
    (listing := tmp_path / "list.jsonl").write_text(f"{line}\n{line}")

    report = mlebench_hub.grade_submissions(listing, data_dir=data_dir, edition=edition)

    scores = [{grade.reference_score, grade.repaired_score} for grade in report.competition_reports]
    assert scores == [{0.5, 1}] * 2
