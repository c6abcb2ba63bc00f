"""The runs that are reading a task. Each holds a lease, which other users and hosts can see."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mlebench_hub.common.locks import file_lease, is_locked
from mlebench_hub.common.permissions import owner_of
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.errors import DataError

PREFIX = ".reader-"
MAX_SHOWN = 3


@contextmanager
def registered(folder: TaskDir, name: str) -> Iterator[None]:
    """Hold a lease under the run's name. On a read-only or full disk, go on without one."""
    lease = file_lease(folder.root / f"{PREFIX}{secrets.token_hex(4)}-{name[-150:]}")
    with suppress(OSError):
        if os.access(folder.root, os.W_OK):
            lease.acquire(timeout=0)
    try:
        yield
    finally:
        with suppress(OSError):  # it must not cost the run its result
            lease.release()


def current_readers(folder: TaskDir) -> list[str]:
    """Describe each live reader, and delete the leases of dead ones."""
    readers = []
    for path in sorted(folder.root.glob(f"{PREFIX}*")):
        with suppress(FileNotFoundError):  # it has just ended
            if is_locked(path):
                readers.append(_describe(path))
            else:
                with suppress(PermissionError):
                    path.unlink()
    return readers


def require_no_readers(folder: TaskDir) -> None:
    if readers := current_readers(folder):
        rest = f", and {len(readers) - MAX_SHOWN} more" if readers[MAX_SHOWN:] else ""
        raise DataError(
            f"The data of {folder.task_id} cannot be replaced while it is in use by "
            f"{', '.join(readers[:MAX_SHOWN])}{rest}.",
            hint="Run the command again when no run uses it, or choose another --data-dir.",
        )


def _describe(path: Path) -> str:
    name, who = path.name.removeprefix(PREFIX).partition("-")[2], owner_of(path)
    with suppress(PermissionError):
        if holder := file_lease(path).owner:
            who += f" on {holder.hostname.partition('?')[0]}, process {holder.pid}"
    return f"the run {name} ({who})"
