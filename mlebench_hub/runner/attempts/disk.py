"""A run's disk: the limit on what it writes, and a disk that fills up, which is not its fault."""

import errno
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from mlebench_hub.common.quantities import format_memory
from mlebench_hub.common.space import Space, low_space_message
from mlebench_hub.common.wording import quoted
from mlebench_hub.errors import DataError, MLEBenchHubError
from mlebench_hub.groups.folder import OUTPUTS, RunFolder
from mlebench_hub.runner.attempts.monitors import Ending
from mlebench_hub.runner.sandboxes.base import Sandbox

FULL_BELOW = Space(1 << 19, 8)
ROOM_TO_START = Space(4 << 20, 100)
RESERVE_BYTES = 1 << 17
FREE_SPACE_POLL_SECONDS = 0.02  # a full disk has room again as soon as its cause is deleted
USAGE_POLL_SECONDS = 0.25
QUOTA_POLL_SECONDS = 10
IDLE_RATIO = 20  # so that measuring takes a twentieth of the time, however many files there are


class DiskFault(DataError):
    """There is no room for a run."""


def is_disk_fault(error: Exception) -> bool:
    is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return is_full or isinstance(error, DiskFault)


def require_room(folder: Path) -> None:
    if message := low_space_message(folder, ROOM_TO_START, "A run"):
        hint = "Free some space, or choose another disk with --run-dir or --scratch-dir."
        raise DiskFault(message, hint=hint)


def reserve_room(run: RunFolder) -> None:
    """Hold some blocks until `release_room`, so that the record can be written on a full disk."""
    run.reserve.write_bytes(os.urandom(RESERVE_BYTES))  # zeros could be compressed to nothing


def release_room(run: RunFolder) -> None:
    run.reserve.unlink(missing_ok=True)


class DiskMonitor:
    """A `Monitor`. It measures in threads of its own, because a network disk can be slow."""

    def __init__(self, sandbox: Sandbox, limit: int | None) -> None:
        self._sandbox = sandbox
        self._limit = limit
        self._used = 0
        self._full: Path | None = None
        self._is_done = threading.Event()

    def __call__(self, has_ended: bool) -> Ending | None:
        if has_ended:
            self._check_free_space()
            self._check_quota()
        if has_ended or self._full:  # a run that has passed its limit filled the disk itself
            self._measure()
        if self._limit and self._used > self._limit:
            return Ending(
                "out_of_disk", f"It passed its disk limit of {format_memory(self._limit)}."
            )
        if self._full:
            return Ending(
                "disk_fault",
                f"The disk or quota of {self._full} was full. Free some space, and resume. "
                "--disk-limit keeps a run from filling the disk.",
            )
        return None

    @contextmanager
    def watching(self) -> Iterator[None]:
        for step, seconds in (
            (self._check_free_space, FREE_SPACE_POLL_SECONDS),
            (self._check_quota, QUOTA_POLL_SECONDS),
            (self._measure, USAGE_POLL_SECONDS),
        ):
            threading.Thread(target=self._repeat, args=(step, seconds), daemon=True).start()
        try:
            yield
        finally:
            self._is_done.set()

    def _repeat(self, step: Callable[[], None], seconds: float) -> None:
        pause = seconds
        while not self._is_done.wait(pause):
            began = time.monotonic()
            step()
            took = time.monotonic() - began
            pause = max(seconds, IDLE_RATIO * took) if took > seconds / 2 else seconds

    def _check_free_space(self) -> None:
        for folder in self._sandbox.disks:
            with suppress(OSError):
                if low_space_message(folder, FULL_BELOW, "A run"):
                    self._full = folder

    def _check_quota(self) -> None:
        """A disk's free space does not show that a user's quota is used up. Only a write does."""
        for folder in self._sandbox.disks:
            try:
                with tempfile.TemporaryFile(dir=folder, prefix=".") as file:
                    file.write(os.urandom(RESERVE_BYTES))
            except OSError as error:
                if is_disk_fault(error):
                    self._full = folder

    def _measure(self) -> None:
        with suppress(OSError, MLEBenchHubError):
            if self._limit and _could_hold(self._sandbox.disks, self._limit):
                self._used = max(self._used, self._sandbox.disk_used())


def _could_hold(disks: Iterable[Path], size: int) -> bool:
    """A run cannot have written more than is on its disks, so mostly no file needs counting."""
    totals = [os.statvfs(folder) for folder in disks]
    used = sum((disk.f_blocks - disk.f_bfree) * disk.f_frsize for disk in totals)
    return used > size or not all(disk.f_blocks for disk in totals)


def cut_outputs_to(limit: int, run: RunFolder) -> str | None:
    """Leave what a quota would have left, or the disk would stay full for the other runs.

    Call it once the agent is gone. Returns a note for the record, if a file was cut.
    """
    files = sorted(_files_below([run.folder / name for name in OUTPUTS]), reverse=True)
    excess, cut = sum(size for size, _, _ in files) - limit, []
    for size, links, path in files:
        if excess <= 0:
            break
        with suppress(OSError):
            if links > 1 or excess >= size:  # cutting a hard link would damage another file
                path.unlink()
            else:
                os.truncate(path, size - excess)
            excess -= size
            cut.append(str(path.relative_to(run.folder)))
    return f"What it wrote past the limit was cut from {quoted(cut)}." if cut else None


def _files_below(folders: Sequence[Path]) -> Iterator[tuple[int, int, Path]]:
    """Each plain file's size on disk, number of names and path. A link is never followed."""
    pending = [folder for folder in folders if not folder.is_symlink()]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(Path(entry.path))
                elif entry.is_file(follow_symlinks=False):
                    status = entry.stat()
                    yield status.st_blocks * 512, status.st_nlink, Path(entry.path)
