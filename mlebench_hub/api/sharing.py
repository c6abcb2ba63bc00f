"""Pushing tasks to a pair of repos, and pulling them from one."""

import logging
import re
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, get_args

from mlebench_hub import settings
from mlebench_hub.cards.render import Pair
from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.batch import Outcome, for_each_task
from mlebench_hub.catalog.editions import edition_name
from mlebench_hub.catalog.lookup import Names, Paths, as_names
from mlebench_hub.common.lazy_files import LazyFolder
from mlebench_hub.common.wording import one_of, quote
from mlebench_hub.datadir.definitions import open_catalog
from mlebench_hub.datadir.editions import refuse_leaks
from mlebench_hub.datadir.layout import SIDES, Side
from mlebench_hub.errors import UsageError
from mlebench_hub.loaders.pull import Puller
from mlebench_hub.runner.executors import choose_placement, executor_of
from mlebench_hub.settings import PathLike
from mlebench_hub.store.base import TAG_NAME, Revision
from mlebench_hub.store.contents import RepoTask, tasks_in
from mlebench_hub.store.copies import pin_pair_or_copy, refuse_copy
from mlebench_hub.store.definitions import find_tasks
from mlebench_hub.store.plan import Layout, parse_size
from mlebench_hub.store.push import Pusher
from mlebench_hub.store.push_side import PushOptions
from mlebench_hub.store.repos import open_stores, require_store
from mlebench_hub.store.selection import check_patterns

log = logging.getLogger(__name__)

Sides = Literal["public", "private", "both"]


def push_tasks(
    tasks: Names = (),
    *,
    subsets: Names = (),
    repo: PathLike | None = None,
    public_repo: PathLike | None = None,
    private_repo: PathLike | None = None,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    edition: str | None = None,
    layout: Layout = "auto",
    shard_size: int | str | None = None,
    tag: str | None = None,
    public: bool = False,
    i_have_redistribution_rights: bool = False,
    force: bool = False,
    dry_run: bool = False,
) -> list[Outcome]:
    """Send prepared tasks to `<repo>-Public` and `<repo>-Private`, on the Hub or in folders.

    Only what the repos lack is sent, so a push that failed or was killed is simply run again.

    Args:
        tasks: Task ids, such as "spaceship-titanic".
        subsets: Names of subsets, such as "bio8", whose tasks are added.
        repo: "ORG/NAME" on the Hub, or a folder. Defaults to MLEBENCH_HUB_REPO.
        public_repo: The data repo, if it is not called `<repo>-Public`.
        private_repo: The labels repo, if it is not called `<repo>-Private`.
        data_dir: Where the tasks are. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.
        task_dirs: Folders of custom tasks. Defaults to MLEBENCH_HUB_TASK_DIR.
        edition: "fixed" or "v1". Defaults to MLEBENCH_HUB_EDITION. If it is set, a task of the
            other edition fails. Only "v1" allows data that leaks its answers.
        layout: "loose" for plain files, "archive" for shards, or "auto" to choose by size.
        shard_size: Bytes before compression, or text such as "500MB". Defaults to 1 GB.
        tag: A name for the result in both repos. It is set only if every task succeeded.
        public: Make the data repo public. The labels repo is always private.
        i_have_redistribution_rights: Must be true for `public`.
        force: Send even what the repos already have, or replace a task's other edition.
        dry_run: Only say what would be sent.

    Returns:
        One outcome per task. A task that failed does not raise; check `outcome.ok`.

    Raises:
        MLEBenchHubError: An argument is wrong, a task leaks its answers, or a repo is public
            or cannot be written.
    """
    chosen = open_catalog(task_dirs, data_dir).require(tasks, subsets)
    stores = open_stores(repo, public_repo, private_repo)
    if public and not i_have_redistribution_rights:
        raise UsageError(
            "A public repo needs a statement of rights: most competitions forbid redistribution.",
            hint="If you hold them for every task, add --i-have-redistribution-rights.",
        )
    if tag is not None and (not re.fullmatch(TAG_NAME, tag) or tag == "main"):
        raise UsageError(f"{quote(tag)} cannot be a tag.", hint="Choose a name like v1.0.")
    options = PushOptions(
        pair=Pair(*(require_store(stores, side).name for side in SIDES)),
        write_tables=_write_main_tables,
        layout=one_of("layout", layout, get_args(Layout)),
        shard_size=None if shard_size is None else parse_size(shard_size),
        public=public,
        force=force,
        edition=edition_name(edition),
    )
    root = settings.data_dir(data_dir)
    refuse_leaks(chosen, root, options.edition)
    refuse_copy(repo, public_repo, private_repo, root)
    pusher = Pusher(root, stores, options)
    pusher.begin(chosen, dry_run)
    outcomes = for_each_task(pusher.plan if dry_run else pusher.push, chosen)
    if tag and not dry_run:
        pusher.tag(tag, outcomes)
    return outcomes


