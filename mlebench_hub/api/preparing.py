"""Preparing tasks, and checking what was prepared."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from mlebench_hub import settings
from mlebench_hub.cards.render import Pair
from mlebench_hub.catalog.batch import Outcome, for_each_task
from mlebench_hub.catalog.editions import edition_name, warn_of_leaks
from mlebench_hub.catalog.lookup import Names, Paths
from mlebench_hub.datadir.definitions import open_catalog
from mlebench_hub.datadir.editions import refuse_leaks
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.errors import UsageError
from mlebench_hub.prepare.engine import Preparer
from mlebench_hub.prepare.packed_output import MAX_WAITING_SIZE
from mlebench_hub.prepare.planning import Form
from mlebench_hub.prepare.pushing import PushTarget
from mlebench_hub.prepare.raw_data import RawData
from mlebench_hub.prepare.texts import TextLibrary
from mlebench_hub.prepare.verification import tasks_on_disk, verify
from mlebench_hub.runner.executors import choose_placement, executor_of
from mlebench_hub.settings import PathLike
from mlebench_hub.store.copies import refuse_copy
from mlebench_hub.store.plan import parse_size
from mlebench_hub.store.push import Pusher
from mlebench_hub.store.push_side import PushOptions
from mlebench_hub.store.repos import open_stores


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
    packed: bool = False,
    push: PathLike | None = None,
    clean: bool = False,
    shard_size: int | str | None = None,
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
        packed: Write the public side as shards, with no tree, to use few inodes.
        push: "ORG/NAME" on the Hub, or a folder. Each shard is sent there as it is finished. This
            implies `packed`. A task that is prepared already is pushed as it is.
        clean: With `push`, delete each shard once it is sent, and a zip that was downloaded once
            the repos have been checked. Only the labels stay.
        shard_size: Bytes before compression, or text such as "500MB". Defaults to 200 MB, and to
            1 GB for a large task.
        force: Prepare finished tasks again, and replace files that were edited.
        dry_run: Only estimate what would be downloaded and written.
        executor: "local", the default, or "slurm", which submits one job per task.
        slurm_config: A TOML file of Slurm options.
        slurm: The same options as a mapping, such as {"partition": "cpu"}. It wins over the file.

    Returns:
        One outcome per task. A task that failed does not raise; check `outcome.ok`.

    Raises:
        MLEBenchHubError: An argument is wrong, no task is named, or a repo is public or cannot
            be written.
    """
    catalog, root = open_catalog(task_dirs, data_dir), settings.data_dir(data_dir)
    chosen, edition = catalog.require(tasks, subsets), edition_name(edition)
    placement = choose_placement(
        {"executor": executor, "slurm_config": slurm_config, "slurm": slurm}
    )
    library = TextLibrary(Path(reference_dir).expanduser() if reference_dir else None)
    form = _form_of(packed, push is not None, clean, keep_raw, shard_size is not None)
    size = None if shard_size is None else parse_size(shard_size)
    target = None
    if push is not None:
        if not edition:
            refuse_leaks(chosen, root, edition)
        target = _open_target(push, root, clean, size, force, edition)
        refuse_copy(push, None, None, root)
        target.pusher.open_repos(dry_run)
    raw_data = RawData(verify=not skip_verification, keep_raw=keep_raw, form=form)
    preparer = Preparer(root, raw_data, library, force, edition, size, target)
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


def _form_of(packed: bool, push: bool, clean: bool, keep_raw: bool, has_shard_size: bool) -> Form:
    if clean and not push:
        raise UsageError("--clean deletes only what a repo holds.", hint="Add --push REPO.")
    if clean and keep_raw:
        message = "--keep-raw would fill the disk that --clean keeps free."
        raise UsageError(message, hint="Leave out one of them.")
    if has_shard_size and not (packed or push):
        raise UsageError("A plain tree has no shards.", hint="Add --packed or --push REPO.")
    return "sent" if clean else "packed" if packed or push else "tree"


def _open_target(
    repo: PathLike, root: Path, clean: bool, size: int | None, force: bool, edition: str | None
) -> PushTarget:
    from mlebench_hub.loaders.tables import write_main_tables  # a plain prepare does not need it

    if not str(repo).strip():  # such as from an unset shell variable
        raise UsageError("--push names no repo.", hint="Give it ORG/NAME or a folder.")
    stores = open_stores(repo)
    options = PushOptions(
        pair=Pair(stores["public"].name, stores["private"].name),
        write_tables=partial(write_main_tables, limit=MAX_WAITING_SIZE if clean else None),
        shard_size=size,
        force=force,
        edition=edition,
    )
    return PushTarget(Pusher(root, stores, options), clean)
