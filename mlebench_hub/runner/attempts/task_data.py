"""A task's data as a run needs it: present, of one edition, and unpacked on the node's disk."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import FileRecord, read_blocks, write_blocks
from mlebench_hub.common.parallel import thread_map
from mlebench_hub.common.space import Space, low_space_message
from mlebench_hub.datadir.editions import require_edition
from mlebench_hub.datadir.integrity import require_no_answers_in_public, require_unchanged
from mlebench_hub.datadir.layout import FILE_MODE, TaskDir, Tree
from mlebench_hub.datadir.presence import sides_on_disk
from mlebench_hub.datadir.stamps import ContentDigest, read_stamp
from mlebench_hub.datadir.versions import check_versions, version_on_disk
from mlebench_hub.errors import DataError, RepoError
from mlebench_hub.groups.plan import Setup
from mlebench_hub.groups.records import DataUsed
from mlebench_hub.store.base import RepoFile
from mlebench_hub.store.folder import FolderStore
from mlebench_hub.store.remote import MOST_FILES, RemoteSide, find_remote_side, most_unpacked_size
from mlebench_hub.store.shards import unpack


def describe_data(task: Task, setup: Setup) -> DataUsed:
    """Which version is there. Raises `DataError` unless an agent of this group may be given it.

    Running needs no labels, but those that are there must fit.
    """
    data_dir, edition = setup.data_dir, setup.data_edition(task.id)
    tree = TaskDir(data_dir, task.id).prepared
    if "public" not in (sides := sides_on_disk(task, tree)):
        raise DataError(
            f"{task.id} is not prepared in {data_dir}.",
            hint=f"Run `mlebench-hub pull --task {task.id}`, or prepare it.",
        )
    require_edition(task, tree, edition)
    versions = {side: version_on_disk(task, tree, side) for side in sides}
    check_versions(task, versions)
    require_unchanged(task, tree, "public")
    require_no_answers_in_public(task, tree)
    stamp = read_stamp(tree, "public")
    return DataUsed(
        version=versions["public"].model_copy(update={"edition": edition}),
        content=stamp.content if stamp else None,
        origin=stamp.origin if stamp else None,
        has_stand_in_description=stamp is not None and stamp.description == "catalog",
    )


def space_to_unpack(task: Task, data_dir: Path) -> Space:
    tree = TaskDir(data_dir, task.id).prepared
    if not tree.packed.is_dir():
        return Space()
    offer = _offer(task, tree)
    if offer.manifest:
        return Space(offer.manifest.size, offer.manifest.file_count)
    return Space(offer.stored_size)


def stage(task: Task, data_dir: Path, scratch: Path, is_stopped: Callable[[], bool]) -> Path:
    """The folder to show the agent. It is incomplete if the run was stopped meanwhile."""
    tree = TaskDir(data_dir, task.id).prepared
    if not tree.packed.is_dir():
        return tree.side("public")
    if lack := low_space_message(scratch, space_to_unpack(task, data_dir), f"Unpacking {task.id}"):
        raise DataError(lack, hint="Choose a larger disk with --scratch-dir.")
    offer, public, tally = _offer(task, tree), Tree(scratch).make_side("public"), ContentDigest()
    shards = thread_map(partial(_unpack, offer, tree, public), offer.shards)
    loose = thread_map(partial(_copy, tree, public), offer.loose.items())
    try:
        for record in chain(chain.from_iterable(shards), loose):
            if is_stopped():
                return public
            tally.add(record)
    finally:
        shards.close()
        loose.close()
    if offer.manifest and tally.content != offer.manifest.content:
        raise _damaged(task.id, tree)
    for folder in offer.manifest.empty_folders if offer.manifest else []:
        (public / folder).mkdir(parents=True, exist_ok=True)
    return public


def _offer(task: Task, tree: Tree) -> RemoteSide:
    return find_remote_side(FolderStore(tree.packed).snapshot(), task.id, "public")


def _unpack(offer: RemoteSide, tree: Tree, public: Path, shard: RepoFile) -> list[FileRecord]:
    path, most_bytes = tree.packed / shard.path, most_unpacked_size(shard)
    if offer.manifest:
        most_bytes = offer.manifest.size
    elif not shard.is_at(path):
        raise _damaged(offer.task_id, tree)
    try:
        return unpack(path, offer.task_id, "public", public, most_bytes, MOST_FILES)
    except (RepoError, FileNotFoundError):
        raise _damaged(offer.task_id, tree) from None


def _copy(tree: Tree, public: Path, loose: tuple[str, RepoFile]) -> FileRecord:
    name, file = loose
    blocks = read_blocks(tree.packed / file.path)
    return FileRecord(name, *write_blocks(f"{public}/{name}", blocks, FILE_MODE["public"]))


def _damaged(task_id: str, tree: Tree) -> DataError:
    return DataError(
        f"The packed data in {tree.packed} is damaged.",
        hint=f"Run `mlebench-hub pull --task {task_id} --packed --force`.",
    )
