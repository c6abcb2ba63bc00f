"""Changing a task's `prepared/` folder so that it stays complete if the process is killed.

A new tree is built separately and renamed to `.ready`. From then on it is certain to be installed:
by this process, or by the next one that takes the task's lock.
"""

import logging
import os
import secrets
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from mlebench_hub.common.locks import exclusive, file_lease
from mlebench_hub.datadir.layout import TaskDir, Tree
from mlebench_hub.errors import DataError

log = logging.getLogger(__name__)

CLEANUP_SECONDS_AFTER_CTRL_C = 2
SCRATCH_PREFIX = ".scratch-"
LOCK, READY, REPLACED = ".lock", ".ready", ".replaced"


@contextmanager
def locked(folder: TaskDir) -> Iterator[None]:
    """Take a task's lock, and finish or clean up what a killed process left."""
    folder.root.mkdir(parents=True, exist_ok=True)
    with exclusive(folder.root / LOCK):
        _recover(folder)
        yield


def require_lock(folder: TaskDir) -> None:
    """Stop a process that stalled for longer than its lease: the next holder deleted its work."""
    if not file_lease(folder.root / LOCK).is_lock_held_by_us:
        raise DataError(
            f"Another process took over {folder.root} while this one was stalled.",
            hint="Let that one finish, or run the command again.",
        )


def clean_up(folder: TaskDir) -> None:
    """Remove what a killed process left, if the folder is writable and nobody holds its lock."""
    leftovers = (LOCK, REPLACED, f"{SCRATCH_PREFIX}*")
    if any(any(folder.root.glob(pattern)) for pattern in leftovers):
        with suppress(Timeout, OSError), file_lease(folder.root / LOCK).acquire(timeout=0.1):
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
    _require_movable(folder.prepared.root)
    tree.root.rename(folder.root / READY)
    _finish_install(folder)


def is_half_installed(folder: TaskDir) -> bool:
    return (folder.root / READY).exists()


def _recover(folder: TaskDir) -> None:
    _finish_install(folder)
    for leftover in folder.root.glob(f"{SCRATCH_PREFIX}*"):
        remove_tree(leftover)


def _require_movable(prepared: Path) -> None:
    """Check before the first rename, because an install that has begun cannot be cancelled."""
    if prepared.is_dir() and not prepared.is_symlink():
        for path in (prepared, *prepared.iterdir()):
            if path.is_dir() and not path.is_symlink() and not os.access(path, os.W_OK):
                raise DataError(
                    f"{path} is read-only, so it cannot be replaced.",
                    hint="Make it writable, or choose another folder with --data-dir.",
                )


def _finish_install(folder: TaskDir) -> None:
    ready, replaced = folder.root / READY, folder.root / REPLACED
    prepared = folder.prepared.root
    if ready.exists():
        if os.path.lexists(prepared):
            prepared.rename(replaced)
        if replaced.is_dir():
            _carry_over(replaced, ready)
        ready.rename(prepared)
    if os.path.lexists(replaced):
        # Under another name, a tree that is half deleted is never taken for the earlier one.
        remove_tree(replaced.rename(folder.root / f"{SCRATCH_PREFIX}{secrets.token_hex(8)}"))


def _carry_over(earlier: Path, ready: Path) -> None:
    # Stamps move last, so that after a kill they still tell which sides are the new ones.
    new_sides = {stamp.name.partition(".")[0] for stamp in ready.glob("*.stamp.json")}
    for entry in sorted(earlier.iterdir(), key=lambda path: path.name.endswith(".stamp.json")):
        target = ready / entry.name
        if entry.name.partition(".")[0] in new_sides or os.path.lexists(target):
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
