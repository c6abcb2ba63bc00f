"""The two kinds of place that raw files are read from share this shape. One is a plain folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from mlebench_hub.common.files import read_blocks


class Storage(Protocol):
    """Files by number, in the sorted order of their paths. Any thread may read."""

    paths: list[str]

    def size(self, number: int) -> int: ...

    def blocks(self, number: int) -> Iterator[bytes]: ...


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


def _reraise(error: OSError) -> None:
    raise error  # an unreadable folder would otherwise pass for an empty one
