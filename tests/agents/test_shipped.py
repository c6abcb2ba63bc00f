"""`dummy` and `baseline`, on tasks that are then graded."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import mlebench_hub
from mlebench_hub.catalog.builtin import BIO8
from mlebench_hub.demo.tasks import write_task_folders
from mlebench_hub.runner.agents import find_agent
from support.cases import SHARED, needs_shared
from support.engines import require_engine

TITANIC = "spaceship-titanic"


@pytest.fixture
def solve(tmp_path, data_dir, monkeypatch, capsys):
    """Run the baseline in this process. Returns its grade, its submission and its words."""
    monkeypatch.syspath_prepend(find_agent("baseline").folder)

    def run(task, **places):
        monkeypatch.setenv("DATA_DIR", str(data_dir / task / "prepared/public"))
        monkeypatch.setenv("SUBMISSION_DIR", str(tmp_path))
        runpy.run_module("baseline", run_name="__main__")
        path = tmp_path / "submission.csv"
        grade = mlebench_hub.grade_submission(path, task, data_dir=data_dir, **places)
        assert grade.valid_submission, grade.error
        return grade, pd.read_csv(path), capsys.readouterr().out

    return run


@needs_shared
def test_the_baseline_learns_the_real_spaceship_titanic_in_a_sandbox(data_dir, tmp_path):
    require_engine("bubblewrap")
    shutil.unpack_archive(SHARED / "real" / TITANIC / "raw.zip", data_dir / TITANIC / "raw")
    mlebench_hub.prepare_tasks(TITANIC, data_dir=data_dir)

    mlebench_hub.run_agent(
        "baseline", tasks=TITANIC, sandbox="bubblewrap", data_dir=data_dir, run_dir=tmp_path / "r"
    )

    (run,) = tmp_path.glob(f"r/*/{TITANIC}_*")
    grade = mlebench_hub.grade_submission(
        run / "submission/submission.csv", TITANIC, data_dir=data_dir
    )
    assert grade.score > 0.78
    assert (run / "code/models.py").is_file()
    assert "Transported (label)" in (run / "logs/baseline.log").read_text()


def test_the_baseline_gives_each_demo_task_the_form_that_it_wants(solve, tmp_path, data_dir):
    write_task_folders(tasks := tmp_path / "tasks")
    mlebench_hub.prepare_tasks(data_dir=data_dir, task_dirs=tasks)

    cancer, probabilities, _ = solve("breast-cancer", task_dirs=tasks)
    diabetes, numbers, _ = solve("diabetes", task_dirs=tasks)
    digits, labels, _ = solve("digits", task_dirs=tasks)

    assert cancer.score > 0.98 and probabilities["malignant"].nunique() > 50
    assert diabetes.score < 60 and numbers["progression"].dtype == float
    assert digits.score < 0.05 and set(labels["digit"]) == set(range(10))


@pytest.mark.parametrize(
    ("task", "description", "said"),
    [
        ("spooky-author-identification", "", "3 classes (probability)"),
        ("lmsys-chatbot-arena", "", "3 classes (probability)"),
        ("nomad2018-predict-transparent-conductors", "", "bandgap_energy_ev (number)"),
        ("new-york-city-taxi-fare-prediction", "", "rows of labels.csv"),
        ("movie-review-sentiment-analysis-kernels-only", "", "Sentiment (label)"),
        ("jigsaw-unintended-bias-in-toxicity-classification", "", "prediction (number)"),
        ("random-acts-of-pizza", "Evaluation\nThe area under the ROC curve", "(probability)"),
        ("detecting-insults-in-social-commentary", "Accuracy! Scored by auc-roc", "(probability)"),
        ("learning-agency-lab-automated-essay-scoring-2", "Scored by kappa", "score (grade)"),
        (
            "tweet-sentiment-extraction",
            "",
            "is free text, or has too many classes.\nSubmitted the s",
        ),
        ("aerial-cactus-identification", "", "beyond the baseline: the test examples are not in"),
        ("statoil-iceberg-classifier-challenge", "", "Submitted the sample, unchanged"),
    ],
    ids=lambda text: text[:12],
)
def test_the_baseline_reads_a_task_or_says_that_it_cannot(
    solve, case, data_dir, task, description, said
):
    (case(task).put_prepared(data_dir) / "public/description.md").write_text(description)

    assert said in solve(task)[2]


@pytest.mark.parametrize("task", BIO8, ids=lambda task: task[:14])
def test_the_baseline_has_a_valid_submission_for_all_of_bio8(solve, case, data_dir, task):
    case(task).put_prepared(data_dir)

    assert "Submitted the" in solve(task)[2]


def test_the_baseline_learns_each_base_of_an_rna_from_its_neighbours(solve, case, data_dir):
    task = "stanford-covid-vaccine"
    public = case(task).put_prepared(data_dir) / "public"
    train, test = (pd.read_json(public / f"{name}.json", lines=True) for name in ("train", "test"))

    def follows_a_g(sequence):
        return [float(before == "G") for before in f"_{sequence[:-1]}"]

    train["reactivity"] = [follows_a_g(sequence)[:68] for sequence in train["sequence"]]
    train.to_json(public / "train.json", orient="records", lines=True)

    _, table, _ = solve(task)

    expected = [value for sequence in test["sequence"] for value in follows_a_g(sequence)]
    assert table["reactivity"].tolist() == pytest.approx(expected, abs=0.2)


def test_a_large_table_is_drawn_from_evenly_and_within_the_bound(solve, tmp_path):
    from baseline import tables

    pd.DataFrame({"n": range(100_000)}).to_csv(path := tmp_path / "train.csv", index=False)

    drawn, again = (tables.random_rows(path, 1000, 1, float("inf")) for _ in range(2))
    hurried = tables.random_rows(path, 1000, 1, deadline=0)

    assert drawn["n"].nunique() == 1000 and drawn.equals(again)
    assert 47_000 < drawn["n"].astype(int).mean() < 53_000
    assert hurried["n"].astype(int).max() < tables.CHUNK_ROWS


@pytest.mark.parametrize(
    "task",
    [
        TITANIC,
        "random-acts-of-pizza",
        "text-normalization-challenge-english-language",
        "statoil-iceberg-classifier-challenge",
    ],
)
def test_the_dummy_submits_the_sample_however_it_is_named_or_packed(case, data_dir, tmp_path, task):
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
        "DATA_DIR": case(task).put_prepared(data_dir) / "public",
        "SUBMISSION_DIR": tmp_path,
        "TMPDIR": tmp_path,
    }

    subprocess.run(["bash", find_agent("dummy").folder / "start.sh"], env=environment, check=True)

    assert mlebench_hub.validate_submission(
        tmp_path / "submission.csv", task, data_dir=data_dir
    ).valid
