"""Checking, before a long job, that the disk has room for it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mlebench_hub.common.wording import format_size
from mlebench_hub.errors import DataError

# What a file system reports is often its size for transfers, such as 1 MiB on NFS.
BLOCK_SIZE = 4096


@dataclass(frozen=True)
class Space:
    size: int = 0  # of the files' content
    inodes: int = 0
    padding: int = 0  # the rest of each file's last block, and the blocks of folders

    @classmethod
    def of_files(cls, sizes: Iterable[int]) -> "Space":
        size = count = padding = 0
        for one in sizes:
            size, count, padding = size + one, count + 1, padding + -one % BLOCK_SIZE
        return cls(size, count, padding)

    @classmethod
    def of_totals(cls, size: int, count: int) -> "Space":
        """An estimate for files whose single sizes are unknown."""
        return cls(size, count, count * (-(size // (count or 1)) % BLOCK_SIZE))

    @classmethod
    def of_folders(cls, file_paths: Iterable[str]) -> "Space":
        """The folders that hold these files, and all their parents."""
        folders = {path.rpartition("/")[0] for path in file_paths}
        count = len({str(up) for one in folders for up in PurePosixPath(one, "file").parents})
        return cls(0, count, count * BLOCK_SIZE)

    @property
    def on_disk(self) -> int:
        return self.size + self.padding

    def __add__(self, other: "Space") -> "Space":
        return Space(
            self.size + other.size, self.inodes + other.inodes, self.padding + other.padding
        )

    def __mul__(self, factor: float) -> "Space":
        return Space(*(round(factor * part) for part in (self.size, self.inodes, self.padding)))


def require_space(folder: Path, needed: Space, job: str, option: str = "--data-dir") -> None:
    """Refuse a job that needs more bytes or inodes than the disk of `folder` has free."""
    if message := low_space_message(folder, needed, job):
        raise DataError(message, hint=f"Free some space, or choose another disk with {option}.")


def free_space(folder: Path) -> int | None:
    """The bytes that are free on the disk of `folder`. None if its file system does not say."""
    disk = os.statvfs(_nearest_existing(folder))
    return disk.f_bavail * disk.f_frsize if disk.f_blocks else None


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if path.exists())


def low_space_message(folder: Path, needed: Space, job: str) -> str | None:
    """Explain why the disk of `folder` is too small for a job. None if the job fits."""
    existing = _nearest_existing(folder)
    disk = os.statvfs(existing)
    free = disk.f_bavail * disk.f_frsize
    # Some network file systems report no totals at all, which does not mean that they are full.
    if disk.f_blocks and needed.on_disk > free:
        return (
            f"{job} needs about {format_size(needed.on_disk)} of disk space, "
            f"and {existing} has {format_size(free)} free."
        )
    if disk.f_files and needed.inodes > disk.f_favail:
        return (
            f"{job} needs about {needed.inodes:,} inodes (files), "
            f"and {existing} has {disk.f_favail:,} free."
        )
    return None
