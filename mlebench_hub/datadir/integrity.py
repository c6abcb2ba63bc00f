"""Checking a side on disk against the listing from when it was prepared or pulled."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import cache, partial
from itertools import accumulate, islice
from pathlib import Path
from typing import Literal, NamedTuple

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import FileRecord, digest_of, safe_path, walk
from mlebench_hub.common.parallel import for_each_file
from mlebench_hub.common.progress import Advance
from mlebench_hub.common.wording import quote
from mlebench_hub.datadir.layout import Side, Tree
from mlebench_hub.datadir.stamps import differing_key, read_listing, read_stamp
from mlebench_hub.errors import DataError

Records = Callable[[], Iterable[FileRecord]]  # each call reads them again

MAX_SHOWN = 3
_CLOCK_MARGIN = 60 * 10**9  # a file server's clock may be behind ours
_VERBS = {
    "Missing": "is missing",
    "Unreadable": "cannot be read",
    "Changed": "was changed",
    "Extra": "was added",
}


class Change(NamedTuple):
    kind: Literal["Missing", "Unreadable", "Changed", "Extra"]
    path: str  # within the folder that was compared


def compare_files(
    root: Path, records: Records, *, listed_at: int | None = None, advance: Advance | None = None
) -> Iterator[Change]:
    """How a folder differs from its records.

    With `listed_at`, in nanoseconds, a file that has its size and is no newer is not read.
    """

    def change_of(record: FileRecord) -> Change | None:
        path = f"{root}/{safe_path(record.path)}"
        try:
            status = os.stat(path)
            is_same = stat.S_ISREG(status.st_mode) and status.st_size == record.size
            if is_same and (listed_at is None or status.st_mtime_ns > listed_at):
                is_same = digest_of(path, advance=advance) == record.sha256
        except (FileNotFoundError, NotADirectoryError):
            return Change("Missing", record.path)
        except OSError:
            return Change("Unreadable", record.path)
        return None if is_same else Change("Changed", record.path)

    with closing(for_each_file(change_of, records(), lambda record: record.size)) as changes:
        yield from filter(None, changes)
    yield from (Change("Extra", path) for path in _unlisted(root, records))


def changes_in(tree: Tree, side: Side, *, may_write: bool = True) -> Iterator[Change]:
    """Labels are compared by content, and the data by names, sizes and times, to stay quick.

    A side that the reference prepared has no listing, and a packed one is checked as it unpacks.
    """
    listing = tree.listing(side)
    if not listing.is_file():
        return
    started, is_same, sizes_read = time.time_ns(), True, set[int]()
    listed_at = listing.stat().st_mtime_ns if side == "public" else None
    records = partial(read_listing, listing)
    changes = compare_files(tree.side(side), records, listed_at=listed_at, advance=sizes_read.add)
    for change in changes:
        is_same = False
        yield change
    is_old = listed_at is not None and started - _CLOCK_MARGIN > listed_at
    if may_write and is_same and sizes_read and is_old:
        with suppress(OSError):  # so that a copy with new timestamps is read only once
            os.utime(listing, ns=(started, started - _CLOCK_MARGIN))


def require_unchanged(task: Task, tree: Tree, side: Side) -> None:
    if changes := list(islice(changes_in(tree, side), MAX_SHOWN + 1)):
        only_added = all(change.kind == "Extra" for change in changes)
        advice = "Move what was added elsewhere, or run" if only_added else "To restore it, run"
        raise DataError(
            f"{tree.side(side)} is not as it was written: {_format_changes(changes)}.",
            hint=f"{advice} {repair_command(task, tree)}.",
        )


def require_no_local_changes(tree: Tree, side: Side) -> None:
    """Before a side is replaced: a file that someone added or edited cannot be restored."""
    work = (
        change for change in changes_in(tree, side, may_write=False) if change.kind != "Missing"
    )
    if changes := list(islice(work, MAX_SHOWN + 1)):
        raise DataError(
            f"Replacing {tree.side(side)} would lose work: {_format_changes(changes)}.",
            hint="Move that elsewhere, or add --force.",
        )


def checked_labels_digest(task: Task, tree: Tree) -> str:
    """The SHA-256 of the answers file. Raises `DataError` if the listing has another."""
    path, listing = tree.root / task.answers, tree.listing("private")
    digest, name = digest_of(path), task.answers.removeprefix("private/")
    records = read_listing(listing) if listing.is_file() else ()
    if next((one.sha256 for one in records if one.path == name), digest) != digest:
        raise DataError(
            f"The labels in {path} were changed after they were written.",
            hint=f"To restore them, run {repair_command(task, tree)}.",
        )
    return digest


def require_no_answers_in_public(
    task: Task, tree: Tree, sizes: Iterable[tuple[str, int]] | None = None
) -> None:
    """A recipe may have written such a copy, or someone put one in a tree without a listing.

    `sizes` are the public paths with their sizes, if the caller has them already.
    """
    answers, public = tree.root / task.answers, tree.side("public")
    if not (os.access(answers, os.R_OK) and answers.is_file() and public.is_dir()):
        return
    size, listing = answers.stat().st_size, tree.listing("public")
    if sizes is not None:
        same_size = (path for path, other in sizes if other == size)
    elif listing.is_file():
        same_size = (record.path for record in read_listing(listing) if record.size == size)
    else:
        files = (found for found in walk(public) if found[1].is_file())
        same_size = (path for path, entry in files if os.stat(entry).st_size == size)
    digest = cache(partial(digest_of, answers))  # mostly no file has the size, and none is read
    if copy := next((path for path in same_size if digest_of(public / path) == digest()), None):
        raise DataError(
            f"{public / copy} is a copy of the answers.",
            hint="Remove it, or fix the recipe that wrote it.",
        )


def require_current_recipe(task: Task, tree: Tree) -> None:
    """`task` is in the tree's edition."""
    stamp = read_stamp(tree, "public") or read_stamp(tree, "private")
    if stamp and stamp.version.recipe_revision < task.recipe_revision:
        raise DataError(
            f"{tree.root} was made by revision {stamp.version.recipe_revision} of the recipe, "
            f"which is now at revision {task.recipe_revision}.",
            hint=f"To replace it, run {repair_command(task, tree)}.",
        )
    require_same_definition(task, tree)


