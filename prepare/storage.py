"""Where raw files are read from: a folder or a zip.

Both kinds address their files by number, in the sorted order of `paths`. Any thread may read.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from mlebench_hub.common.files import read_blocks
from mlebench_hub.prepare.zip_storage import ZipStorage


class FolderStorage:
    def __init__(self, root: Path) -> None:
        self.root = root
        start = len(os.path.join(root, ""))
        self.paths = sorted(
            os.path.join(folder, name)[start:]
            for folder, _, names in os.walk(root, followlinks=True, onerror=_reraise)
            for name in names
        )

    def size(self, number: int) -> int:
        return os.path.getsize(f"{self.root}/{self.paths[number]}")

    def blocks(self, number: int) -> Iterator[bytes]:
        return read_blocks(f"{self.root}/{self.paths[number]}")


Storage = FolderStorage | ZipStorage


def open_storage(location: Path, label: str) -> Storage:
    return FolderStorage(location) if location.is_dir() else ZipStorage(location, label)


def _reraise(error: OSError) -> None:
    raise error  # an unreadable folder would otherwise look empty
