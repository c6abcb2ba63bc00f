"""Finding the tasks in a folder that `--task-dir` names."""

import logging
import os
import re
from functools import cache
from pathlib import Path

from mlebench_hub.catalog.custom import CONFIG_NAME, read_task
from mlebench_hub.catalog.task import Task
from mlebench_hub.errors import UsageError

log = logging.getLogger(__name__)

FORK_CONFIG_NAME = "config.yaml"


def read_task_dir(folder: Path) -> list[Task]:
    """The task in a folder, or else the tasks in its subfolders. None of their code is run."""
    folder = folder.expanduser().resolve()
    if task := _task_in(folder):
        return [task]
    if tasks := list(filter(None, map(_task_among_others, sorted(folder.glob("*/"))))):
        return tasks
    raise UsageError(
        f"There is no {CONFIG_NAME} in {folder} or its subfolders, "
        f"and no {FORK_CONFIG_NAME} of a task.",
        hint="Give --task-dir the folder of a custom task; see docs/custom-tasks.md.",
    )


def _task_among_others(folder: Path) -> Task | None:
    """A fork has hundreds of tasks by other people, and one broken config must not stop them."""
    try:
        return _task_in(folder)
    except UsageError as error:
        if (folder / CONFIG_NAME).exists():
            raise
        _warn_once(f"The task {folder.name} is left out. {error}")
        return None


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def _task_in(folder: Path) -> Task | None:
    if os.path.exists(folder / CONFIG_NAME):
        return read_task(folder / CONFIG_NAME)
    path = folder / FORK_CONFIG_NAME  # an agent's folder has one too
    if os.access(path, os.R_OK) and re.search(rb"grade_fn|preparer", path.read_bytes()):
        from mlebench_hub.catalog.forks import read_fork_task  # YAML is slow to import

        return read_fork_task(path)
    return None
