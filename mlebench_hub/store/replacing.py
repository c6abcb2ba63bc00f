"""What a push may put in the place of what a repo holds. It never takes a repo back."""

from mlebench_hub.catalog.task import V1, Task
from mlebench_hub.datadir.layout import Side, Tree
from mlebench_hub.datadir.manifest import Manifest, shard_path
from mlebench_hub.datadir.stamps import ContentDigest, DataVersion, read_stamp
from mlebench_hub.errors import DataError, RepoError
from mlebench_hub.store.base import Revision
from mlebench_hub.store.index import read_manifest
from mlebench_hub.store.inventory import Inventory


def check_replacement(
    task: Task,
    side: Side,
    tree: Tree,
    version: DataVersion,
    head: Revision,
    force: bool,
    asked_edition: str | None,
) -> None:
    """Raise `RepoError` if the side on disk, which is of `version`, must not replace the repo's."""
    try:
        held = read_manifest(head, task.id, side)
    except DataError:
        if force:  # which is how a damaged manifest is mended
            return
        raise
    edition = held.version.edition if held else V1  # what was uploaded by hand is as published
    if task.fixed_data and edition != version.edition and (held or _has_files(head, task.id)):
        if not force or (version.edition == V1 and asked_edition != V1):
            raise RepoError(
                f"{head.repo} holds its edition {edition}, and the one here is {version.edition}.",
                hint=f"Choose another --repo, or add --edition {version.edition} --force.",
            )
    elif held:
        _check_not_older(side, tree, version, held, head.repo)
        if side == "private" and not force:
            _check_unstamped_labels(tree, version, held, head.repo)


def _has_files(head: Revision, task_id: str) -> bool:
    is_archived = any(file.path == shard_path(task_id) for file in head.files())
    return is_archived or bool(head.files(task_id, recursive=True))


def _check_not_older(
    side: Side, tree: Tree, version: DataVersion, held: Manifest, repo: str
) -> None:
    if version.recipe_revision < held.version.recipe_revision:
        raise RepoError(
            f"{repo} holds revision {held.version.recipe_revision} of its recipe, "
            f"and the data here is of the older revision {version.recipe_revision}.",
            hint="Pull the newer data with --force, or push this to another --repo.",
        )
    stamp = read_stamp(tree, side)
    has_stand_in = stamp is not None and stamp.description == "catalog"
    if has_stand_in and held.description != "catalog":
        raise RepoError(
            f"Its description.md here is a short stand-in, and {repo} holds the real one.",
            hint=f"Run `mlebench-hub prepare --task {held.task}` online, and push again.",
        )


def _check_unstamped_labels(tree: Tree, version: DataVersion, held: Manifest, repo: str) -> None:
    """Without a stamp, only the repo's own labels of the same test set can show a damage."""
    if read_stamp(tree, "private") is None and version.test_ids == held.version.test_ids:
        labels = Inventory.of(tree, "private")
        if ContentDigest(labels.records(labels.files)).content != held.content:
            raise RepoError(
                f"{labels.root} differs from the labels that {repo} holds for the same test set.",
                hint="Check it with `mlebench-hub verify`. If it is right, push with --force.",
            )
