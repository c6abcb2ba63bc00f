"""Opening what an agent wrote, which may be a link or a pipe, and may change at any moment."""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO


class NotAPlainFile(OSError):
    """The path is, or leads through, a link, a pipe, a device or the like."""


@contextmanager
def agent_folder(root: Path, relative: str) -> Iterator[int]:
    """A descriptor of a folder below `root`, reached without following any link."""
    with ExitStack() as stack:
        descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, descriptor)
        for name in PurePosixPath(relative).parts:
            if not stat.S_ISDIR(os.lstat(name, dir_fd=descriptor).st_mode):
                raise NotAPlainFile(f"{name} is not a plain folder")
            flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
            descriptor = os.open(name, flags, dir_fd=descriptor)
            stack.callback(os.close, descriptor)
        yield descriptor


def open_agent_file(root: Path, relative: str) -> IO[bytes]:
    """Open a regular file below `root` for reading. Anything else raises an `OSError`."""
    parent, _, name = relative.rpartition("/")
    with agent_folder(root, parent) as folder:
        _require_regular(os.lstat(name, dir_fd=folder), name)
        # It may be swapped right now, so the flags and the second look are what protects us.
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
        descriptor = os.open(name, flags, dir_fd=folder)
    try:
        _require_regular(os.fstat(descriptor), name)
    except OSError:
        os.close(descriptor)
        raise
    return open(descriptor, "rb")


def _require_regular(status: os.stat_result, name: str) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise NotAPlainFile(f"{name} is a link, a folder or a special file")
