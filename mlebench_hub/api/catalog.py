"""Looking tasks up."""

from mlebench_hub import settings
from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.editions import in_edition
from mlebench_hub.catalog.lookup import Names, Paths, as_names
from mlebench_hub.datadir import editions, presence
from mlebench_hub.datadir.layout import Side, TaskDir
from mlebench_hub.settings import PathLike


def list_tasks(
    tasks: Names = (), *, subsets: Names = (), task_dirs: Paths = (), edition: str | None = None
) -> list[Task]:
    """The tasks of the given names and subsets; with neither, all, custom ones included."""
    catalog = Catalog(task_dirs)
    tasks, subsets = as_names(tasks), as_names(subsets)
    found = catalog.select(tasks, subsets) if tasks or subsets else catalog.tasks
    return [in_edition(task, edition) for task in found]


def get_task(task: str, *, task_dirs: Paths = (), edition: str | None = None) -> Task:
    """One task by its id, in any letter case, with the quirks of an edition: `fixed` by default."""
    return in_edition(Catalog(task_dirs).get(task), edition)


def sides_on_disk(task: Task, *, data_dir: PathLike | None = None) -> tuple[Side, ...]:
    """Which of `"public"` and `"private"` the data dir holds for a task."""
    return presence.sides_on_disk(task, TaskDir(settings.data_dir(data_dir), task.id).prepared)


def edition_on_disk(task: Task, *, data_dir: PathLike | None = None) -> str | None:
    """The edition of the task's files. None if they are not there, or are the same in both."""
    return editions.edition_on_disk(task, TaskDir(settings.data_dir(data_dir), task.id).prepared)
