"""Declaring options, those that several commands share, and passing them on to the API."""

from pathlib import Path
from typing import Annotated, Any

import typer


def shared(metavar: str, help: str, *flags: str) -> Any:
    """For use in `Annotated`, where the default stands with the parameter."""
    return typer.Option(*flags, metavar=metavar, help=help)


Tasks = Annotated[
    list[str] | None,
    shared("ID", "A task's id. Repeatable.", "--task", "-t", "--competition-id", "-c"),
]
Subsets = Annotated[
    list[str] | None, shared("NAME", "A subset, such as bio8. Repeatable.", "--subset", "-s")
]
TaskList = Annotated[
    Path | None,
    shared("FILE", "A file with one task id per line.", "--list", "-l", "--competition-set"),
]
_ALL = (
    "The same as --subset all, which is all 82 tasks. "
    "Only report and compare read it as split75, the leaderboard's 75 tasks."
)
AllTasks = Annotated[bool, typer.Option("--all", "-a", help=_ALL)]
Lite = Annotated[bool, typer.Option("--lite", help="The same as --subset lite (22 tasks).")]
TaskArgument = Annotated[str, typer.Argument(metavar="TASK", help="The task's id.")]
_TASK_DIRS = "A custom task, or a folder of them. Repeatable. Adds to MLEBENCH_HUB_TASK_DIR."
TaskDirs = Annotated[list[Path] | None, shared("DIR", _TASK_DIRS, "--task-dir")]
_DATA_DIR = "The folder of the tasks. Default: MLEBENCH_HUB_DATA_DIR, or <cache>/mle-bench/data."
DataDir = Annotated[Path | None, shared("DIR", _DATA_DIR)]
_REPO = "ORG/NAME on the Hub, or a folder (./x, /x). Default: MLEBENCH_HUB_REPO."
Repo = Annotated[str | None, shared("REPO", _REPO)]
PublicRepo = Annotated[str | None, shared("REPO", "The data repo. Default: NAME-Public.")]
PrivateRepo = Annotated[str | None, shared("REPO", "The labels repo. Default: NAME-Private.")]
Revision = Annotated[str | None, shared("REV", "A tag, branch or commit. Default: the newest.")]
_EDITION = (
    "v1 is the published benchmark, and fixed repairs its faults. "
    "Default: MLEBENCH_HUB_EDITION, or fixed."
)
Edition = Annotated[str | None, shared("v1|fixed", _EDITION)]
AgentDirs = Annotated[
    list[Path] | None, shared("DIR", "A folder of agents. Repeatable.", "--agent-dir")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would be done, and do nothing.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def option(metavar: str, help: str, *flags: str, default: object = None) -> Any:
    """Without `flags`, the flag is named after the parameter."""
    return typer.Option(default, *flags, metavar=metavar, help=help)


def flag(help: str, *flags: str) -> Any:
    return typer.Option(False, *flags, help=help)


def argument(metavar: str, help: str, default: object = ...) -> Any:
    return typer.Argument(default, metavar=metavar, help=help)


def keywords(context: typer.Context, *own: str) -> dict[str, Any]:
    """A command's parameters, as the keywords of the same names for its function.

    Left out are those that were not given, `as_json`, and those that are the command's `own`.
    `task_list` is added to `tasks`, `all_tasks` and `lite` to `subsets`, and each `cluster_KEY`
    becomes a key of `slurm`.
    """
    given: dict[str, Any] = {}
    for name, value in context.params.items():
        if value in (None, (), []) or name in ("as_json", *own):
            continue
        if name.startswith("cluster_"):
            given.setdefault("slurm", {})[name.removeprefix("cluster_")] = value
        else:
            given[name] = value
    if path := given.pop("task_list", None):
        from mlebench_hub.catalog.lookup import read_task_list  # pydantic would slow down --help

        given["tasks"] = [*given.get("tasks", ()), *read_task_list(Path(path))]
    for name, subset in (("all_tasks", "all"), ("lite", "lite")):
        if given.pop(name, False):
            given["subsets"] = [*given.get("subsets", ()), subset]
    return given


def chooses_tasks(given: dict[str, Any]) -> bool:
    """Whether a command's `keywords` name any task or subset."""
    return "tasks" in given or "subsets" in given
