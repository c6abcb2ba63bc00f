"""Finding the tasks in a folder that `--task-dir` names."""

import os
import re
from pathlib import Path

from mlebench_hub.catalog.custom import CONFIG_NAME, read_task
from mlebench_hub.catalog.task import Task
from mlebench_hub.errors import UsageError

FORK_CONFIG_NAME = "config.yaml"


def read_task_dir(folder: Path) -> list[Task]:
    """The task in a folder, or else the tasks in its subfolders. None of their code is run."""
    folder = folder.expanduser().resolve()
    if task := _task_in(folder):
        return [task]
    if tasks := list(filter(None, map(_task_in, sorted(folder.glob("*/"))))):
        return tasks
    raise UsageError(
        f"There is no {CONFIG_NAME} in {folder} or its subfolders, "
        f"and no {FORK_CONFIG_NAME} of a task.",
        hint="Give --task-dir the folder of a custom task; see docs/custom-tasks.md.",
    )


def _task_in(folder: Path) -> Task | None:
    if os.path.exists(folder / CONFIG_NAME):
        return read_task(folder / CONFIG_NAME)
    path = folder / FORK_CONFIG_NAME  # an agent's folder has one too
    if os.access(path, os.R_OK) and re.search(rb"grade_fn|preparer", path.read_bytes()):
        from mlebench_hub.catalog.forks import read_fork_task  # YAML is slow to import

        return read_fork_task(path)
    return None
