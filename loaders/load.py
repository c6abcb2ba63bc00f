"""Loading a task: pull its public side if asked to, check it, and open it as a dataset."""

import logging
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from mlebench_hub import settings
from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.batch import for_each_task
from mlebench_hub.catalog.task import V1
from mlebench_hub.datadir.editions import as_on_disk, require_edition
from mlebench_hub.datadir.integrity import require_current_recipe
from mlebench_hub.datadir.layout import Side, TaskDir
from mlebench_hub.datadir.presence import has_side
from mlebench_hub.errors import DataError, MLEBenchHubError, RepoError
from mlebench_hub.loaders.options import LoadOptions
from mlebench_hub.settings import PathLike

if TYPE_CHECKING:
    from datasets import DatasetDict

log = logging.getLogger(__name__)


def pull_public(
    name: str, catalog: Catalog, data_dir: Path, repo: PathLike, edition: str | None
) -> None:
    """Pull the public side. If there is a copy on disk, being offline or failing is no error."""
    from huggingface_hub import is_offline_mode

    from mlebench_hub.loaders.pull import Puller
    from mlebench_hub.store.base import Revision
    from mlebench_hub.store.copies import pin_pair_or_copy
    from mlebench_hub.store.definitions import find_tasks

    @cache
    def pin() -> dict[Side, Revision]:
        return pin_pair_or_copy(repo, side="public")[0]

    [task] = find_tasks(catalog, name, (), pin)
    has_copy = _is_loadable(task, TaskDir(data_dir, task.id))
    if has_copy and (settings.is_offline() or is_offline_mode()):
        return
    try:
        [outcome] = for_each_task(Puller(data_dir, pin(), edition=edition).pull, [task])
        if not outcome.ok:
            raise RepoError(outcome.message)
    except MLEBenchHubError as error:
        if not has_copy:
            raise
        log.warning("Loading the copy of %s on disk, as the pull failed: %s", task.id, error)


def load_task(
    task: Task, folder: TaskDir, edition: str | None, options: LoadOptions
) -> "DatasetDict":
    tree = folder.prepared
    if not (tree.partial.exists() or _is_loadable(task, folder)):
        what = f"The public side of {task.id}"
        if tree.packed.is_dir():
            hint = "Pass repo=, or pull it without --packed, or prepare it again with --force."
            raise DataError(f"{what} in {folder.data_dir} is packed, so it cannot load.", hint=hint)
        hint = f"Pass repo=, run `mlebench-hub prepare --task {task.id}`, or name another data_dir."
        raise DataError(f"{what} is not in {folder.data_dir}.", hint=hint)
    require_edition(task, tree, edition)
    task = as_on_disk(task, tree)
    require_current_recipe(task, tree)

    from mlebench_hub.loaders.dataset import load_tree  # importing `datasets` takes seconds

    return load_tree(task, tree, options, allow_leak=edition == V1)


def _is_loadable(task: Task, folder: TaskDir) -> bool:
    return folder.prepared.side("public").is_dir() and has_side(task, folder.prepared, "public")
