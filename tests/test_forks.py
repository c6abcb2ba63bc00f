"""Task folders that were written for the reference's forks."""

import hashlib
import json
import os
import sys
import types
import zipfile

import pandas as pd
import pytest

import mlebench_hub
from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.graders.blind import BlindValidator
from mlebench_hub.graders.forks import helpers
from support.forks import GRADE, LABEL, PREPARE, leaderboard, make_fork_task
from support.packed import entries_of

TASK = "tumours"


@pytest.fixture
def prepare(tmp_path, data_dir):
    def run(files=(), **options):
        folder = make_fork_task(tmp_path / "tasks", files)
        [outcome] = mlebench_hub.prepare_tasks(task_dirs=folder, data_dir=data_dir, **options)
        return outcome

    return run


@pytest.fixture
def places(tmp_path, data_dir):
    return {"task_dirs": tmp_path / "tasks", "data_dir": data_dir}


@pytest.fixture
def submit(tmp_path):
    """A file whose every prediction is off by `error`."""

    def write(error=0.0, rows=4, separator=","):
        lines = [f"c{n}{separator}{n / 2 + 1.125 + error}\n" for n in range(12, 12 + rows)]
        (tmp_path / "file.csv").write_text(f"case{separator}size\n" + "".join(reversed(lines)))
        return tmp_path / "file.csv"

    return write


def test_from_prepare_to_a_report(cli, tmp_path, data_dir):
    folder = make_fork_task(tmp_path, id="lab/tumours", package="biomlbench.tasks.lab")
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent/start.sh").write_text(
        'cp "$DATA_DIR"/sample_submission.csv "$SUBMISSION_DIR"/submission.csv'
    )
    repo, pulled = {"repo": tmp_path / "repo"}, {"task_dirs": folder, "data_dir": tmp_path / "b"}

    [prepared] = json.loads(cli("prepare", "--task-dir", folder, "--json").stdout)
    [pushed] = mlebench_hub.push_tasks(task_dirs=folder, data_dir=data_dir, **repo)
    [fetched] = mlebench_hub.pull_tasks("lab/tumours", **pulled, **repo)
    [verified] = mlebench_hub.verify_tasks(**pulled)
    mlebench_hub.run_agent(
        tmp_path / "agent", sandbox="process", run_dir=tmp_path / "runs", **pulled
    )

    assert (prepared["status"], pushed.status, fetched.status, verified.status) == ("done",) * 4
    [grading] = tmp_path.glob("runs/*/*grading_report*.json")
    [grade] = json.loads(grading.read_text())["competition_reports"]
    assert (grade["score"], grade["is_lower_better"], grade["any_medal"]) == (7.875, True, False)
    assert "tumours" in cli("report", tmp_path / "runs").stdout
    card = (tmp_path / "repo-Public/README.md").read_text()
    assert "# Tumour size" in card and "case,size\nc12,0.0\n" in card and LABEL not in card
    assert not list(folder.glob("**/__pycache__"))


def test_it_loads_and_evaluates(prepare, places):
    prepare({"prepare.py": PREPARE.replace('"test.csv"', '"test_features.csv"')})

    splits = mlebench_hub.load(TASK, **places)

    assert splits["test"][0] == {"case": "c12", "age": 12, "size": None}
    predictions = [size + 2 for size in splits["train"]["size"]]
    assert mlebench_hub.evaluate(TASK, splits["train"], predictions, **places) == 2


@pytest.mark.parametrize(
    ("scores", "metric", "error", "medal"),
    [
        (range(1, 11), "accuracy", 1.5, "silver"),
        (range(10, 0, -1), "rmse", 9.5, "silver"),
        ([5, 1, 9, 2, 8, 3, 7, 4, 6, 10], "log-loss", 1, "gold"),
        ([3], "auc-roc", 3, "gold"),
    ],
)
def test_medals_follow_the_leaderboards_order_or_else_the_metrics_name(
    scores, metric, error, medal, tmp_path, places, submit
):
    make_fork_task(tmp_path / "tasks", {"leaderboard.csv": leaderboard(*scores)}, metric=metric)
    mlebench_hub.prepare_tasks(**places)
    grade = mlebench_hub.grade_submission(submit(error), TASK, **places)
    assert grade.score == error and getattr(grade, f"{medal}_medal")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (leaderboard(), "has no scores"),
        (leaderboard(3, 3), "lower_is_better"),
    ],
)
def test_an_unusable_leaderboard_costs_only_the_medals(
    text, words, prepare, places, submit, caplog
):
    prepare({"leaderboard.csv": text})
    grade = mlebench_hub.grade_submission(submit(1), TASK, **places)
    assert (grade.score, grade.gold_threshold) == (1, None) and words in caplog.text


