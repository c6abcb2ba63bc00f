"""Which edition of a task a data dir holds, and what is refused because of it."""

import json
from collections.abc import Iterable
from pathlib import Path

from mlebench_hub.catalog.editions import how_to_close_leaks, in_edition, leaks_answers
from mlebench_hub.catalog.task import V1, Task
from mlebench_hub.datadir.layout import Side, TaskDir, Tree
from mlebench_hub.datadir.presence import has_side, sides_begun
from mlebench_hub.errors import DataError


def as_on_disk(task: Task, tree: Tree) -> Task:
    """The task in the edition of the tree's files. That is `v1` unless they were repaired."""
    return in_edition(task, edition_on_disk(task, tree) or V1)


def edition_on_disk(task: Task, tree: Tree) -> str | None:
    """None if the tree holds nothing, or files that serve both editions."""
    if not task.fixed_data:
        return None
    if has_side(task, tree, "public"):  # so that loading never looks into `private/`
        return edition_of(tree, "public")
    return next((edition_of(tree, side) for side in sides_begun(task, tree)), None)


def edition_of(tree: Tree, side: Side) -> str:
    """A side without a stamp is `v1`. Read without pydantic, which `tasks` must not wait for."""
    try:
        return str(json.loads(tree.stamp(side).read_bytes())["version"]["edition"])
    except (OSError, ValueError, LookupError, TypeError):
        return V1  # `read_stamp` reports a damaged stamp


def require_edition(task: Task, tree: Tree, edition: str | None) -> None:
    """Refuse a tree of another edition than the one that was asked for, if one was."""
    found = edition_on_disk(task, tree)
    if edition and found and found != edition:
        raise DataError(
            f"{tree.root} holds edition {found}, not {edition}.",
            hint=f"Choose another --data-dir, or replace it: `mlebench-hub prepare --task "
            f"{task.id} --edition {edition} --force`, or `pull` with the same flags.",
        )


def refuse_leaks(tasks: Iterable[Task], data_dir: Path, edition: str | None) -> None:
    """Data that leaks its answers goes to no agent and no repo unless `v1` was asked for."""
    leaking = [
        task.id
        for task in tasks
        if leaks_answers(task, edition_on_disk(task, TaskDir(data_dir, task.id).prepared))
    ]
    if leaking and edition != V1:
        raise DataError(
            f"{data_dir} holds edition v1 of {', '.join(leaking)}, "
            "in which the public files leak the test answers.",
            hint=how_to_close_leaks(leaking),
        )
