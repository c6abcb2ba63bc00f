"""Changing a task's `prepared/` folder so that it stays complete if the process is killed.

A new tree is built separately and renamed to `.ready`. From then on it is certain to be installed:
by this process, or by the next one that takes the task's lock.

A writer announces its update and then looks for readers, and a run registers as a reader and then
looks for an update. So one of the two always sees the other.
"""

import logging
import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from mlebench_hub.common.locks import exclusive, file_lease, is_locked
from mlebench_hub.common.permissions import (
    copy_access,
    group_rights,
    is_open_to_group_only,
    make_shared_folder,
    owner_of,
    share,
    share_tree,
)
from mlebench_hub.datadir.layout import TaskDir, Tree
from mlebench_hub.datadir.presence import require_open_labels
from mlebench_hub.datadir.readers import current_readers, registered, require_no_readers
from mlebench_hub.errors import DataError

log = logging.getLogger(__name__)

CLEANUP_SECONDS_AFTER_CTRL_C = 2
SCRATCH_PREFIX = ".scratch-"
LOCK, UPDATING, READY, REPLACED = ".lock", ".updating", ".ready", ".replaced"
WORK_FOLDER = ".pulling"
STAMP_SUFFIX = ".stamp.json"
POLL_SECONDS = 0.25


@contextmanager
def locked(folder: TaskDir) -> Iterator[None]:
    """Take a task's lock, and finish or clean up what a killed process left."""
    make_shared_folder(folder.root)
    with exclusive(folder.root / LOCK):
        share(folder.root, group_rights(folder.data_dir))  # it may have been made by hand
        _recover(folder)
        yield


@contextmanager
def updating(folder: TaskDir, sides: Collection[str]) -> Iterator[None]:
    """For the lock's holder, around all work on replacing these sides. New runs wait for its end.

    Raises `DataError` at once if a run is reading that data, or those labels are closed to us.
    """
    with exclusive(folder.root / UPDATING):
        _require_replaceable(folder, sides)
        yield


@contextmanager
def in_use(
    folder: TaskDir, name: str, is_stopped: Callable[[], bool] = lambda: False
) -> Iterator[None]:
    """Keep the public side from being replaced while the run `name` reads it.

    This first waits for an update that is under way, unless `is_stopped` ends the wait.
    """
    while True:
        wait_for_update(folder, is_stopped)
        with registered(folder, name):
            if is_stopped() or not is_locked(folder.root / UPDATING):
                yield
                return


def wait_for_update(folder: TaskDir, is_stopped: Callable[[], bool] = lambda: False) -> None:
    """An install that was killed halfway is finished, if this user can do that now."""
    if is_locked(folder.root / UPDATING):
        log.info("Waiting for the update of %s to finish.", folder.root)
    while is_locked(folder.root / UPDATING) and not is_stopped():
        time.sleep(POLL_SECONDS)
    with suppress(DataError, OSError):
        if is_half_installed(folder) and not is_stopped():
            with locked(folder):
                pass


def require_lock(folder: TaskDir) -> None:
    """Stop a process that stalled for longer than its lease: the next holder deleted its work."""
    if not file_lease(folder.root / LOCK).is_lock_held_by_us:
        raise DataError(
            f"Another process took over {folder.root} while this one was stalled.",
            hint="Let that one finish, or run the command again.",
        )


def clean_up(folder: TaskDir) -> None:
    """Remove what a killed process left, if the folder is writable and nobody holds its lock."""
    leftovers = (LOCK, UPDATING, REPLACED, f"{SCRATCH_PREFIX}*")
    if any(any(folder.root.glob(pattern)) for pattern in leftovers):
        with (
            suppress(Timeout, OSError, DataError),
            file_lease(folder.root / LOCK).acquire(timeout=0.1),
        ):
            _recover(folder)


@contextmanager
def scratch_in(folder: TaskDir) -> Iterator[Path]:
    """A folder for the lock's holder, on the data dir's disk and closed to other users."""
    scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=folder.root))
    timeout = None
    try:
        yield scratch
    except KeyboardInterrupt:
        timeout = CLEANUP_SECONDS_AFTER_CTRL_C  # the next run removes the rest
        raise
    finally:
        cleaner = threading.Thread(target=remove_tree, args=[scratch], daemon=True)
        cleaner.start()
        cleaner.join(timeout)


def install(tree: Tree, folder: TaskDir) -> None:
    """Move a finished tree into place. A side that is not in it is kept from the earlier tree."""
    require_lock(folder)
    _require_replaceable(folder, _new_sides(tree.root))
    _require_movable(folder, tree.root)
    _set_access(tree, folder)
    tree.root.rename(folder.root / READY)
    _finish_install(folder)


def remove_side(folder: TaskDir, side: str) -> None:
    """For the lock's holder. The files go first and in one step, and the stamp goes last."""
    require_lock(folder)
    _require_replaceable(folder, [side])
    prepared = folder.prepared.root
    for entry in sorted(prepared.glob(f"{side}*"), key=_arrival_order, reverse=True):
        if _side_of(entry) == side:
            if prepared.is_symlink():
                message = f"{prepared} is a link, so its {side} side is not ours to delete."
                raise DataError(message, hint="Remove the link, or leave out --clean.")
            remove_tree(entry.rename(_new_scratch_name(folder)))


def is_half_installed(folder: TaskDir) -> bool:
    return (folder.root / READY).exists()


