"""A task's data as a run needs it: present, of one edition, and unpacked on the node's disk."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import FileRecord, digest_of, walk
from mlebench_hub.common.space import Space, low_space_message
from mlebench_hub.datadir.editions import require_edition
from mlebench_hub.datadir.integrity import (
    changes_in,
    require_no_answers_in_public,
    require_unchanged,
)
from mlebench_hub.datadir.layout import TaskDir, Tree
from mlebench_hub.datadir.presence import require_whole, sides_on_disk
from mlebench_hub.datadir.stamps import ContentDigest, read_stamp
from mlebench_hub.datadir.versions import check_versions, version_on_disk
from mlebench_hub.errors import DataError
from mlebench_hub.groups.plan import Setup
from mlebench_hub.groups.records import DataUsed
from mlebench_hub.runner.attempts.disk import DiskFault
from mlebench_hub.runner.attempts.monitors import Ending, Monitor
from mlebench_hub.store.packed import open_packed, unpack_packed

MAX_HASHED_BYTES = 256 << 20


def describe_data(task: Task, data_dir: Path, edition: str) -> DataUsed:
    """Which version is there. Raises `DataError` unless it may be given to an agent as `edition`.

    Running needs no labels, but those that are there must match the data.
    """
    tree = TaskDir(data_dir, task.id).prepared
    require_whole(task, tree)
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
        content=_content(tree),
        labels_digest=_labels_digest(task, tree),
        origin=stamp.origin if stamp else None,
        has_stand_in_description=stamp is not None and stamp.description == "catalog",
    )


def monitor(task: Task, setup: Setup, data: DataUsed, is_isolated: bool) -> Monitor:
    """Notices a change that nothing could prevent: one by hand, or in a data dir that we only read.

    An agent that is not isolated can write there itself, so then only a new tree counts.
    """
    tree = TaskDir(setup.data_dir, task.id).prepared
    if tree.packed.is_dir():  # the run has a copy of its own
        return lambda _: None
    public = tree.side("public")
    inode = public.stat().st_ino

    def check(has_ended: bool) -> Ending | None:
        if not has_ended:
            return None
        with suppress(OSError, DataError):
            if public.stat().st_ino == inode and not (is_isolated and _is_changed(tree, data)):
                return None
        return Ending("data_fault", f"{public} was changed while the agent was running.")

    return check


def _is_changed(tree: Tree, data: DataUsed) -> bool:
    return _content(tree) != data.content or any(changes_in(tree, "public"))


def _content(tree: Tree) -> str | None:
    """A tree of the reference has no stamp. Reading all of it for each run would take hours."""
    if stamp := read_stamp(tree, "public"):
        return stamp.content
    if tree.packed.is_dir():
        return None
    digest = ContentDigest()
    for name, entry in walk(tree.side("public")):
        if entry.is_file():
            size = entry.stat().st_size
            is_read = "/" not in name and size <= MAX_HASHED_BYTES
            digest.add(FileRecord(name, size, digest_of(entry.path) if is_read else str(size)))
    return digest.content


def _labels_digest(task: Task, tree: Tree) -> str | None:
    answers = tree.root / task.answers
    return digest_of(answers) if os.access(answers, os.R_OK) and answers.is_file() else None


def space_to_unpack(task: Task, data_dir: Path) -> Space:
    tree = TaskDir(data_dir, task.id).prepared
    if not tree.packed.is_dir():
        return Space()
    packed = open_packed(tree, task.id)
    manifest = packed.manifest
    return manifest.unpacked_space if manifest else Space(packed.stored_size)


def stage(task: Task, data_dir: Path, scratch: Path, is_stopped: Callable[[], bool]) -> Path:
    """The folder to show the agent. It is incomplete if the run was stopped meanwhile."""
    tree = TaskDir(data_dir, task.id).prepared
    if not tree.packed.is_dir():
        return tree.side("public")
    needed = space_to_unpack(task, data_dir)
    if message := low_space_message(scratch, needed, f"Unpacking {task.id}"):
        raise DiskFault(message, hint="Choose a larger disk with --scratch-dir.")
    public = Tree(scratch).make_side("public")
    unpack_packed(tree, task.id, public, is_stopped)
    return public
