"""Every command that chooses tasks does so by the same flags."""

import json

import pytest
import typer
from typer.testing import CliRunner

import mlebench_hub
from mlebench_hub.cli import app
from support.custom_tasks import make_task
from support.trees import TASK, make_tree

FLAGS = {"--task", "-t", "-c", "--subset", "-s", "--list", "-l", "--all", "-a", "--lite"}
CALLS = {
    "tasks": ("list_tasks",),
    "prepare": ("prepare_tasks",),
    "verify": ("verify_tasks",),
    "push": ("push_tasks",),
    "pull": ("pull_tasks",),
    "run": ("run_agent", "--agent", "dummy"),
    "report": ("report_systems", "runs"),
    "compare": ("compare_runs", "a", "b"),
    "audit": ("audit_runs", "runs"),
}


def test_a_command_has_all_of_the_flags_or_none():
    for name, command in typer.main.get_command(app).commands.items():
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert flags >= FLAGS | {"--task-dir"} if name in CALLS else not flags & FLAGS, name


@pytest.mark.parametrize("command", CALLS)
def test_the_flags_add_up_in_the_same_way(command, tmp_path, monkeypatch):
    function, *arguments = CALLS[command]
    (tmp_path / "list.txt").write_text("\ufeffsecond\r\n\r\n# A comment\r\nthird\r\n")
    given = {}

    def stop(*paths, **keywords):
        given.update(keywords)
        raise typer.Exit

    monkeypatch.setattr(mlebench_hub, function, stop)
    flags = ["-t", "first", "-l", str(tmp_path / "list.txt"), "-s", "bio8", "--all", "--lite"]
    CliRunner().invoke(app, [command, *arguments, *flags], catch_exceptions=False)

    assert given["tasks"] == ["first", "second", "third"]
    assert given["subsets"] == ["bio8", "all", "lite"]


@pytest.mark.parametrize("command", ["tasks", "verify"])
def test_a_task_dir_alone_chooses_its_tasks(command, tmp_path, data_dir):
    make_tree(data_dir)
    flags = ["--task-dir", str(make_task(tmp_path)), "--data-dir", str(data_dir), "--json"]

    printed = json.dumps(json.loads(CliRunner().invoke(app, [command, *flags]).stdout))

    assert "my-task" in printed and TASK not in printed
