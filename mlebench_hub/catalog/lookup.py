"""Finding tasks by name and by subset."""

import os
from collections.abc import Iterable
from pathlib import Path

from mlebench_hub import settings
from mlebench_hub.catalog.builtin import builtin_tasks, subset_name
from mlebench_hub.catalog.task import Task
from mlebench_hub.common.files import read_user_text
from mlebench_hub.common.wording import did_you_mean, one_of, quote
from mlebench_hub.errors import UsageError
from mlebench_hub.settings import PathLike

Names = str | Iterable[str]
Paths = PathLike | Iterable[PathLike]


class Catalog:
    """The benchmark's tasks, and the custom ones in `task_dirs` and MLEBENCH_HUB_TASK_DIR."""

    def __init__(self, task_dirs: Paths = ()) -> None:
        self._tasks = {task.id.lower(): task for task in builtin_tasks()}
        self._by_fork_id: dict[str, Task] = {}
        self._given = [task for folder in as_paths(task_dirs) for task in self._add(folder)]
        for folder in settings.default_task_dirs():
            self._add(folder)
        self._from_folders = self.tasks

    def __contains__(self, name: str) -> bool:
        return self._find(name) is not None

    def include(self, tasks: Iterable[Task]) -> None:
        """Add tasks that a data dir or a repo defines. They never replace another task."""
        for task in tasks:
            self._tasks.setdefault(task.id.lower(), task)

    @property
    def tasks(self) -> list[Task]:
        return list(self._tasks.values())

    @property
    def subset_names(self) -> list[str]:
        return sorted({name for task in self.tasks for name in task.subsets})

    @property
    def custom_folders(self) -> list[Path]:
        """What another process needs to find the custom tasks again."""
        return folders_of(self._from_folders)

    def get(self, name: str) -> Task:
        if task := self._find(name):
            return task
        if subset_name(name) in self.subset_names:
            hint = f"It is a subset: use --subset {subset_name(name)}."
        else:
            hint = did_you_mean(name.strip(), (task.id for task in self.tasks))
        raise UsageError(
            f"There is no task {quote(name)}.",
            hint=hint or "`mlebench-hub tasks` lists them; a custom task needs --task-dir.",
        )

    def subset(self, name: str) -> list[Task]:
        wanted, names = subset_name(name) or name, self.subset_names
        wanted = one_of("subset", wanted, names, did_you_mean(wanted, names))
        return [task for task in self.tasks if wanted in task.subsets]

    def select(self, tasks: Names = (), subsets: Names = ()) -> list[Task]:
        """The named tasks, each once. With no names, the custom tasks that were given."""
        chosen = [self.get(name) for name in as_names(tasks)]
        chosen += [task for name in as_names(subsets) for task in self.subset(name)]
        return list({task.id: task for task in chosen or self._given}.values())

    def require(self, tasks: Names = (), subsets: Names = ()) -> list[Task]:
        """Like `select`, for commands that make no sense without a task."""
        if chosen := self.select(tasks, subsets):
            return chosen
        raise UsageError("No task was chosen.", hint="Name some with --task or --subset.")

    def _find(self, name: str) -> Task | None:
        """A fork's task also has the id that its config gives, such as `polarishub/x`."""
        name = name.strip().lower()
        return self._tasks.get(name) or self._by_fork_id.get(name)

    def _add(self, folder: Path) -> list[Task]:
        from mlebench_hub.catalog.folders import read_task_dir  # pydantic is slow to import

        tasks = read_task_dir(folder)
        for task in tasks:
            known = self._tasks.setdefault(task.id.lower(), task)
            if known.custom != task.custom:
                raise UsageError(
                    f"The id {quote(task.id)} in {folder} belongs to another task already.",
                    hint="Give the custom task an id of its own in its config.",
                )
            if task.fork:
                self._by_fork_id[task.fork.fork_id.lower()] = task
        return tasks


def folders_of(tasks: Iterable[Task]) -> list[Path]:
    return [task.custom.folder for task in tasks if task.custom and task.custom.folder]


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def as_paths(paths: Paths) -> list[Path]:
    several = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [Path(path).expanduser() for path in several]


def read_task_list(path: Path) -> list[str]:
    lines = (line.partition("#")[0].strip() for line in read_user_text(path).splitlines())
    if names := [line for line in lines if line]:
        return names
    raise UsageError(f"{path} lists no tasks.", hint="Write one task's id on each line.")
