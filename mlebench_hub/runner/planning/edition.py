"""A new group's edition, and whether its results will compare with the published leaderboard."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.editions import in_edition
from mlebench_hub.catalog.task import V1
from mlebench_hub.datadir.editions import edition_on_disk, refuse_leaks, require_edition
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.staging import wait_for_update
from mlebench_hub.datadir.stamps import read_stamp
from mlebench_hub.errors import DataError
from mlebench_hub.groups.plan import Setup


def tasks_on_v1_data(tasks: Sequence[Task], data_dir: Path, asked: str | None) -> list[str]:
    """Those that a `fixed` group runs on their published files, since no edition was asked for.

    Raises `DataError` for data that leaks its answers, or is not of the edition asked for.
    """
    for task in tasks:  # this is a new group's first look at its data
        wait_for_update(TaskDir(data_dir, task.id))
    refuse_leaks(tasks, data_dir, asked)
    trees = {task.id: TaskDir(data_dir, task.id).prepared for task in tasks}
    for task in tasks:
        require_edition(task, trees[task.id], asked)
    return [task.id for task in tasks if not asked and edition_on_disk(task, trees[task.id]) == V1]


def comparability(tasks: Sequence[Task], setup: Setup) -> str:
    """One line, to be shown before any time is spent."""
    published = [task for task in tasks if not task.custom]
    opening = f"Edition {setup.edition}: the results"
    if not published:
        return f"{opening} are of custom tasks, which the published leaderboard does not have."
    data = [one.id for one in published if one.fixed_data and setup.data_edition(one.id) != V1]
    graders = [one.id for one in published if setup.edition != V1 and _has_repaired_grader(one)]
    graders = [task_id for task_id in graders if task_id not in data]
    if not data and (unlike := [one.id for one in published if _is_unlike_kaggles(one, setup)]):
        return (
            f"{opening} will not compare with the published leaderboard, because "
            f"{', '.join(unlike)} was prepared with --skip-verification or with a placeholder for "
            "its description. To compare, prepare it online from Kaggle's data, with --edition v1."
        )
    if not data and not graders:
        but = ", but for the custom tasks" if len(published) < len(tasks) else ""
        return f"{opening} will compare with the published leaderboard{but}."
    parts = [f"the data of {', '.join(data)}"] if data else []
    parts += [f"the grader of {', '.join(graders)}"] if graders else []
    remedy = (
        "To compare, prepare and run with --edition v1."
        if data
        else "The report also gives the rates that do compare; --edition v1 makes them the result."
    )
    return (
        f"{opening} will not compare with the published leaderboard, "
        f"because it repairs {' and '.join(parts)}. {remedy}"
    )


def _is_unlike_kaggles(task: Task, setup: Setup) -> bool:
    with suppress(DataError):  # the checks before the start name a damaged stamp
        if stamp := read_stamp(TaskDir(setup.data_dir, task.id).prepared, "public"):
            return stamp.version.unverified or stamp.description == "catalog"
    return False


def _has_repaired_grader(task: Task) -> bool:
    return any(quirk.kind == "grader" and quirk.repair for quirk in in_edition(task, V1).quirks)
