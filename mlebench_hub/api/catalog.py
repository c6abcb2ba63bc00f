"""Looking tasks up."""

from mlebench_hub import settings
from mlebench_hub.catalog import Task
from mlebench_hub.catalog.editions import in_edition
from mlebench_hub.catalog.lookup import Names, Paths, as_names
from mlebench_hub.datadir import editions, presence
from mlebench_hub.datadir.definitions import open_catalog
from mlebench_hub.datadir.layout import Side, TaskDir
from mlebench_hub.settings import PathLike


def list_tasks(
    tasks: Names = (),
    *,
    subsets: Names = (),
    task_dirs: Paths = (),
    edition: str | None = None,
    data_dir: PathLike | None = None,
) -> list[Task]:
    """List the tasks with the given ids and those in the given subsets, or else all tasks.

    Args:
        tasks: Task ids, such as "spaceship-titanic", in any letter case.
        subsets: Names of subsets, such as "bio8", whose tasks are added.
        task_dirs: Folders of custom tasks, besides those in MLEBENCH_HUB_TASK_DIR.
        edition: Whose quirks and recipe revision to give, "fixed" or "v1". Defaults to
            MLEBENCH_HUB_EDITION, then to "fixed".
        data_dir: Where pulled tasks are, some of which define themselves. Defaults to
            MLEBENCH_HUB_DATA_DIR, then to the user's cache.

    Returns:
        Each task once. If no id and no subset is given, custom tasks are included.

    Raises:
        MLEBenchHubError: A task, a subset or the edition is unknown, or a custom task is wrong.
    """
    catalog = open_catalog(task_dirs, data_dir)
    tasks, subsets = as_names(tasks), as_names(subsets)
    found = catalog.select(tasks, subsets) if tasks or subsets else catalog.tasks
    return [in_edition(task, edition) for task in found]


def get_task(
    task: str,
    *,
    task_dirs: Paths = (),
    edition: str | None = None,
    data_dir: PathLike | None = None,
) -> Task:
    """Look up one task.

    Args:
        task: The task's id, such as "spaceship-titanic", in any letter case.
        task_dirs: Folders of custom tasks, besides those in MLEBENCH_HUB_TASK_DIR.
        edition: Whose quirks and recipe revision to give, "fixed" or "v1". Defaults to
            MLEBENCH_HUB_EDITION, then to "fixed".
        data_dir: Where pulled tasks are, some of which define themselves. Defaults to
            MLEBENCH_HUB_DATA_DIR, then to the user's cache.

    Returns:
        The task, with its metric, its medal thresholds and its known faults.

    Raises:
        MLEBenchHubError: The task or the edition is unknown, or a custom task is wrong.
    """
    return in_edition(open_catalog(task_dirs, data_dir).get(task), edition)


def sides_on_disk(task: Task, *, data_dir: PathLike | None = None) -> tuple[Side, ...]:
    """Say which sides of a task a data dir holds. The files' contents are not checked.

    Args:
        task: A task from `get_task` or `list_tasks`.
        data_dir: Where the tasks are. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.

    Returns:
        "public" for the data, "private" for the labels, both, or neither. Data of which
        `pull_tasks(include=...)` took only a part does not count.

    Raises:
        OSError: The task's folder exists but cannot be read.
    """
    return presence.sides_on_disk(task, TaskDir(settings.data_dir(data_dir), task.id).prepared)


def edition_on_disk(task: Task, *, data_dir: PathLike | None = None) -> str | None:
    """Say which edition of a task's files a data dir holds.

    Args:
        task: A task from `get_task` or `list_tasks`.
        data_dir: Where the tasks are. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.

    Returns:
        "fixed" or "v1". None if the files are missing, or are the same in both editions.

    Raises:
        OSError: The task's folder exists but cannot be read.
    """
    return editions.edition_on_disk(task, TaskDir(settings.data_dir(data_dir), task.id).prepared)
