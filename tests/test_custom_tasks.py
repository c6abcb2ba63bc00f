import os

import pandas as pd
import pytest

import mlebench_hub
from mlebench_hub import MLEBenchHubError
from mlebench_hub.catalog.metrics import NAMED_METRICS
from mlebench_hub.graders.custom import BY_NAME
from support.custom_tasks import RECIPE, make_task

LEADERBOARD = "\ufeffTeam, Score\r\n\r\n" + "".join(
    f"model {n},{n}\r\n" for n in (5, 1, 2, 3, 4, 6, 7, 8, 9, 10)
)


@pytest.fixture
def grade(data_dir, tmp_path):
    """Prepare a task, and grade its answers with an error added to each."""

    def run(folder, error=0):
        [outcome] = mlebench_hub.prepare_tasks(task_dirs=folder, data_dir=data_dir)
        assert outcome.ok, outcome.message
        answers = pd.read_csv(data_dir / folder.name / "prepared/private/test.csv")
        answers.assign(y=answers["y"] + error)[::-1].to_csv(tmp_path / "mine.csv", index=False)
        return mlebench_hub.grade_submission(
            tmp_path / "mine.csv", folder.name, data_dir=data_dir, task_dirs=folder
        )

    return run


def test_without_a_leaderboard_medals_are_not_defined(grade, cli, tmp_path):
    folder = make_task(tmp_path)
    result = grade(folder, error=0.5)

    assert (result.score, result.gold_threshold, result.any_medal) == (0.5, None, False)
    assert "not defined" in cli("grade-sample", "mine.csv", "my-task", "--task-dir", folder).stdout
    assert (
        "not defined" in cli("info", "my-task", env={"MLEBENCH_HUB_TASK_DIR": str(folder)}).stdout
    )


@pytest.mark.parametrize(
    ("error", "medal"), [(1, "gold"), (2, "silver"), (4, "bronze"), (4.1, None)]
)
def test_a_leaderboard_gives_medals_by_kaggles_rule(grade, tmp_path, error, medal):
    assert grade(make_task(tmp_path, {"leaderboard.csv": LEADERBOARD}), error).medal == medal


def test_thresholds_can_be_stated(grade, tmp_path):
    config = '\ufefftargets = "y"\r\nmetric = " MAE"\r\n\r\n'
    config += "[thresholds]\r\ngold=1\r\nsilver=2\r\nbronze=3\r\nmedian=4\r\n"
    assert grade(make_task(tmp_path, {"task.toml": config}), error=3).medal == "bronze"


def test_a_metric_can_be_a_function(grade, tmp_path):
    code = {"score.py": "def worst(truth, predicted):\n    return abs(truth - predicted).max()\n"}
    folder = make_task(tmp_path, code, metric="score.py:worst", lower_is_better=True)
    assert grade(folder, error=2).score == 2


@pytest.mark.parametrize("metric", sorted(NAMED_METRICS.keys() - {"dice", "concordance_index"}))
def test_each_named_metric_gives_the_answers_the_best_score(grade, tmp_path, metric):
    zero_or_one = {"raw/all.csv": "id,x,y\n" + "".join(f"r{n},{n},{n % 2}\n" for n in range(20))}
    result = grade(make_task(tmp_path, zero_or_one, metric=metric))
    assert result.score == (0 if result.is_lower_better else 1)
    assert BY_NAME.keys() == NAMED_METRICS.keys()


def test_no_code_travels_through_a_repo(grade, tmp_path, data_dir):
    folder = make_task(tmp_path)
    grade(folder)
    mlebench_hub.push_tasks(task_dirs=folder, repo=tmp_path / "repos/r", data_dir=data_dir)

    assert not list((tmp_path / "repos").rglob("*.py"))
    with pytest.raises(MLEBenchHubError, match="--task-dir"):
        mlebench_hub.pull_tasks("my-task", repo=tmp_path / "repos/r", data_dir=tmp_path / "second")


def test_looking_at_a_task_runs_none_of_its_code(tmp_path):
    folder = make_task(tmp_path, {"recipe.py": "raise SystemExit"}, subsets=["Our Lab"])
    assert [task.id for task in mlebench_hub.list_tasks(subsets="our-lab", task_dirs=tmp_path)] == [
        folder.name
    ]
    assert len(mlebench_hub.list_tasks(subsets="all", task_dirs=folder)) == 82