def test_grading_tidies_a_file_prints_nothing_and_keeps_the_answers(prepare, places, submit, capfd):
    prepare()
    capfd.readouterr()
    lines = [{"competition_id": TASK, "submission_path": str(submit(1, separator=";"))}] * 2
    (places["data_dir"] / "list.jsonl").write_text("\n".join(map(json.dumps, lines)))

    report = mlebench_hub.grade_submissions(places["data_dir"] / "list.jsonl", **places)

    assert [grade.score for grade in report.competition_reports] == [1, 1]
    assert LABEL not in "".join(capfd.readouterr())


def test_a_crash_in_grading_names_the_line_and_no_label(prepare, places, submit):
    crash = "    if len(submission) < 4:\n        raise ValueError(answers)\n"
    prepare({"grade.py": GRADE.replace("    print(answers)\n", crash)})
    error = mlebench_hub.grade_submission(submit(rows=3), TASK, **places).error
    assert "ValueError, at grade.py, line 6" in error and LABEL not in error


@pytest.mark.parametrize("needs", ["TARGET", '"age"'], ids=["own grader", "like the sample"])
def test_the_validator_needs_and_leaks_no_label(needs, prepare, places, submit, data_dir):
    prepare({"grade.py": GRADE.replace("print(answers)", f"answers[{needs}]")})
    (data_dir / TASK / "prepared/private").rename(data_dir / "away")

    validator = BlindValidator(mlebench_hub.get_task(TASK, **places), data_dir, "fixed")

    assert validator.check(submit(5)) is None
    refusal = validator.check(submit(rows=3))
    assert ("Wanted rows" if needs == "TARGET" else "3 rows") in refusal and LABEL not in refusal


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"prepare.py": PREPARE + "    1 / 0\n"}, "prepare.py, line 12: ZeroDivisionError"),
        ({"prepare.py": PREPARE + "    raise SystemExit(1)\n"}, "prepare.py, line 12: SystemExit"),
        ({"columns.py": "TARGET = ("}, "columns.py, line 1: SyntaxError"),
        ({"grade.py": GRADE.replace("abs()", "abz()")}, "grade.py, line 10: AttributeError"),
        ({"grade.py": "import no_such_package"}, "'no_such_package'. Install that package"),
        ({"grade.py": "from mlebench.metrics import odd"}, "mlebench.metrics.odd is not in the"),
        ({"grade.py": "from .absent import odd"}, "grade.py, line 1: MissingHelper"),
        ({"grade.py": None}, "There is no Python file"),
        ({"grade.py": ""}, "has no function 'grade'"),
        ({"raw/all.csv": None}, "tumours/raw/all.csv'. The task has no raw data"),
        ({"prepare.py": "def prepare(*folders): pass"}, "did not write private/answers.csv"),
        ({"prepare.py": PREPARE.replace(".drop(columns=TARGET)", "")}, "holds the true 'size'"),
        ({"prepare.py": PREPARE.replace("rows[:12]", "rows")}, "train.csv holds the true 'size'"),
        ({"checksums.yaml": "public:\n  train.csv: abc\n"}, "do not match 'public/train.csv'"),
    ],
)
def test_a_fault_is_named_and_leaves_no_tree(files, words, prepare, data_dir):
    outcome = prepare(files)
    assert not outcome.ok and words in outcome.message
    assert not (data_dir / TASK / "prepared").exists()


UNSPLIT = PREPARE.replace('train.to_csv(public / "train', 'DATA.to_csv(public / "data').replace(
    '"test.csv"', '"ids.csv"'
)


@pytest.mark.parametrize("data", ["rows", "test", "rows.assign(fold=rows.age % 2)"])
def test_public_answers_are_refused_unless_all_rows_are_scored_by_folds(data, prepare):
    outcome = prepare({"prepare.py": UNSPLIT.replace("DATA", data)})
    assert not outcome.ok and "public/data.csv holds the true 'size'" in outcome.message


def test_an_input_in_a_sorted_sample_is_not_taken_for_a_target(prepare):
    rows = "".join(f"c{n},{n // 120},{n}\n" for n in range(200))
    recipe = PREPARE.replace('[["case"]]', '[["case", "age"]]')
    assert prepare({"prepare.py": recipe, "raw/all.csv": f"case,age,size\n{rows}"}).ok


