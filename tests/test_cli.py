"""The commands, as a person or a script meets them."""

import itertools
import json
import os
import subprocess
import sys

import pytest
import typer.main

import mlebench_hub
from mlebench_hub.cli import app
from mlebench_hub.errors import UsageError

TASK = "spaceship-titanic"
REFERENCE_FIELDS = [
    *("competition_id", "score", "gold_threshold", "silver_threshold", "bronze_threshold"),
    *("median_threshold", "any_medal", "gold_medal", "silver_medal", "bronze_medal"),
    *("above_median", "submission_exists", "valid_submission", "is_lower_better", "created_at"),
    "submission_path",
]


@pytest.fixture
def labelled(case, data_dir):
    recorded = case(TASK)
    recorded.put_prepared(data_dir, sides=["private"])
    return recorded


def write_list(path, *lines):
    texts = (
        line
        if isinstance(line, str)
        else json.dumps({"competition_id": line[0], "submission_path": line[1] and str(line[1])})
        for line in lines
    )
    path.write_text("\ufeff" + "\r\n".join(texts), encoding="utf-8")
    return path


def test_version(cli):
    assert cli("--version").stdout == f"mlebench-hub {mlebench_hub.__version__}\n"


@pytest.mark.parametrize("arguments", [["--help"], ["tasks"], ["info", TASK]])
def test_light_commands_load_no_heavy_library(arguments, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "mlebench_hub", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "pyarrow", "huggingface_hub", "kaggle", "docker"}


def test_every_public_name_is_there_whatever_was_imported_first():
    import mlebench_hub.prepare
    import mlebench_hub.report

    assert all(callable(getattr(mlebench_hub, name)) for name in mlebench_hub.__all__)
    assert sorted(mlebench_hub._MODULE_OF) == mlebench_hub.__all__


def test_tasks_shows_what_is_on_disk(cli, labelled):
    listed = json.loads(cli("tasks", "--subset", "DEV", "--json").stdout)
    assert {task["id"]: task["on_disk"] for task in listed if task["on_disk"]} == {
        TASK: ["private"]
    }
    assert "8 tasks, 1.1 TB" in cli("tasks", "--subset", "bio8").stdout


def test_info_shows_medals_and_faults(cli):
    shown = cli("info", "SIIM-covid19-detection").stdout
    assert "gold 0.623" in shown and "Known faults" in shown


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["info", "spaceship-titanik"], f"Did you mean {TASK}?"),
        (["tasks", "--subset", "boi8"], "Did you mean bio8?"),
        (["pull", "--task", "bio8"], "--subset bio8"),
        (["prepare"], "--task or --subset"),
        (["push", "--task", TASK], "MLEBENCH_HUB_REPO"),
        (["grade", "--submission", "absent.jsonl"], "absent.jsonl"),
        (["grade-sample", "file.csv", TASK], "--side private"),
    ],
)
def test_a_mistake_gets_one_line_and_a_way_on(cli, arguments, words):
    done = cli(*arguments)
    assert done.returncode and words in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_grade_sample_and_validate(cli, labelled):
    good, bad = labelled.submission("good"), labelled.submission("row-missing")

    assert "0.90000" in cli("grade-sample", good, TASK).stdout
    assert json.loads(cli("grade-sample", good, TASK, "--json").stdout)["gold_medal"]
    assert cli("validate", good, TASK).stdout == "Submission is valid.\n"
    assert json.loads(cli("validate", good, TASK, "--json").stdout).keys() == {
        "competition_id",
        "valid",
        "error",
    }
    for command in ("grade-sample", "validate"):
        refused = cli(command, bad, TASK)
        assert refused.returncode == 1 and "missing:" in refused.stdout


