"""Declaring options, those that several commands share, and passing them on to the API."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mlebench_hub.common.files import read_user_text
from mlebench_hub.errors import UsageError

Tasks = Annotated[
    list[str] | None,
    typer.Option(
        "--task", "-t", "--competition-id", "-c", metavar="ID", help="A task. Repeatable."
    ),
]
Subsets = Annotated[
    list[str] | None,
    typer.Option("--subset", "-s", metavar="NAME", help="A subset, such as bio8. Repeatable."),
]
TaskList = Annotated[
    Path | None,
    typer.Option(
        "--list",
        "-l",
        "--competition-set",
        metavar="FILE",
        help="A file with one task id per line.",
    ),
]
TaskArgument = Annotated[str, typer.Argument(metavar="TASK", help="The task's id.")]
TaskDirs = Annotated[
    list[Path] | None,
    typer.Option(
        "--task-dir",
        metavar="DIR",
        help="A custom task, or a folder of them. Repeatable. Also: MLEBENCH_HUB_TASK_DIR.",
    ),
]
DataDir = Annotated[
    Path | None,
    typer.Option(
        "--data-dir",
        metavar="DIR",
        help="Where the tasks are. Default: MLEBENCH_HUB_DATA_DIR, or <cache>/mle-bench/data.",
    ),
]
Repo = Annotated[
    str | None,
    typer.Option(
        "--repo",
        metavar="REPO",
        help="ORG/NAME on the Hub, or a folder (./x, /x). Default: MLEBENCH_HUB_REPO.",
    ),
]
PublicRepo = Annotated[
    str | None,
    typer.Option("--public-repo", metavar="REPO", help="The data repo, if not NAME-Public."),
]
PrivateRepo = Annotated[
    str | None,
    typer.Option("--private-repo", metavar="REPO", help="The labels repo, if not NAME-Private."),
]
Edition = Annotated[
    str | None,
    typer.Option(
        "--edition",
        metavar="v1|fixed",
        help="v1 is the benchmark as published; fixed repairs its faults. "
        "Default: MLEBENCH_HUB_EDITION, or fixed.",
    ),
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
    `task_list` is added to `tasks`, and each `cluster_KEY` becomes a key of `slurm`.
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
        given["tasks"] = [*given.get("tasks", ()), *_read_task_list(Path(path))]
    return given


def _read_task_list(path: Path) -> list[str]:
    lines = (line.partition("#")[0].strip() for line in read_user_text(path).splitlines())
    if names := [line for line in lines if line]:
        return names
    raise UsageError(f"{path} lists no tasks.", hint="Write one task's id on each line.")