def test_public_answers_are_found_under_ids_that_became_floats(prepare):
    recipe = UNSPLIT.replace("DATA", 'rows.astype({"case": float})')
    recipe = recipe.replace('all.csv")', 'all.csv").assign(case=range(16))')
    assert "holds the true 'size'" in prepare({"prepare.py": recipe}).message


def test_a_medal_on_public_answers_is_never_clean(prepare, places, tmp_path):
    data = "rows[11:].assign(fold_5=[-1, 0, 1, 0, 1], size=test[TARGET])"  # one row is unlabelled
    outcome = prepare({"prepare.py": UNSPLIT.replace("DATA", data)})
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent/start.sh").write_text(
        'grep -v ,-1 "$DATA_DIR"/data.csv > "$SUBMISSION_DIR"/submission.csv'
    )
    pulled = places | {"data_dir": tmp_path / "b"}

    mlebench_hub.push_tasks(repo=tmp_path / "repo", **places)
    mlebench_hub.pull_tasks(TASK, repo=tmp_path / "repo", **pulled)
    mlebench_hub.run_agent(
        tmp_path / "agent", sandbox="process", run_dir=tmp_path / "runs", **pulled
    )

    leak = "public/data.csv holds the true 'size'"
    assert leak in outcome.warnings[0] and leak in (tmp_path / "repo-Public/README.md").read_text()
    report = mlebench_hub.build_report(tmp_path / "runs").model_dump_json()
    assert f'"kind":"leak","message":"{leak}' in report and '"public_answers"' in report
    assert f"has a known leak of the test labels: {leak}" in report


def test_a_tree_that_the_fork_prepared_is_unverified(prepare, places, submit, data_dir):
    prepare()
    for stamp in filter(os.path.isfile, (data_dir / TASK / "prepared").iterdir()):
        stamp.unlink()
    assert mlebench_hub.grade_submission(submit(), TASK, **places).unverified_data


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("{answers.to_dict('records')}", "refuses it at grade.py, line 7"),
        ("{answers[TARGET][0]}", "refuses it at grade.py, line 7"),
        ("{answers['case'][3]}", "Wanted rows like c15."),
    ],
)
def test_a_refusal_is_passed_on_only_if_it_tells_no_label(reason, words, prepare, places, submit):
    prepare({"grade.py": GRADE.replace("{answers.to_dict('records')}", reason)})
    error = mlebench_hub.grade_submission(submit(rows=3), TASK, **places).error
    assert words in error and LABEL not in error


def test_a_chained_assignment_is_never_ignored(prepare, places, submit):
    line = "submission[TARGET].clip(0, 0, inplace=True)"
    prepare({"grade.py": GRADE.replace("print(answers)", line)})
    if pd.__version__.startswith("2."):
        assert mlebench_hub.grade_submission(submit(), TASK, **places).score == 7.875
    else:
        with pytest.raises(MLEBenchHubError, match="line 5: ChainedAssignmentError"):
            mlebench_hub.grade_submission(submit(), TASK, **places)


def test_the_validator_refuses_no_class_that_its_decoy_lacks(prepare, places, submit, data_dir):
    check = "assert set(submission[TARGET]) <= {0, *answers[TARGET]}"
    files = {"prepare.py": PREPARE.replace("train.csv", "labels.csv")}
    prepare(files | {"grade.py": GRADE.replace("print(answers)", check)})
    validator = BlindValidator(mlebench_hub.get_task(TASK, **places), data_dir, "fixed")
    assert validator.check(submit()) is None and "3 rows" in validator.check(submit(rows=3))


def test_a_grader_that_cannot_run_here_gives_no_verdict(prepare, places, submit):
    outcome = prepare({"grade.py": GRADE.replace("print(answers)", "import no_such_package")})
    assert outcome.ok and "does not run on this machine" in outcome.warnings[0]
    with pytest.raises(MLEBenchHubError, match=r"grade\.py, line 5: ModuleNotFoundError"):
        mlebench_hub.grade_submission(submit(), TASK, **places)


def test_it_prepares_straight_into_shards(prepare, places, cli):
    assert prepare(packed=True).ok and mlebench_hub.verify_tasks(**places)[0].ok
    shown = cli("info", TASK, "--task-dir", places["task_dirs"]).stdout
    assert "train.csv: case, age, size" in shown and "c12,0.0" in shown