def require_same_definition(task: Task, tree: Tree) -> None:
    """Refuse a `task.toml` that describes other data, or another score, than the tree's own."""
    stamp = task.custom and (read_stamp(tree, "private") or read_stamp(tree, "public"))
    if stamp and (key := differing_key(task.definition, stamp.version.definition)):
        raise DataError(
            f"{tree.root} was made from a task.toml that differs in `{key}`.",
            hint="Leave out --task-dir to use the task as it was pulled."
            if stamp.origin
            else f"To replace it, run {repair_command(task, tree)}.",
        )


def _format_changes(changes: list[Change]) -> str:
    shown = ", ".join(
        f"{quote(change.path)} {_VERBS[change.kind]}" for change in changes[:MAX_SHOWN]
    )
    return f"{shown}, and there is more" if changes[MAX_SHOWN:] else shown


def repair_command(task: Task, tree: Tree) -> str:
    if was_pulled(tree):
        return f"`mlebench-hub pull --force --task {task.id}`"
    packed = " --packed" if tree.packed.is_dir() else ""
    return f"`mlebench-hub prepare --force --task {task.id}{packed}`"


def was_pulled(tree: Tree) -> bool:
    data, labels = read_stamp(tree, "public"), read_stamp(tree, "private")
    has_origin = any(stamp and stamp.origin for stamp in (data, labels))
    return has_origin or (tree.packed.is_dir() and not data)


def _unlisted(root: Path, records: Records) -> Iterator[str]:
    """Both the walk and the listing are sorted, so neither is held in memory."""
    listed = (record.path for record in records())
    next_listed = next(listed, None)
    linked_folders = set()
    for path, entry in walk(root) if root.is_dir() else ():
        if entry.is_dir():
            if entry.is_symlink():
                linked_folders.add(path)
            continue
        while next_listed is not None and next_listed < path:
            next_listed = next(listed, None)
        if next_listed != path:
            yield path
    # A link may replace a folder of listed files that was moved to another disk.
    for record in records() if linked_folders else ():
        linked_folders.difference_update(accumulate(record.path.split("/"), "{}/{}".format))
    yield from sorted(linked_folders)
