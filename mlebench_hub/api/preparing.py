"""Preparing tasks, and checking what was prepared."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlebench_hub import settings
from mlebench_hub.catalog.batch import Outcome, for_each_task
from mlebench_hub.catalog.editions import edition_name, warn_of_leaks
from mlebench_hub.catalog.lookup import Names, Paths
from mlebench_hub.datadir.definitions import open_catalog
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.prepare.engine import Preparer
from mlebench_hub.prepare.raw_data import RawData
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
    """Split each task's raw data into `prepared/`, downloading it from Kaggle if needed.

    A task is prepared completely or not at all, and one that fails does not stop the others.

    Args:
        tasks: Task ids, such as "spaceship-titanic".
        subsets: Names of subsets, such as "bio8", whose tasks are added.
        data_dir: Where the tasks are. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.
        task_dirs: Folders of custom tasks. Defaults to MLEBENCH_HUB_TASK_DIR.
        edition: "fixed" or "v1". Defaults to MLEBENCH_HUB_EDITION, then to "fixed". An existing
            tree keeps its edition, unless both `edition` and `force` are given.
        reference_dir: A checkout of openai/mle-bench to take descriptions and leaderboards from.
        skip_verification: Do not check the published MD5s. The tree is marked as unverified.
        keep_raw: Also unpack the zip to `raw/`.
        force: Prepare finished tasks again, and replace files that were edited.
        dry_run: Only estimate what would be downloaded and written.
        executor: "local", the default, or "slurm", which submits one job per task.
        slurm_config: A TOML file of Slurm options.
        slurm: The same options as a mapping, such as {"partition": "cpu"}. It wins over the file.

    Returns:
        One outcome per task. A task that failed does not raise; check `outcome.ok`.

    Raises:
        MLEBenchHubError: An argument is wrong, or no task is named.
    """
    catalog, root = open_catalog(task_dirs, data_dir), settings.data_dir(data_dir)
    chosen, edition = catalog.require(tasks, subsets), edition_name(edition)
    placement = choose_placement(
        {"executor": executor, "slurm_config": slurm_config, "slurm": slurm}
    )
    library = TextLibrary(Path(reference_dir).expanduser() if reference_dir else None)
    raw_data = RawData(verify=not skip_verification, keep_raw=keep_raw)
    preparer = Preparer(root, raw_data, library, force=force, edition=edition)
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
    """Check tasks for missing, changed and extra files.

    Files are compared with the published MD5s, and with the SHA-256s that prepare or pull recorded.

    Args:
        tasks: Task ids, such as "spaceship-titanic". With no tasks or subsets, those in
            `task_dirs`, or else all on disk.
        subsets: Names of subsets, such as "bio8", whose tasks are added.
        data_dir: Where the tasks are. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.
        task_dirs: Folders of custom tasks. Defaults to MLEBENCH_HUB_TASK_DIR.
        edition: "fixed" or "v1". Defaults to MLEBENCH_HUB_EDITION. If it is set, a task of the
            other edition fails.
        skip_published: Leave out the published MD5s, for raw data that is not Kaggle's.

    Returns:
        One outcome per task. A task that failed does not raise; check `outcome.ok`.

    Raises:
        MLEBenchHubError: An argument is wrong, or no task is named and none is on disk.
    """
    edition = edition_name(edition)
    catalog, root = open_catalog(task_dirs, data_dir), settings.data_dir(data_dir)
    chosen = catalog.select(tasks, subsets) or tasks_on_disk(catalog, root)
    return for_each_task(
        lambda task: verify(task, TaskDir(root, task.id), skip_published, edition), chosen
    )