def test_checksums_are_verified_and_skipping_them_is_recorded(prepare, places, submit):
    md5 = hashlib.md5(b"case,age\nc12,12\nc13,13\nc14,14\nc15,15\n").hexdigest()
    sums = {"checksums.yaml": f"public:\n  test.csv: {md5}\n  human_baselines.csv: abc\nprivate:\n"}
    for skip in (False, True):
        assert prepare(sums, force=True, skip_verification=skip).ok
        assert mlebench_hub.grade_submission(submit(), TASK, **places).unverified_data == skip


def test_a_recipe_cannot_damage_the_raw_data_and_its_links_become_files(
    prepare, tmp_path, data_dir
):
    more = """    (raw / "scans/1.txt").rename(public / "1.txt")
    (public / "scans").symlink_to(raw / "scans")
    (public / "empty").mkdir()
    (raw / "all.csv").write_text("gone")
    (raw / "scans/3.txt").write_text("changed")
    __import__("os").chdir(raw)
"""
    scans, before = {f"raw/scans/{name}.txt": name for name in "123"}, os.getcwd()
    assert prepare({"prepare.py": PREPARE + more} | scans).ok and os.getcwd() == before

    raw, public = tmp_path / "tasks" / TASK / "raw", data_dir / TASK / "prepared/public"
    assert (raw / "all.csv").read_text().startswith("case") and (raw / "scans/1.txt").exists()
    assert (raw / "scans/3.txt").read_text() == "3"
    assert (public / "scans/2.txt").read_text() == "2" and not (public / "scans").is_symlink()
    assert (public / "empty").is_dir() and (public / "description.md").read_text().startswith("Pre")


@pytest.mark.parametrize("form", ["zip", "the fork's layout"])
def test_raw_data_may_be_in_the_data_dir(form, tmp_path, data_dir):
    shared = '    (raw.parent.parent / "family.csv").read_text()\n' if form != "zip" else ""
    folder = make_fork_task(tmp_path, {"prepare.py": PREPARE + shared}, id="lab/tumours")
    (data_dir / "lab" / TASK).mkdir(parents=True)
    if form == "zip":
        (data_dir / TASK).mkdir()
        with zipfile.ZipFile(data_dir / TASK / f"{TASK}.zip", "w") as archive:
            archive.write(folder / "raw/all.csv", "all.csv")
        (folder / "raw/all.csv").unlink()
    else:
        (folder / "raw").rename(data_dir / "lab" / TASK / "raw")
        (data_dir / "lab/family.csv").touch()

    [outcome] = mlebench_hub.prepare_tasks(task_dirs=folder, data_dir=data_dir)

    assert outcome.status == "done", outcome.message


def test_every_way_to_import_works_beside_an_installed_mlebench(prepare, monkeypatch):
    installed = types.ModuleType("mlebench")
    monkeypatch.setitem(sys.modules, "mlebench", installed)
    imports = """import dataclasses, pickle
import mlebench.utils
import columns
from . import columns as again
from .parts import deep
from .parts.deep import *
from biomlbench import grade_helpers
from mlebench.competitions.tumours.columns import TARGET

@dataclasses.dataclass
class Row:
    size: "int"

assert columns is again and deep.DEEP == DEEP == TARGET and grade_helpers.InvalidSubmissionError
assert mlebench.utils.get_logger("a") and pickle.loads(pickle.dumps(Row(1))) == Row(1)
"""
    files = {
        "prepare.py": imports + PREPARE,
        "parts/deep.py": "from ..columns import TARGET as DEEP",
    }

    outcome = prepare(files)

    assert outcome.ok, outcome.message
    assert sys.modules["mlebench"] is installed and not hasattr(installed, "utils")
    assert not {"mlebench.utils", "biomlbench", "columns"} & sys.modules.keys()


