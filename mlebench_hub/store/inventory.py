"""What one side of a tree holds right now, with the digests that need not be computed again."""

import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from mlebench_hub.common.files import FileRecord, digest_of, safe_path, walk
from mlebench_hub.common.parallel import for_each_file
from mlebench_hub.datadir.layout import Side, Tree
from mlebench_hub.datadir.manifest import StoredFile
from mlebench_hub.datadir.stamps import ContentDigest, read_listing
from mlebench_hub.errors import DataError


class LocalFile(NamedTuple):
    path: str
    size: int
    recorded: str | None = None  # the SHA-256 in the side's listing, if it is listed
    is_untouched: bool = False  # whether its size and timestamp agree with the listing


@dataclass(frozen=True)
class Inventory:
    root: Path
    files: list[LocalFile]
    empty_folders: list[str]

    @classmethod
    def of(cls, tree: Tree, side: Side) -> Self:
        return cls.of_folder(tree.side(side), tree.listing(side))

    @classmethod
    def of_folder(cls, root: Path, listing: Path | None = None) -> Self:
        """Walk a folder in step with its listing, if it has one; both are sorted by path."""
        files, empty_folders = [], []
        records, listed_at = iter(list[FileRecord]()), 0
        if listing and listing.is_file():
            records, listed_at = read_listing(listing), listing.stat().st_mtime_ns
        record = next(records, None)
        for path, entry in walk(root) if root.is_dir() else ():
            status = os.lstat(entry)  # `entry.stat` would cache it, for millions of files
            if stat.S_ISDIR(status.st_mode):
                empty_folders.append(safe_path(path))
                continue
            if not stat.S_ISREG(status.st_mode):  # a link could lead from public/ to the labels
                raise DataError(
                    f"{entry.path} is a link or a special file.",
                    hint="Replace it with a plain file, or remove it.",
                )
            while record and record.path < path:
                record = next(records, None)
            file = LocalFile(safe_path(path), status.st_size)
            if record and record.path == path:
                is_untouched = record.size == file.size and status.st_mtime_ns <= listed_at
                file = LocalFile(path, file.size, record.sha256, is_untouched)
            files.append(file)
        return cls(root, files, empty_folders)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def content(self, files: Iterable[LocalFile]) -> str:
        return ContentDigest(self.records(files)).content

    def as_stored(self, files: Iterable[LocalFile], prefix: str) -> list[StoredFile]:
        records = self.records(files)
        return [StoredFile(path=prefix + r.path, size=r.size, sha256=r.sha256) for r in records]

    def records(self, files: Iterable[LocalFile], *, reread: bool = False) -> Iterator[FileRecord]:
        """Each file with its SHA-256: the listed one if it is untouched, unless `reread` is set."""

        def record(file: LocalFile) -> FileRecord:
            known = file.recorded if file.is_untouched and not reread else None
            return FileRecord(file.path, file.size, known or digest_of(f"{self.root}/{file.path}"))

        return for_each_file(record, files, lambda file: file.size)