def _recover(folder: TaskDir) -> None:
    (folder.root / UPDATING).unlink(missing_ok=True)  # only the lock's holder has this lease
    if is_half_installed(folder):
        with updating(folder, _new_sides(folder.root / READY) & {"public"}):
            _finish_install(folder)
    work = folder.root / WORK_FOLDER
    if work.exists() and not os.access(work, os.W_OK | os.X_OK):
        work.rename(_new_scratch_name(folder))  # another user's pull, which we cannot resume
    if os.path.lexists(folder.root / REPLACED):
        (folder.root / REPLACED).rename(_new_scratch_name(folder))
    for leftover in folder.root.glob(f"{SCRATCH_PREFIX}*"):
        remove_tree(leftover)
        with suppress(FileNotFoundError):
            owner = owner_of(leftover)
            log.warning("%s takes up space until %s next pulls or prepares it.", leftover, owner)


def _require_replaceable(folder: TaskDir, sides: Collection[str]) -> None:
    trees = (folder.prepared, Tree(folder.root / REPLACED))
    if "public" in sides and any(t.side("public").exists() or t.packed.exists() for t in trees):
        require_no_readers(folder)
    if "private" in sides:
        require_open_labels(folder.prepared)


def _require_movable(folder: TaskDir, new: Path) -> None:
    """Check before the first rename, because an install that has begun cannot be cancelled."""
    prepared, labels = folder.prepared.root, folder.prepared.side("private")
    if prepared.is_dir() and not prepared.is_symlink():
        # Labels need not move unless they are replaced beside a side that a run is reading.
        labels_move = "private" in _new_sides(new) and bool(current_readers(folder))
        for path in (prepared, *prepared.iterdir()):
            is_others = path == labels and path.lstat().st_uid != os.geteuid()
            if _is_immovable(path) and (labels_move or not is_others):
                raise DataError(
                    f"{path} is read-only, so it cannot be replaced.",
                    hint=f"Have {owner_of(path)} make it writable, or choose another --data-dir.",
                )


def _is_immovable(path: Path) -> bool:
    """Moving a folder to another parent takes the right to write to it."""
    return not path.is_symlink() and path.is_dir() and not os.access(path, os.W_OK)


def _set_access(tree: Tree, folder: TaskDir) -> None:
    """The data is shared as the task's folder is, and the labels as the earlier labels were."""
    rights, earlier_labels = group_rights(folder.root), folder.prepared.side("private")
    share(tree.root, rights)
    for entry in tree.root.iterdir():
        if _side_of(entry) != "private":
            share_tree(entry, rights)
        elif is_open_to_group_only(earlier_labels):
            copy_access(earlier_labels, entry)


def _finish_install(folder: TaskDir) -> None:
    ready, replaced = folder.root / READY, folder.root / REPLACED
    prepared = folder.prepared.root
    earlier = prepared if os.path.lexists(prepared) else replaced
    is_read = earlier == prepared and bool(current_readers(folder))
    has_pinned_labels = "private" not in _new_sides(ready) and _is_immovable(earlier / "private")
    if (is_read or has_pinned_labels) and not earlier.is_symlink():
        earlier.rename(prepared)
        _swap_in_place(ready, folder)
        return
    if earlier == prepared:
        prepared.rename(replaced)
    if replaced.is_dir():
        _carry_over(replaced, ready)
    ready.rename(prepared)
    if os.path.lexists(replaced):
        # Under another name, a tree that is half deleted is never taken for the earlier one.
        remove_tree(replaced.rename(_new_scratch_name(folder)))


def _swap_in_place(ready: Path, folder: TaskDir) -> None:
    """Replace one side while the other stays where it is. Meanwhile, that side is absent."""
    prepared, new_sides = folder.prepared.root, _new_sides(ready)
    make_shared_folder(discarded := _new_scratch_name(folder))
    for entry in sorted(prepared.iterdir(), key=_arrival_order, reverse=True):
        if _side_of(entry) in new_sides:
            entry.rename(discarded / entry.name)
    for entry in sorted(ready.iterdir(), key=_arrival_order):
        entry.rename(prepared / entry.name)
    ready.rmdir()
    remove_tree(discarded)


def _arrival_order(entry: Path) -> tuple[bool, bool]:
    """The stamp, so that a second try discards nothing new; other records; and the files last."""
    return not entry.name.endswith(STAMP_SUFFIX), entry.suffix in ("", ".packed")


def _new_sides(ready: Path) -> set[str]:
    return set(map(_side_of, ready.glob(f"*{STAMP_SUFFIX}")))


def _side_of(entry: Path) -> str:
    return entry.name.partition(".")[0]


def _new_scratch_name(folder: TaskDir) -> Path:
    return folder.root / f"{SCRATCH_PREFIX}{secrets.token_hex(8)}"


def _carry_over(earlier: Path, ready: Path) -> None:
    # Stamps move last, so that after a kill they still tell which sides are the new ones.
    new_sides = _new_sides(ready)
    for entry in sorted(earlier.iterdir(), key=lambda path: path.name.endswith(STAMP_SUFFIX)):
        target = ready / entry.name
        if _side_of(entry) in new_sides or os.path.lexists(target):
            continue
        if earlier.is_symlink():  # the tree lies elsewhere, and may serve others
            target.symlink_to(entry.resolve())
        else:
            entry.rename(target)


def remove_tree(path: Path) -> None:
    """Delete a folder as far as permissions allow. A link is removed, not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # an archive's folders, say, may be read-only
        for parent, folders, _ in os.walk(path):
            for inner in (Path(parent, name) for name in folders):
                with suppress(OSError):
                    if not inner.is_symlink():
                        inner.chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)