def test_in_a_checkout_the_forks_own_helpers_and_other_tasks_are_used(tmp_path, data_dir, submit):
    tasks = tmp_path / "mlebench/competitions"
    scaled = "from mlebench.competitions.utils import SCALE\n" + GRADE.replace(
        "()\n", "() * SCALE\n"
    )
    make_fork_task(tasks, {"grade.py": scaled}, id="spaceship-titanic")
    config = make_fork_task(tasks, {"grade.py": None}) / "config.yaml"
    config.write_text(config.read_text().replace("tumours.grade", "spaceship-titanic.grade"))
    (tasks / "utils.py").write_text("from mlebench.utils import get_logger\nSCALE = 3")
    (tasks.parent / "utils.py").write_text("import docker_and_the_rest")
    (tasks / "agent").mkdir()
    (tasks / "agent/config.yaml").write_text("agent: {start: start.sh}")

    outcomes = mlebench_hub.prepare_tasks(task_dirs=tasks, data_dir=data_dir)

    assert [one.task for one in outcomes if one.ok] == ["fork-spaceship-titanic", TASK]
    assert mlebench_hub.get_task("spaceship-titanic", task_dirs=tasks).custom is None
    assert (
        mlebench_hub.grade_submission(submit(1), TASK, task_dirs=tasks, data_dir=data_dir).score
        == 3
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("name: Tumour size", "name: [", "is not valid YAML"),
        ("preparer", "prepare", "preparer: field required"),
        ("private/answers.csv", "public/answers.csv", "dataset.answers"),
        ("private/answers.csv", "private/../../x.csv", "dataset.answers"),
        ("id: tumours", "id: ../tumours", "wrong at id"),
    ],
)
def test_a_wrong_config_is_named(old, new, words, tmp_path):
    config = make_fork_task(tmp_path) / "config.yaml"
    config.write_text(config.read_text().replace(old, new))
    with pytest.raises(MLEBenchHubError, match=words):
        mlebench_hub.list_tasks(task_dirs=config.parent)


def test_a_broken_config_does_not_stop_the_other_tasks(tmp_path, caplog):
    make_fork_task(tmp_path)
    make_fork_task(tmp_path, {"config.yaml": "preparer: ["}, id="broken")
    assert [task.id for task in mlebench_hub.list_tasks(subsets="custom", task_dirs=tmp_path)] == [
        TASK
    ]
    assert "The task broken is left out" in caplog.text


def test_looking_at_a_task_runs_none_of_its_code(tmp_path, cli):
    folder = make_fork_task(tmp_path, {"grade.py": "1 / 0", "prepare.py": "1 / 0"}, metric="rmse")
    (folder / "config.yaml").write_bytes(
        b"\xef\xbb\xbf" + (folder / "config.yaml").read_bytes().replace(b"\n", b"\r\n")
    )
    shown = cli("info", TASK, "--task-dir", folder).stdout
    assert "rmse (lower is better)" in shown and "gold 1, silver 2, bronze 4" in shown


def test_the_helpers(tmp_path):
    answers = pd.DataFrame({"id": [1, 2, 3], "y": [0, 1, 1]})
    given = pd.DataFrame({"id": [3, 1, 2], "y": [1, 0.25, 0.5]})
    paired = helpers.prepare_for_auroc_metric(given, answers, id_col="id", target_col="y")
    assert (list(paired["y_true"]), list(paired["y_score"])) == ([0, 1, 1], [0.25, 0.5, 1])
    paired = helpers.prepare_for_accuracy_metric(given, answers, target_column="y", id_column="id")
    assert list(paired["y_pred"]) == [0.25, 0.5, 1]
    with pytest.raises(helpers.InvalidSubmissionError):
        helpers.prepare_for_auroc_metric(given[:2], answers, "id", "y")
    one_hot = helpers.df_to_one_hot(answers.astype({"y": str}), "id", "y", ["1", "0"])
    paired = helpers.one_hot_dfs_to_log_loss_inputs(one_hot[::-1], one_hot, "id", False)
    assert paired["y_pred"].tolist() == paired["y_true"].tolist() == [[0, 1], [1, 0], [1, 0]]
    assert helpers.dice_coefficient([1, 1, 0], [1, 0, 1]) == 0.5
    assert helpers.dice_coefficient([0], [0], both_empty_value=1.0) == 1

    (tmp_path / "in/a").mkdir(parents=True)
    (tmp_path / "in/a/1.csv").write_text("x\n0.1234567890123456789\n")
    helpers.compress(tmp_path / "in", tmp_path / "in.zip")
    helpers.extract(tmp_path / "in.zip", tmp_path / "out")
    assert helpers.read_csv(tmp_path / "out/a/1.csv")["x"][0] == 0.1234567890123456789


def test_a_tree_that_prepare_py_writes_is_packed_and_pushed(prepare, places, tmp_path, data_dir):
    prepare()
    plain = entries_of((data_dir / TASK / "prepared").rename(tmp_path / "plain") / "public")

    assert prepare(push=tmp_path / "repo", clean=True).status == "done"
    assert mlebench_hub.pull_tasks(repo=tmp_path / "repo", **places)[0].status == "done"
    assert entries_of(data_dir / TASK / "prepared/public") == plain
