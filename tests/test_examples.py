"""The scripts in examples/ run as they are, against the stand-in Hub."""

import re
import runpy

import mlebench_hub
from support.cases import ROOT

VACCINE = "stanford-covid-vaccine"


def test_train_on_folds(case, hub, data_dir, tmp_path, monkeypatch, capsys):
    case(VACCINE).put_prepared(tmp_path / "owner")
    [pushed] = mlebench_hub.push_tasks(VACCINE, repo="lab/bench", data_dir=tmp_path / "owner")
    assert pushed.ok, pushed.message
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLEBENCH_HUB_DATA_DIR", str(data_dir))
    monkeypatch.setattr("sys.argv", ["train_on_folds.py", "lab/bench"])

    runpy.run_path(str(ROOT / "examples" / "train_on_folds.py"), run_name="__main__")

    *folds, last = capsys.readouterr().out.splitlines()
    assert [re.fullmatch(r"Fold (\d): \d+\.\d+", line)[1] for line in folds] == list("01234")
    grade = mlebench_hub.grade_submission("submission.csv", VACCINE)
    assert grade.valid_submission
    assert last == f"Test: {grade.score}, medal: {grade.medal}"
