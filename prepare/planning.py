"""What a task will download and write, and whether the disk can take it."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.common.space import Space, low_space_message, require_space
from mlebench_hub.common.wording import format_size, pluralize
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.prepare.raw_files import ZipFiles
from mlebench_hub.prepare.storage import open_storage

log = logging.getLogger(__name__)

ARCHIVE_SUFFIXES = (".zip", ".7z", ".tar", ".tar.gz")


@dataclass(frozen=True)
class SpaceEstimate:
    """Only the recipe knows what it writes, so a task is refused only if `minimum` does not fit."""

    location: Path | None  # of the raw data; None if it must be downloaded
    download: int = 0
    likely: Space = field(default_factory=Space)
    minimum: Space = field(default_factory=Space)
    scratch: int = 0  # bytes of a nested archive, which stays unpacked until the task is done

    @classmethod
    def from_raw(cls, task: Task, location: Path, keep_raw: bool) -> "SpaceEstimate":
        storage = open_storage(location, str(location))
        numbers = range(len(storage.paths))

        def space_of(chosen: Iterable[int]) -> Space:
            sizes = [storage.size(number) for number in chosen]
            return Space(sum(sizes), len(sizes))

        # Recipes leave out Kaggle's test files, and copy nearly all that is in its train folders.
        used = [n for n in numbers if "/test" not in f"/{storage.paths[n].lower()}"]
        archives = (n for n in used if storage.paths[n].endswith(ARCHIVE_SUFFIXES))
        train = space_of(n for n in numbers if not task.custom and _in_train(storage.paths[n]))
        unpacked = space_of(numbers if keep_raw and location.is_file() else ())
        minimum = Space(train.size // 2, train.inodes // 2) + unpacked
        scratch = max(map(storage.size, archives), default=0)
        return cls(location, likely=space_of(used) + unpacked, minimum=minimum, scratch=scratch)

    @classmethod
    def from_catalog(cls, task: Task, folder: TaskDir, keep_raw: bool) -> "SpaceEstimate":
        """Kaggle's size of the data serves as the estimate for both the zip and the tree."""
        size = round((task.size_gb or 0) * 1e9)
        download = max(0, size - ZipFiles(folder).bytes_received())
        return cls(None, download, likely=Space(size * (2 if keep_raw else 1)))

    @property
    def total(self) -> Space:
        return self.likely + Space(self.download)

    @property
    def peak(self) -> Space:
        return self.total + Space(self.scratch)

    def check(self, task: Task, folder: TaskDir) -> None:
        """Refuse a job that cannot fit, and warn of one that may not."""
        job = f"Preparing {task.id}"
        if low_space_message(folder.root, self.minimum, job):
            require_space(folder.root, self.peak, job)
        if warning := low_space_message(folder.root, self.peak, job):
            log.warning("%s That is only an estimate, so preparing goes on.", warning)

    def describe(self, folder: TaskDir) -> str:
        target = folder.prepared.root
        size = format_size(self.likely.size)
        if self.location:
            files = pluralize(self.likely.inodes, "file")
            return f"Would read {self.location}, and write about {files}, {size}, for {target}."
        if not self.likely.size:
            return f"Would download its zip from Kaggle (size unknown), and write {target}."
        download = format_size(self.download)
        return f"Would download about {download} from Kaggle, and write about {size} for {target}."


def _in_train(path: str) -> bool:
    return path.startswith("train") and "/" in path