@pytest.mark.parametrize(
    ("files", "config", "words"),
    [
        ({}, {"metric": "best"}, "must be one of accuracy"),
        ({}, {"metric": "m.py:f"}, "lower_is_better"),
        ({}, {"lower_is_better": False}, "contradicts"),
        ({}, {"targets": None}, "targets: field required"),
        ({}, {"metrik": "mae"}, "metrik"),
        ({}, {"id": "../up"}, "cannot be a task's id"),
        ({}, {"id": "Spaceship-Titanic"}, "belongs to another task"),
        ({}, {"answers": "public/test.csv"}, "directly in private/"),
        ({"task.toml": "metric = mae"}, {}, "not valid TOML"),
        ({"leaderboard.csv": "team;score\na;1\n"}, {}, "'team;score'"),
        ({"leaderboard.csv": "score\n0,5\n"}, {}, "Line 2"),
        ({"leaderboard.csv": "score\nnan\n"}, {}, "'nan'"),
    ],
)
def test_a_wrong_config_is_named(tmp_path, files, config, words):
    with pytest.raises(MLEBenchHubError, match=words):
        mlebench_hub.list_tasks(task_dirs=make_task(tmp_path, files, **config))


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        ("def prepare(:", "SyntaxError"),
        ("", "no function 'prepare'"),
        (RECIPE.replace('"x"]', '"z"]'), "'z'"),
        (RECIPE.replace("out.private", "# "), "did not write private/test.csv"),
        (RECIPE.replace('"train.csv"', '"../train.csv"'), "unsafe"),
    ],
)
def test_a_wrong_recipe_leaves_nothing(tmp_path, data_dir, recipe, words):
    [outcome] = mlebench_hub.prepare_tasks(
        task_dirs=make_task(tmp_path, {"recipe.py": recipe}), data_dir=data_dir
    )
    assert outcome.status == "failed" and words in outcome.message
    assert not list(data_dir.rglob("*.csv"))


@pytest.mark.parametrize(
    ("written", "mistake", "table"),
    [
        ('test[["id", "x"]]', "test", "test.csv"),
        ('"train.csv", train', '"train.csv", raw.read_csv("all.csv")', "train.csv"),
    ],
)
def test_a_recipe_that_publishes_the_answers_is_refused(
    written, mistake, table, data_dir, tmp_path
):
    folder = make_task(tmp_path, {"recipe.py": RECIPE.replace(written, mistake)})

    [outcome] = mlebench_hub.prepare_tasks(data_dir=data_dir, task_dirs=folder)

    assert f"public/{table} holds the true 'y' of every test row" in outcome.message
    assert not (data_dir / "my-task/prepared").exists()


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("table", "content"),
    [
        ("all.parquet", "test.to_parquet()"),
        ("more/all.parquet", "test.set_index('id').to_parquet()"),
        ("ALL.CSV.GZ", "__import__('gzip').compress(test.to_csv().encode())"),
    ],
)
def test_answers_are_found_in_other_kinds_of_table(table, content, packed, data_dir, tmp_path):
    recipe = f"{RECIPE}    out.public.write_bytes({table!r}, {content})\n"
    folder = make_task(tmp_path, {"recipe.py": recipe})

    [outcome] = mlebench_hub.prepare_tasks(data_dir=data_dir, task_dirs=folder, packed=packed)

    assert f"public/{table} holds the true 'y' of every test row" in outcome.message


def test_an_edit_that_keeps_the_recipe_s_size_and_time_is_used(tmp_path, data_dir):
    recipe = make_task(tmp_path) / "recipe.py"
    places, before = {"data_dir": data_dir, "task_dirs": recipe.parent}, recipe.stat()
    mlebench_hub.prepare_tasks(**places)
    recipe.write_text(recipe.read_text().replace("test_size=4", "test_size=5"))
    os.utime(recipe, ns=(before.st_atime_ns, before.st_mtime_ns))

    mlebench_hub.prepare_tasks(force=True, **places)

    assert len((data_dir / "my-task/prepared/private/test.csv").read_text().splitlines()) == 1 + 5