def pull_tasks(
    tasks: Names = (),
    *,
    subsets: Names = (),
    repo: PathLike | None = None,
    public_repo: PathLike | None = None,
    private_repo: PathLike | None = None,
    side: Sides = "both",
    revision: str | None = None,
    data_dir: PathLike | None = None,
    task_dirs: Paths = (),
    edition: str | None = None,
    include: Names = (),
    packed: bool = False,
    skip_verification: bool = False,
    force: bool = False,
    dry_run: bool = False,
    executor: str | None = None,
    slurm_config: PathLike | None = None,
    slurm: Mapping[str, Any] | None = None,
) -> list[Outcome]:
    """Fetch tasks into the data dir, checking every file. A pull that was killed resumes.

    Args:
        tasks: Task ids, such as "spaceship-titanic".
        subsets: Names of subsets, such as "bio8", whose tasks are added.
        repo: "ORG/NAME" on the Hub, or a folder. Defaults to MLEBENCH_HUB_REPO. If there is no
            pair of that name, it may be one repo with `data/<task>/prepared/{public,private}`.
        public_repo: The data repo, if it is not called `<repo>-Public`.
        private_repo: The labels repo, if it is not called `<repo>-Private`.
        side: "public" for the data, "private" for the labels, or "both". If only the data of
            both can be read, it is pulled and the task fails.
        revision: A tag, a branch or a commit. Defaults to the newest.
        data_dir: Where the tasks go. Defaults to MLEBENCH_HUB_DATA_DIR, then to the user's cache.
        task_dirs: Folders of custom tasks. Defaults to MLEBENCH_HUB_TASK_DIR.
        edition: "fixed" or "v1". Defaults to MLEBENCH_HUB_EDITION. If it is set, a task that the
            repos hold in the other edition fails.
        include: Patterns of paths within `public/`, such as "*.csv" or "test/". Only those files
            are added, and the data is partial until a pull without this. Labels come whole.
        packed: Keep the data as shards, to use fewer inodes. `run_agent` unpacks them.
        skip_verification: Accept a one-repo copy whose files lack the published MD5s.
        force: Replace a tree that was edited or was not pulled.
        dry_run: Only say what would be pulled and how much space is free. Nothing is written.
        executor: "local", the default, or "slurm", which submits one job per task.
        slurm_config: A TOML file of Slurm options.
        slurm: The same options as a mapping, such as {"partition": "cpu"}. It wins over the file.

    Returns:
        One outcome per task. A task that failed does not raise; check `outcome.ok`.

    Raises:
        MLEBenchHubError: An argument is wrong, or the repo cannot be read.
    """
    root, edition = settings.data_dir(data_dir), edition_name(edition)
    side, include = one_of("side", side, get_args(Sides)), check_patterns(as_names(include))
    if include and packed:
        raise UsageError("--include cannot take a part of a packed shard.", hint="Drop --packed.")
    placement = choose_placement(
        {"executor": executor, "slurm_config": slurm_config, "slurm": slurm}
    )

    @cache
    def pin() -> tuple[dict[Side, Revision], str | None]:
        only = None if side == "both" else side
        return pin_pair_or_copy(repo, public_repo, private_repo, only, revision)

    chosen = find_tasks(Catalog(task_dirs), tasks, subsets, lambda: pin()[0])
    revisions, labels_error = pin()
    if include and "public" not in revisions:
        hint = "Drop --include: the labels are always pulled whole."
        raise UsageError("--include chooses among the public files only.", hint=hint)
    verify = not skip_verification
    puller = Puller(root, revisions, packed, force, edition, labels_error, include, verify)
    if dry_run:
        return puller.plan_all(chosen)
    step = partial(for_each_task, puller.pull)
    outcomes = executor_of(placement).run_tasks("pull", step, chosen, placement, root)
    if labels_error and any(outcome.status == "submitted" for outcome in outcomes):
        log.error("The jobs pull no labels. %s", labels_error)
    return list(map(puller.with_missing_labels, outcomes))


def list_repo_tasks(
    tasks: Names = (),
    *,
    subsets: Names = (),
    repo: PathLike | None = None,
    public_repo: PathLike | None = None,
    private_repo: PathLike | None = None,
    revision: str | None = None,
    task_dirs: Paths = (),
) -> list[RepoTask]:
    """List what a pair of repos or a one-repo copy holds, with sizes. No data is downloaded.

    Args:
        tasks: List only these ids. By default all are listed, custom tasks included.
        subsets: Names of subsets, such as "bio8", whose tasks are added.
        repo: "ORG/NAME" on the Hub, or a folder. Defaults to MLEBENCH_HUB_REPO.
        public_repo: The data repo, if it is not called `<repo>-Public`.
        private_repo: The labels repo, if it is not called `<repo>-Private`.
        revision: A tag, a branch or a commit. Defaults to the newest.
        task_dirs: Folders of custom tasks, for their subsets. Defaults to MLEBENCH_HUB_TASK_DIR.

    Returns:
        The tasks, sorted by id. A damaged one does not raise; check its `error`.

    Raises:
        MLEBenchHubError: An argument is wrong, or the repo cannot be read.
    """
    revisions, labels_error = pin_pair_or_copy(repo, public_repo, private_repo, None, revision)
    if labels_error:
        log.warning("The labels are not counted. %s", labels_error)
    return tasks_in(revisions, Catalog(task_dirs), as_names(tasks), as_names(subsets))


def _write_main_tables(task: Task, public: LazyFolder, into: Path) -> dict[str, int]:
    from mlebench_hub.loaders.tables import write_main_tables  # an unchanged task needs no Arrow

    return write_main_tables(task, public, into)
