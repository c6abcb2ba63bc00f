"""Preparing tasks, and checking what was prepared."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlebench_hub import settings
from mlebench_hub.catalog import Catalog
from mlebench_hub.catalog.batch import Outcome, for_each_task
from mlebench_hub.catalog.editions import edition_name, warn_of_leaks
from mlebench_hub.catalog.lookup import Names, Paths, as_names
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.prepare.engine import Preparer
from mlebench_hub.prepare.texts import TextLibrary
from mlebench_hub.prepare.verification import tasks_on_disk, verify
from mlebench_hub.runner.executors import choose_placement, executor_of
from mlebench_hub.settings import PathLike


def prepare_tasks(
    tasks: Names = (),
    *,
    subsets: Names = (),
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    edition: str | None = None,
    reference_dir: PathLike | None = None,
    skip_verification: bool = False,
    keep_raw: bool = False,
    force: bool = False,
    dry_run: bool = False,
    executor: str | None = None,
    slurm_config: PathLike | None = None,
    slurm: Mapping[str, Any] | None = None,
) -> list[Outcome]:
    """Split each task's raw data into `prepared/`, downloading it from Kaggle if need be.

    A task is prepared whole or not at all. A finished one is skipped unless `force` is set, and one
    that fails does not stop the others. `dry_run` only estimates what would be downloaded and
    written.

    `edition` is `fixed`, the default, or `v1`. A tree that is there keeps its edition, unless both
    `edition` and `force` are given.

    With `executor="slurm"` each task is only submitted, as a job; see `run_agent`.
    """
    catalog, root = Catalog(task_dirs), settings.data_dir(data_dir)
    chosen, edition = catalog.require(tasks, subsets), edition_name(edition)
    placement = choose_placement(
        {"executor": executor, "slurm_config": slurm_config, "slurm": slurm}
    )
    preparer = Preparer(
        root,
        TextLibrary(Path(reference_dir).expanduser() if reference_dir else None),
        verify=not skip_verification,
        keep_raw=keep_raw,
        force=force,
        edition=edition,
    )
    warn_of_leaks(chosen, edition)
    if dry_run:
        return preparer.plan_all(chosen)
    return executor_of(placement).run_tasks(
        "prepare", preparer.prepare_all, chosen, placement, root
    )


def verify_tasks(
    tasks: Names = (),
    *,
    subsets: Names = (),
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    edition: str | None = None,
    skip_published: bool = False,
) -> list[Outcome]:
    """Check tasks, or with no names all that are on disk, for missing, changed and extra files.

    Each is held against the published MD5s and, if we wrote it, every file's recorded SHA-256.
    `skip_published` is for a tree made from data that is not Kaggle's. With `edition`, a task of
    the other edition fails.
    """
    edition = edition_name(edition)
    catalog, root = Catalog(task_dirs), settings.data_dir(data_dir)
    tasks, subsets = as_names(tasks), as_names(subsets)
    chosen = catalog.select(tasks, subsets) if tasks or subsets else tasks_on_disk(catalog, root)
    return for_each_task(
        lambda task: verify(task, TaskDir(root, task.id), skip_published, edition), chosen
    )
