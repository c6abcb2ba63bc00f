from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import mlebench_hub
from mlebench_hub.api.catalog import edition_on_disk
from mlebench_hub.catalog import Catalog
from mlebench_hub.catalog.editions import edition_name, in_edition
from mlebench_hub.cli import options
from mlebench_hub.cli.console import print_json, print_table, say
from mlebench_hub.common.wording import format_size, pluralize

if TYPE_CHECKING:
    from mlebench_hub import Task

_EDITION = "The edition to describe. Default: MLEBENCH_HUB_EDITION, the one on disk, or fixed."
ShownEdition = Annotated[str | None, options.shared("v1|fixed", _EDITION)]


def tasks(
    context: typer.Context,
    tasks: options.Tasks = None,
    subsets: options.Subsets = None,
    task_list: options.TaskList = None,
    all_tasks: options.AllTasks = False,
    lite: options.Lite = False,
    edition: ShownEdition = None,
    data_dir: options.DataDir = None,
    task_dirs: options.TaskDirs = None,
    as_json: options.Json = False,
) -> None:
    """List the tasks, and what is on disk."""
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


def format_task_size(task: "Task") -> str | None:
    return format_size(task.size_gb * 1e9) if task.size_gb else None


def direction(task: "Task") -> str:
    return "lower" if task.lower_is_better else "higher"


def in_shown_edition(task: "Task", edition: str | None, data_dir: Path | None) -> "Task":
    return in_edition(task, edition_name(edition) or edition_on_disk(task, data_dir=data_dir))


def format_on_disk(task: "Task", data_dir: Path | None) -> str | None:
    sides = mlebench_hub.sides_on_disk(task, data_dir=data_dir)
    edition = edition_on_disk(task, data_dir=data_dir)
    return ", ".join(sides) + (f" ({edition})" if edition else "") or None


def as_dict(task: "Task", data_dir: Path | None) -> dict[str, Any]:
    values = asdict(replace(task, custom=None))
    facts = {field.name: values[field.name] for field in fields(task) if field.repr}
    sides = mlebench_hub.sides_on_disk(task, data_dir=data_dir)
    # Files that are the same in both editions count as those of the edition that is shown.
    edition = (edition_on_disk(task, data_dir=data_dir) or task.edition) if sides else None
    return facts | {"rules_url": task.rules_url, "on_disk": sides, "edition_on_disk": edition}
