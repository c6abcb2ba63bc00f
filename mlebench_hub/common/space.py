"""Checking, before a long job, that the disk has room for it."""

import os
from dataclasses import dataclass
from pathlib import Path

from mlebench_hub.common.wording import format_size
from mlebench_hub.errors import DataError


@dataclass(frozen=True)
class Space:
    size: int = 0
    inodes: int = 0

    def __add__(self, other: "Space") -> "Space":
        return Space(self.size + other.size, self.inodes + other.inodes)


def require_space(folder: Path, needed: Space, job: str) -> None:
    """Refuse a job that needs more bytes or inodes than the disk of `folder` has free."""
    if message := low_space_message(folder, needed, job):
        raise DataError(message, hint="Free some space, or choose another disk with --data-dir.")


def low_space_message(folder: Path, needed: Space, job: str) -> str | None:
    """Explain why the disk of `folder` is too small for a job. None if the job fits."""
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    disk = os.statvfs(existing)
    free = disk.f_bavail * disk.f_frsize
    # Some network file systems report no totals at all, which does not mean that they are full.
    if disk.f_blocks and needed.size > free:
        return (
            f"{job} needs about {format_size(needed.size)} of disk space, "
            f"and {existing} has {format_size(free)} free."
        )
    if disk.f_files and needed.inodes > disk.f_favail:
        return (
            f"{job} needs about {needed.inodes:,} inodes (files), "
            f"and {existing} has {disk.f_favail:,} free."
        )
    return None
