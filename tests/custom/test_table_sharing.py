"""A task without a recipe reaches a colleague through the repos alone."""

import json
import shutil

import pytest

import mlebench_hub
from mlebench_hub import MLEBenchHubError
from support.table_tasks import CONFIG, TableTask, png

MEDALS = "thresholds = { gold = 0.9, silver = 0.8, bronze = 0.7, median = 0.6 }\n"


@pytest.fixture
def task(tmp_path):
    task = TableTask(tmp_path / "author", config='subsets = ["lite", "derm"]\n' + MEDALS + CONFIG)
    task.repo, task.theirs = tmp_path / "repos" / "lab", tmp_path / "data"
    task.prepare()
    push(task)
    return task


def push(task):
    [outcome] = mlebench_hub.push_tasks(repo=task.repo, **task.places)
    assert outcome.ok, outcome.message


def pull(task, *names, **options):
    [outcome] = mlebench_hub.pull_tasks(names, repo=task.repo, data_dir=task.theirs, **options)
    assert outcome.ok, outcome.message
    return outcome


def grade_there(task, **options):
    places = {"data_dir": task.theirs, "task_dirs": ()} | options
    return task.grade(task.table("private/test"), **places)


def edit_definition(task, **keys):
    for path in task.repo.parent.glob("*/manifests/skin.json"):
        manifest = json.loads(path.read_text())
        manifest["version"]["definition"] |= keys
        path.write_text(json.dumps(manifest))


def test_a_colleague_pulls_runs_and_reports_without_the_folder(task, cli, tmp_path):
    shutil.rmtree(task.folder)
    for command in (
        ["pull", "--task", "skin", "--repo", task.repo],
        ["verify"],
        ["run", "--agent", "dummy", "--task", "skin", "--sandbox", "process"],
        ["validate", task.theirs / "skin/prepared/public/sample_submission.csv", "skin"],
    ):
        done = cli(*command)
        assert done.returncode == 0, done.stderr

    [row] = mlebench_hub.build_report(tmp_path / "runs").tasks
    assert (row.metric, row.thresholds.gold, row.runs[0].score) == ("roc_auc", 0.9, 0.5)
    assert "roc_auc" in cli("info", "skin").stdout


def test_a_task_that_is_prepared_straight_into_a_repo_defines_itself_too(task):
    task.repo = task.repo.with_name("other")
    task.prepare(force=True, push=task.repo, clean=True)
    pull(task, "skin", packed=True)
    assert grade_there(task).medal == "gold"


def test_the_labels_alone_are_enough_to_grade(task):
    pull(task, subsets="derm", side="private")
    assert grade_there(task).medal == "gold"
    assert len(mlebench_hub.list_tasks(subsets="lite", data_dir=task.theirs)) == 22


def test_the_data_alone_loads_with_pictures_and_keeps_patients_apart(task):
    data = mlebench_hub.load("Skin", repo=task.repo, data_dir=task.theirs, validation=0.25, folds=3)

    assert not (task.theirs / "skin/prepared/private").exists()
    patients = [set(split["patient_id"]) for split in data.values()]
    assert sum(map(len, patients)) == len(set.union(*patients)) == 40
    for split in data.values():
        row = split[0]
        assert row["image"].getpixel((0, 0)) == int(row["image_id"]) - 1
    folds = set(zip(data["train"]["patient_id"], data["train"]["fold"], strict=True))
    assert len(folds) == len(patients[0]) and {fold for _, fold in folds} == {0, 1, 2}
    assert data["train"].features["malignant"].names == ["0", "1"]


def test_new_medals_reach_the_author_at_once_and_the_colleague_by_a_pull(task):
    pull(task, "skin")
    task.configure(MEDALS.replace("0.9", "1.1") + CONFIG)
    assert task.grade(task.table("private/test"), task_dirs=()).medal == "silver"

    push(task)
    assert pull(task, "skin").status == "done" and grade_there(task).medal == "silver"
    assert pull(task, "skin").status == "skipped"


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("roc_auc", "log_loss", "metric"),
        ("0.2", "0.3", "data"),
        ("[data]", "[data]\nseed=1", "data"),
    ],
)
def test_a_folder_that_disagrees_with_the_data_is_refused(task, old, new, key):
    pull(task, "skin")
    task.configure(CONFIG.replace(old, new))

    with pytest.raises(MLEBenchHubError, match=f"differs in `{key}`. Leave out --task-dir"):
        grade_there(task, task_dirs=task.folder)
    with pytest.raises(MLEBenchHubError, match="prepare --force"):
        mlebench_hub.load("skin", **task.places)
    assert "prepare --force" in task.try_to_prepare().message
    assert not mlebench_hub.push_tasks(repo=task.repo, **task.places)[0].ok


@pytest.mark.parametrize(
    "keys",
    [
        {"metric": "score.py:score", "lower_is_better": True},
        {"recipe": "recipe.py:prepare"},
        {"data": None},
        {"answers": "private/../../x"},
        {"run": "anything"},
        {"thresholds": {"gold": 0, "silver": 1, "bronze": 2, "median": 3}},
    ],
)
def test_a_definition_is_only_ever_valid_data(task, keys, caplog):
    edit_definition(task, **keys)
    with pytest.raises(MLEBenchHubError, match="There is no task 'skin'"):
        pull(task, "skin")
    assert "The definition of skin" in caplog.text


def test_a_definition_never_replaces_a_built_in_task(task):
    shutil.copytree(task.data_dir / "skin", folder := task.theirs / "Spaceship-Titanic")
    for path in folder.glob("prepared/*.stamp.json"):
        path.write_text(path.read_text().replace('"skin"', '"Spaceship-Titanic"'))
    assert mlebench_hub.get_task("Spaceship-Titanic", data_dir=task.theirs).custom is None


def test_no_path_of_the_author_and_no_code_is_pushed(task):
    (task.folder / "score.py").write_text("def score(truth, predicted):\n    return 1\n")
    task.configure("lower_is_better = false\n" + CONFIG.replace("roc_auc", "score.py:score"))
    task.prepare(force=True)
    push(task)

    for path in task.repo.parent.glob("*/manifests/skin.json"):
        assert str(task.folder) not in path.read_text()
    with pytest.raises(MLEBenchHubError, match="needs --task-dir"):
        pull(task, "skin")
    pull(task, task_dirs=task.folder)
    assert grade_there(task, task_dirs=task.folder).score == 1


def test_a_pulled_task_is_not_prepared_again_without_its_folder(task):
    pull(task, "skin")
    [outcome] = mlebench_hub.prepare_tasks("skin", data_dir=task.theirs, force=True)
    assert "--task-dir" in outcome.message
    assert (task.theirs / "skin/prepared/public/images/0001.png").read_bytes() == png()
