from collections.abc import Callable, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import mlebench_hub
from mlebench_hub import settings
from mlebench_hub.cli import options
from mlebench_hub.cli.console import print_json, print_table, say
from mlebench_hub.common.wording import format_size, pluralize
from mlebench_hub.datadir.layout import TaskDir

if TYPE_CHECKING:
    from mlebench_hub import RepoTask, Task
    from mlebench_hub.catalog import Catalog

_EDITION = "The edition to describe. Default: MLEBENCH_HUB_EDITION, the one on disk, or fixed."
_REPO = "List what this repo holds: ORG/NAME on the Hub, or a folder (./x, /x)."
ShownEdition = Annotated[str | None, options.shared("v1|fixed", _EDITION)]


def tasks(
    context: typer.Context,
    tasks: options.Tasks = None,
    subsets: options.Subsets = None,
    task_list: options.TaskList = None,
    all_tasks: options.AllTasks = False,
    lite: options.Lite = False,
    repo: Annotated[str | None, options.shared("REPO", _REPO)] = None,
    public_repo: options.PublicRepo = None,
    private_repo: options.PrivateRepo = None,
    revision: options.Revision = None,
    edition: ShownEdition = None,
    data_dir: options.DataDir = None,
    task_dirs: options.TaskDirs = None,
    as_json: options.Json = False,
) -> None:
    """List the tasks or what a repo holds, and what is on disk."""
    from mlebench_hub.catalog import Catalog  # the catalog would slow down --help
    from mlebench_hub.datadir.definitions import open_catalog

    if repo is not None or public_repo or private_repo or revision:
        stored = mlebench_hub.list_repo_tasks(**options.keywords(context, "edition", "data_dir"))
        _show_repo(stored, open_catalog(task_dirs or (), data_dir), data_dir, as_json)
        return
    given = options.keywords(context)
    if task_dirs and not options.chooses_tasks(given):
        given["tasks"] = [task.id for task in Catalog(task_dirs).select()]
    found = mlebench_hub.list_tasks(**given)
    if as_json:
        print_json([as_dict(in_shown_edition(one, edition, data_dir), data_dir) for one in found])
        return
    print_table(
        ["Task", "Size", "Metric", "Better", "Tier", "Top score", "On disk"],
        [
            (
                one.id,
                format_task_size(one),
                one.metric,
                direction(one),
                one.tier,
                one.top_score,
                format_on_disk(one, data_dir),
            )
            for one in found
        ],
        right=["Size", "Top score"],
    )
    total = sum(one.size_gb or 0 for one in found) * 1e9
    say(f"\n{pluralize(len(found), 'task')}" + (f", {format_size(total)}." if total else "."))


def _show_repo(
    stored: list["RepoTask"], catalog: "Catalog", data_dir: Path | None, as_json: bool
) -> None:
    known = {task.id: task for task in catalog.tasks}
    if as_json:
        print_json([asdict(one) | _disk_facts(known.get(one.id), data_dir) for one in stored])
        return
    print_table(
        ["Task", "In the repo", "Files", "Size", "Download", "On disk"],
        [
            (
                one.id,
                "unreadable" if one.error else _format_sides(one.sides, one.edition),
                *_format_figures([one]),
                format_on_disk(known[one.id], data_dir) if one.id in known else None,
            )
            for one in stored
        ],
        right=["Files", "Size", "Download"],
    )
    _, size, download = _format_figures(stored)
    totals = [pluralize(len(stored), "task"), size, download and f"{download} to download"]
    say(f"\n{', '.join(filter(None, totals))}.")


def _format_figures(stored: list["RepoTask"]) -> list[str | None]:
    """The sums of the files, the size and the download. None where nothing is known."""

    def total(name: str, show: Callable[[int], str]) -> str | None:
        values = [value for one in stored if (value := getattr(one, name)) is not None]
        is_exact = len(values) == len(stored) and all(one.is_exact for one in stored)
        return f"{'' if is_exact else 'over '}{show(sum(values))}" if values else None

    sizes = (total(name, format_size) for name in ("size", "download_size"))
    return [total("files", "{:,}".format), *sizes]


def format_task_size(task: "Task") -> str | None:
    return format_size(task.size_gb * 1e9) if task.size_gb else None


def direction(task: "Task") -> str:
    return "lower" if task.lower_is_better else "higher"


def in_shown_edition(task: "Task", edition: str | None, data_dir: Path | None) -> "Task":
    from mlebench_hub.catalog.editions import edition_name, in_edition

    shown = edition_name(edition) or mlebench_hub.edition_on_disk(task, data_dir=data_dir)
    return in_edition(task, shown)


def format_on_disk(task: "Task", data_dir: Path | None) -> str | None:
    facts = _disk_facts(task, data_dir)
    sides = ["partial public", *facts["on_disk"]] if facts["partial"] else facts["on_disk"]
    return _format_sides(sides, mlebench_hub.edition_on_disk(task, data_dir=data_dir))


def _format_sides(sides: Sequence[str], edition: str | None) -> str | None:
    return ", ".join(sides) + (f" ({edition})" if edition else "") or None


def _disk_facts(task: "Task | None", data_dir: Path | None) -> dict[str, Any]:
    if task is None:
        return {"on_disk": (), "partial": False}
    tree = TaskDir(settings.data_dir(data_dir), task.id).prepared
    sides = mlebench_hub.sides_on_disk(task, data_dir=data_dir)
    return {"on_disk": sides, "partial": tree.partial.exists()}


def as_dict(task: "Task", data_dir: Path | None) -> dict[str, Any]:
    values = asdict(replace(task, custom=None))
    facts = {field.name: values[field.name] for field in fields(task) if field.repr}
    disk = _disk_facts(task, data_dir)
    has_files = disk["on_disk"] or disk["partial"]
    # Files that are the same in both editions count as those of the edition that is shown.
    edition = (
        (mlebench_hub.edition_on_disk(task, data_dir=data_dir) or task.edition)
        if has_files
        else None
    )
    return facts | {"rules_url": task.rules_url, **disk, "edition_on_disk": edition}
