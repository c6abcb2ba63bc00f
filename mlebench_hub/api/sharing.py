"""Pushing tasks to a pair of repos, and pulling them from one."""

import logging
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from mlebench_hub import settings
from mlebench_hub.cards.render import Pair
from mlebench_hub.catalog import Catalog, Task
from mlebench_hub.catalog.batch import Outcome, for_each_task
from mlebench_hub.catalog.editions import edition_name
from mlebench_hub.catalog.lookup import Names, Paths
from mlebench_hub.common.wording import one_of, quote
from mlebench_hub.datadir.editions import refuse_leaks
from mlebench_hub.datadir.layout import SIDES
from mlebench_hub.errors import UsageError
from mlebench_hub.loaders.pull import Puller
from mlebench_hub.runner.executors import choose_placement, executor_of
from mlebench_hub.settings import PathLike
from mlebench_hub.store.base import TAG_NAME
from mlebench_hub.store.plan import Layout, parse_size
from mlebench_hub.store.push import Pusher
from mlebench_hub.store.push_side import PushOptions
from mlebench_hub.store.remote import pin_commits
from mlebench_hub.store.repos import open_stores, require_store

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
    Both repos are private; `public` concerns the data repo alone. `tag` names the result on both,
    provided that every task succeeded. Data that leaks its answers is refused unless `edition` is
    `v1`, and so is a side that was changed after it was written.
    """
    chosen = Catalog(task_dirs).require(tasks, subsets)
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
    )
    root, edition = settings.data_dir(data_dir), edition_name(edition)
    refuse_leaks(chosen, root, edition)
    pusher = Pusher(root, stores, options, edition)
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
    packed: bool = False,
    force: bool = False,
    executor: str | None = None,
    slurm_config: PathLike | None = None,
    slurm: Mapping[str, Any] | None = None,
) -> list[Outcome]:
    """Fetch tasks into the data dir, checking every file. A pull that was killed resumes.

    If both sides are wanted and only the data can be read, the data is pulled and the task fails.
    `packed` keeps the public side as shards. `force` replaces a tree that was edited or was not
    pulled. With `edition`, a task that the repos have only in the other fails.
    With `executor="slurm"` each task is only submitted, as a job; see `run_agent`.
    """
    catalog, root = Catalog(task_dirs), settings.data_dir(data_dir)
    chosen, edition = catalog.require(tasks, subsets), edition_name(edition)
    side = one_of("side", side, get_args(Sides))
    placement = choose_placement(
        {"executor": executor, "slurm_config": slurm_config, "slurm": slurm}
    )
    stores = open_stores(repo, public_repo, private_repo)
    if side != "both":
        stores = {side: require_store(stores, side)}
    snapshots, why_no_labels = pin_commits(stores, revision)
    puller = Puller(root, snapshots, packed, force, edition, why_no_labels)
    step = partial(for_each_task, puller.pull)
    outcomes = executor_of(placement).run_tasks("pull", step, chosen, placement, root)
    if why_no_labels and any(outcome.status == "submitted" for outcome in outcomes):
        log.error("The jobs pull no labels. %s", why_no_labels)
    return list(map(puller.with_missing_labels, outcomes))


def _write_main_tables(task: Task, public: Path, into: Path) -> dict[str, int]:
    from mlebench_hub.loaders.tables import write_main_tables  # an unchanged task needs no Arrow

    return write_main_tables(task, public, into)
