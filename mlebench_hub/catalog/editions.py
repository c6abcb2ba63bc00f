"""The two editions: `fixed` repairs the faults of the published benchmark, which is `v1`.

An edition chooses the graders of all tasks, and the files of those tasks that have `fixed_data`.
The files of any other task serve both editions, whatever their stamps say.
"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mlebench_hub import settings
from mlebench_hub.catalog.builtin import builtin_tasks
from mlebench_hub.catalog.task import FIXED, V1, Task
from mlebench_hub.common.wording import one_of, pluralize

log = logging.getLogger(__name__)


def edition_name(text: str | None) -> str | None:
    """The edition that was asked for, here or in the environment. None if there was no choice."""
    typed = settings.default_edition() if text is None else text
    hint = f"Choose {V1} or {FIXED}{' in MLEBENCH_HUB_EDITION' if text is None else ''}."
    return None if typed is None else one_of("edition", typed, (V1, FIXED), hint)


def edition_or_default(text: str | None) -> str:
    return edition_name(text) or FIXED


def in_edition(task: Task, edition: str | None) -> Task:
    """The task with the quirks, the MD5s and the recipe revision that apply in an edition."""
    edition = edition_or_default(edition)
    if edition == task.edition:
        return task
    if task.custom:
        return replace(task, edition=edition)
    if edition == V1:
        return next(published for published in builtin_tasks() if published.id == task.id)
    remaining = tuple(quirk for quirk in task.quirks if not quirk.repair)
    task = replace(task, edition=edition, quirks=remaining)
    if data := task.fixed_data:
        md5s = {path: task.published.md5s[path] for path in data.unchanged}
        published = replace(task.published, md5s=md5s)
        return replace(task, recipe_revision=data.revision, published=published)
    return task


def has_reference_labels(task: Task, data_edition: str) -> bool:
    """Whether the labels of that edition are those of the published benchmark."""
    if task.custom:
        return False
    data = task.fixed_data
    return data is None or data_edition == V1 or task.answers in data.unchanged


def leaks_answers(task: Task, data_edition: str | None) -> bool:
    return data_edition == V1 and any(one.kind == "leak" for one in in_edition(task, V1).quirks)


def how_to_close_leaks(task_ids: Sequence[str]) -> str:
    flags = " ".join(f"--task {task_id}" for task_id in task_ids)
    return (
        f"Get the repaired data with `mlebench-hub prepare {flags} --edition fixed --force` (or "
        "`pull` with the same flags, from a repo that has it), or add --edition v1 to use the "
        "published benchmark as it is."
    )


def warn_of_leaks(tasks: Iterable[Task], edition: str | None) -> None:
    """One warning for all the tasks that leak their answers, for a user who asked for `v1`."""
    if leaking := [task.id for task in tasks if leaks_answers(task, edition)]:
        log.warning(
            "In edition v1, the public files leak the answers of %s: %s. "
            "`mlebench-hub info TASK --edition v1` says how.",
            pluralize(len(leaking), "task"),
            ", ".join(leaking),
        )
