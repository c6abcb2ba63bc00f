"""Whether a push may replace what a repo holds. It never returns a repo to an older state."""

from typing import NamedTuple

from mlebench_hub.catalog.task import V1, Task
from mlebench_hub.datadir.layout import Side, Tree
from mlebench_hub.datadir.manifest import Manifest, shard_path
from mlebench_hub.datadir.stamps import DataVersion, Stamp
from mlebench_hub.errors import DataError, RepoError
from mlebench_hub.store.base import Revision
from mlebench_hub.store.index import read_manifest
from mlebench_hub.store.inventory import Inventory


class LocalSide(NamedTuple):
    """The side on disk that is to be pushed."""

    task: Task
    side: Side
    tree: Tree
    version: DataVersion
    stamp: Stamp | None
    inventory: Inventory


def check_replacement(local: LocalSide, head: Revision, force: bool, asked: str | None) -> None:
    """Raise `RepoError` if a side must not replace the repo's. `asked` is the user's edition."""
    task, side, version = local.task, local.side, local.version
    try:
        stored = read_manifest(head, task.id, side)
    except DataError:
        if force:  # this is how a damaged manifest is repaired
            return
        raise
    edition = stored.version.edition if stored else V1  # what was uploaded by hand is as published
    if task.fixed_data and edition != version.edition and (stored or _has_files(head, task.id)):
        if not force or (version.edition == V1 and asked != V1):
            raise RepoError(
                f"{head.repo} holds its edition {edition}, and the one here is {version.edition}.",
                hint=f"Choose another --repo, or add --edition {version.edition} --force.",
            )
    elif stored:
        _check_not_older(local, stored, head.repo)
        if side == "private" and not force:
            _check_unstamped_labels(local, stored, head.repo)


def _has_files(head: Revision, task_id: str) -> bool:
    is_archived = any(file.path == shard_path(task_id) for file in head.files())
    return is_archived or bool(head.files(task_id, recursive=True))


def _check_not_older(local: LocalSide, stored: Manifest, repo: str) -> None:
    if local.version.recipe_revision < stored.version.recipe_revision:
        raise RepoError(
            f"{repo} holds revision {stored.version.recipe_revision} of its recipe, "
            f"and the data here is of the older revision {local.version.recipe_revision}.",
            hint="Pull the newer data with --force, or push this to another --repo.",
        )
    if local.stamp and local.stamp.description == "catalog" and stored.description != "catalog":
        raise RepoError(
            f"Its description.md here is a short placeholder, and {repo} holds the real one.",
            hint=f"Run `mlebench-hub prepare --task {stored.task}` online, and push again.",
        )


def _check_unstamped_labels(local: LocalSide, stored: Manifest, repo: str) -> None:
    """Without a stamp, damage shows only against the repo's labels for the same test set."""
    labels, has_same_ids = local.inventory, local.version.test_ids == stored.version.test_ids
    if not local.stamp and has_same_ids and labels.content(labels.files) != stored.content:
        raise RepoError(
            f"{labels.root} differs from the labels that {repo} holds for the same test set.",
            hint="Check it with `mlebench-hub verify`. If it is right, push with --force.",
        )