def test_grade_writes_the_references_report(cli, labelled, tmp_path):
    lines = [
        (TASK, labelled.submission("good")),
        "",
        "# a comment",
        (TASK, None),
        (TASK, labelled.submission("cell-empty")),
    ]
    done = cli(
        "grade", "--submission", write_list(tmp_path / "list.jsonl", *lines), "--output-dir", "out"
    )

    [path] = (tmp_path / "out").iterdir()
    report = json.loads(path.read_text())
    assert done.returncode == 0 and "3 graded, 1 valid, 1 with a medal" in done.stdout
    assert path.name.endswith("-GMT_grading_report.json")
    assert [value for key, value in report.items() if key.startswith("total")] == [
        3,
        2,
        1,
        1,
        1,
        0,
        0,
        1,
    ]
    assert list(report["competition_reports"][0])[:16] == REFERENCE_FIELDS


def test_a_line_that_cannot_be_graded_is_not_invalid_and_stops_no_other(cli, labelled, tmp_path):
    good = labelled.submission("good")
    lines = [
        ("no-such-task", good),
        ("leaf-classification", good),
        "{broken",
        "[" * 100_000,
        (TASK, good),
    ]

    done = cli("grade", "--submission", write_list(tmp_path / "list.jsonl", *lines), "--json")

    report = json.loads(done.stdout)
    assert done.returncode == 1
    assert [grade["score"] for grade in report["competition_reports"]] == [0.9]
    assert [line["line"] for line in report["not_graded"]] == [1, 2, 3, 4]


def test_an_empty_list_is_an_error(cli, tmp_path):
    done = cli("grade", "--submission", write_list(tmp_path / "list.jsonl", "", "// nothing"))
    assert done.returncode and "lists no submissions" in done.stderr


def test_two_reports_of_one_second_are_both_kept(labelled, data_dir, tmp_path):
    listed = write_list(tmp_path / "list.jsonl", (TASK, labelled.submission("good")))
    report = mlebench_hub.grade_submissions(listed, data_dir=data_dir)
    assert report.save(tmp_path / "out") != report.save(tmp_path / "out")


def test_the_environment_names_the_repo_and_the_data_dir(cli, case, data_dir, tmp_path):
    case(TASK).put_prepared(data_dir)
    shared = {"MLEBENCH_HUB_REPO": "./shared/bench"}

    assert cli("push", "--task", TASK, "--private", env=shared).returncode == 0
    pulled = cli("pull", "-c", TASK, "--json", env=shared | {"MLEBENCH_HUB_DATA_DIR": "second"})

    assert [outcome["status"] for outcome in json.loads(pulled.stdout)] == ["done"]
    assert (tmp_path / "second" / TASK / "prepared/private/test.csv").is_file()


def test_the_demo_ends_with_a_report(cli, tmp_path):
    """In CI, the variable names the command of an environment that has only the wheel."""
    from_wheel = os.environ.get("MLEBENCH_HUB_TEST_WHEEL_COMMAND")
    program = [from_wheel] if from_wheel else [sys.executable, "-m", "mlebench_hub"]
    demo = [*program, "demo", "--dir", "demo"]

    done = subprocess.run(demo, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    for command in ("prepare", "push", "pull", "run", "grade", "report"):
        assert f"$ mlebench-hub {command} " in done.stdout
    assert "6 graded, 6 valid" in done.stdout and "reference models" in done.stdout
    assert "<svg" in (tmp_path / "demo/report.html").read_text()
    assert "not empty" in cli("demo", "--dir", "demo").stderr


def commands_of(group):
    for command in group.commands.values():
        yield from commands_of(command) if hasattr(command, "commands") else [command]


def test_no_option_of_any_command_drops_a_repeated_value():
    pairs = [
        (command, [first, "1", second, "2"])
        for command in commands_of(typer.main.get_command(app))
        for option in command.params
        if option.param_type_name == "option" and not (option.multiple or option.is_flag)
        for first, second in itertools.product(option.opts, repeat=2)
    ]
    assert len(pairs) > 100 and {"run", "build"} <= {command.name for command, _ in pairs}
    for command, arguments in pairs:
        with pytest.raises(UsageError, match=f"{arguments[0]}.* takes one value"):
            command.make_context(command.name, arguments)


def test_the_same_value_may_be_given_twice(cli):
    assert cli("tasks", "--data-dir=x", "--data-dir", "x", "--json", "--json").returncode == 0
