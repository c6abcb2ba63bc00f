"""The custom tasks that a data dir defines by itself, so that they need no `--task-dir`."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mlebench_hub import settings
from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.lookup import Paths
from mlebench_hub.datadir.layout import SIDES, TaskDir
from mlebench_hub.errors import MLEBenchHubError
from mlebench_hub.settings import PathLike

log = logging.getLogger(__name__)


def open_catalog(task_dirs: Paths, data_dir: PathLike | None) -> Catalog:
    """The built-in tasks, those in `task_dirs`, and the others that the data dir defines."""
    catalog = Catalog(task_dirs)
    catalog.include(tasks_defined_in(settings.data_dir(data_dir), catalog))
    return catalog


def tasks_defined_in(data_dir: Path, catalog: Catalog) -> Iterator[Task]:
    """Those that the catalog lacks."""
    for name in sorted(os.listdir(data_dir)) if os.access(f"{data_dir}/.", os.R_OK) else ():
        if name not in catalog:
            try:
                with suppress(OSError):  # it is no task, or another user's
                    yield from filter(None, [_defined_task(TaskDir(data_dir, name))])
            except MLEBenchHubError as error:
                log.warning("%s", error)


def _defined_task(folder: TaskDir) -> Task | None:
    """The labels' definition comes first. The folder of the task's author has the newest medals."""
    tree = folder.prepared
    if not any(tree.stamp(side).is_file() for side in SIDES):
        return None
    from mlebench_hub.catalog.custom import CONFIG_NAME, read_task  # pydantic is slow to import
    from mlebench_hub.catalog.definition import task_of
    from mlebench_hub.datadir.stamps import read_stamp

    stamp = read_stamp(tree, "private") or read_stamp(tree, "public")
    if not stamp or stamp.task != folder.task_id:
        return None
    stored = task_of(stamp.task, stamp.version.definition, str(tree.root))
    if stored and stamp.task_dir and os.access(stamp.task_dir / CONFIG_NAME, os.R_OK):
        own = read_task(stamp.task_dir.resolve() / CONFIG_NAME)
        if own.id == stored.id and own.custom and own.custom.config.data and own.custom.config.kind:
            return own
    return stored
