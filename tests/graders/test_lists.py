"""Where the paths of a list of submissions lead."""

import json

import mlebench_hub
from mlebench_hub.audit.targets import runs_of_list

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
