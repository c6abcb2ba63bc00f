"""Loading a task as a `datasets` dataset. It needs only `public/`."""

import logging
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING

from mlebench_hub import settings
from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.editions import edition_name
from mlebench_hub.catalog.lookup import Paths, as_paths
from mlebench_hub.catalog.task import V1
from mlebench_hub.datadir.editions import as_on_disk, require_edition
from mlebench_hub.datadir.layout import TaskDir, Tree
from mlebench_hub.datadir.presence import has_side
from mlebench_hub.errors import DataError, MLEBenchHubError, RepoError, UsageError
from mlebench_hub.settings import PathLike

if TYPE_CHECKING:
    from datasets import DatasetDict

log = logging.getLogger(__name__)


def load(
    task: str,
    *,
    data_dir: PathLike | None = None,
    repo: PathLike | None = None,
    edition: str | None = None,
    validation: float | None = None,
    seed: int = 0,
    task_dirs: Paths = (),
) -> "DatasetDict":
    """A task's `train` and `test` splits, with typed labels and with media left on disk.

    With `repo`, the public side is pulled first. `validation` is a share of train to set aside as
    a third split, which is stratified by class and keeps patients and other groups whole. With
    `edition`, data of the other edition is refused. Unless it is `v1`, no column or file that
    holds a test answer is loaded.
    """
    _check_validation(validation, seed)
    edition, task_dirs = edition_name(edition), as_paths(task_dirs)
    chosen = Catalog(task_dirs).get(task)
    folder = TaskDir(settings.data_dir(data_dir), chosen.id)
    if repo is not None:
        _pull(chosen, folder, repo, task_dirs, edition)
    _require_public(chosen, folder)
    require_edition(chosen, folder.prepared, edition)

    from mlebench_hub.datadir.integrity import require_current_recipe
    from mlebench_hub.loaders.dataset import load_tree

    held = as_on_disk(chosen, folder.prepared)
    require_current_recipe(held, folder.prepared)
    share = None if validation is None else float(validation)
    return load_tree(held, folder.prepared, share, int(seed), allow_leak=edition == V1)


def _check_validation(validation: object, seed: object) -> None:
    if validation is not None and not (isinstance(validation, Real) and 0 < float(validation) < 1):
        raise UsageError(
            f"validation={validation!r} is not a share between 0 and 1.",
            hint="Give validation=0.1 for a tenth of train, or None for no such split.",
        )
    if not isinstance(seed, Integral):
        raise UsageError(f"seed={seed!r} is not a whole number.", hint="Give one, such as seed=0.")


def _pull(
    task: Task, folder: TaskDir, repo: PathLike, task_dirs: list[Path], edition: str | None
) -> None:
    has_copy = _is_loadable(task, folder.prepared)
    if has_copy and _is_offline():
        return

    from mlebench_hub.api.sharing import pull_tasks

    try:
        (outcome,) = pull_tasks(
            task.id,
            repo=repo,
            side="public",
            data_dir=folder.data_dir,
            task_dirs=task_dirs,
            edition=edition,
        )
        if not outcome.ok:
            raise RepoError(outcome.message)
    except MLEBenchHubError as error:
        if not has_copy:
            raise
        log.warning("Loading the copy of %s on disk, as the pull failed: %s", task.id, error)


def _is_offline() -> bool:
    from huggingface_hub import is_offline_mode

    return settings.is_offline() or is_offline_mode()


def _is_loadable(task: Task, tree: Tree) -> bool:
    return tree.side("public").is_dir() and has_side(task, tree, "public")


def _require_public(task: Task, folder: TaskDir) -> None:
    if _is_loadable(task, folder.prepared):
        return
    if folder.prepared.packed.is_dir():
        raise DataError(
            f"The public side of {task.id} in {folder.data_dir} is packed, and cannot be loaded.",
            hint=f"Pass repo=, or run `mlebench-hub pull --task {task.id}` without --packed.",
        )
    raise DataError(
        f"The public side of {task.id} is not in {folder.data_dir}.",
        hint=f"Pass repo= to pull it, run `mlebench-hub prepare --task {task.id}`, "
        "or name another data_dir.",
    )
