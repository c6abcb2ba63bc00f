"""What a task will download and write, and whether the disk can take it."""

import logging
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import as_stream
from mlebench_hub.common.space import Space, low_space_message, require_space
from mlebench_hub.common.wording import format_size, pluralize
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.stamps import space_for_listing
from mlebench_hub.prepare.archive_sizes import unpacked_space
from mlebench_hub.prepare.archives import TarArchive
from mlebench_hub.prepare.footprints import BEFORE_DOWNLOAD, Use, uses_in
from mlebench_hub.prepare.raw_files import ZipFiles
from mlebench_hub.prepare.storage import FolderStorage, Storage, open_storage
from mlebench_hub.prepare.unpacking import space_to_unpack

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SpaceEstimate:
    """Only the recipe knows what it writes, so a task is refused only if `minimum` does not fit."""

    location: Path | None  # of the raw data; None if it must be downloaded
    download: int = 0
    likely: Space = field(default_factory=Space)
    minimum: Space = field(default_factory=Space)
    scratch: Space = field(default_factory=Space)  # it is freed when the task is done

    @classmethod
    def from_raw(cls, task: Task, location: Path, keep_raw: bool) -> "SpaceEstimate":
        storage, is_zip = open_storage(location, str(location)), location.is_file()
        likely = scratch = train = Space()
        for use, numbers in _by_use(task, storage).items():
            files = Space.of_files(map(storage.size, numbers))
            contents = files
            if use.unpacked or use.repacked or use.unpacked_scratch:
                contents = sum((_contents(storage, number) for number in numbers), Space())
            likely += files * use.copies + contents * use.unpacked
            headers = contents.inodes * TarArchive.MEMBER_OVERHEAD
            likely += Space(contents.size, files.inodes, headers) * use.repacked
            scratch += contents * use.unpacked_scratch + files * (use.scratch + use.seeks * is_zip)
            if use.copies:  # the tree has much the same folders
                folders = Space.of_folders(storage.paths[number] for number in numbers)
                likely += Space(padding=folders.padding)
                scratch += Space(inodes=folders.inodes)
        likely += space_for_listing(likely.inodes)
        if not task.custom:
            paths = enumerate(storage.paths)
            train = Space.of_files(storage.size(n) for n, path in paths if _in_train(path))
        kept = space_to_unpack(storage) if keep_raw and is_zip else Space()
        likely += replace(kept, inodes=len(storage.paths) if kept.inodes else 0)
        return cls(location, 0, likely, minimum=train * 0.5 + kept, scratch=scratch)

    @classmethod
    def from_catalog(cls, task: Task, folder: TaskDir, keep_raw: bool) -> "SpaceEstimate":
        """Before the download, only Kaggle's size of the data is known."""
        size = Space(round((task.size_gb or 0) * 1e9))
        download = max(0, size.size - ZipFiles(folder).bytes_received())
        tree, scratch = BEFORE_DOWNLOAD.get(task.code, (1, 0))
        return cls(None, download, size * (tree + keep_raw), scratch=size * scratch)

    @property
    def total(self) -> Space:
        return self.likely + Space(self.download)

    @property
    def peak(self) -> Space:
        return self.total + self.scratch

    def check(self, task: Task, folder: TaskDir) -> None:
        """Refuse a job that cannot fit, and warn of one that may not."""
        job = f"Preparing {task.id}"
        if low_space_message(folder.root, self.minimum, job):
            require_space(folder.root, self.peak, job)
        if warning := low_space_message(folder.root, self.peak, job):
            log.warning("%s That is only an estimate, so preparing goes on.", warning)

    def describe(self, folder: TaskDir) -> str:
        target, size = folder.prepared.root, format_size(self.likely.size)
        if self.location:
            files = pluralize(self.likely.inodes, "file")
            work = f"read {self.location}, and write about {files}, {size},"
        elif self.likely.size:
            download = format_size(self.download)
            work = f"download about {download} from Kaggle, and write about {size}"
        else:
            return f"Would download its zip from Kaggle (size unknown), and write {target}."
        peak = format_size(self.peak.on_disk)
        return f"Would {work} for {target}. At its peak, that takes about {peak} of disk space."


def _by_use(task: Task, storage: Storage) -> Mapping[Use, Sequence[int]]:
    use_of, numbers = uses_in(task), defaultdict[Use, "array[int]"](lambda: array("I"))
    for number, path in enumerate(storage.paths):
        numbers[use_of(path)].append(number)
    return numbers


def _contents(storage: Storage, number: int) -> Space:
    path = storage.paths[number]
    on_disk = storage.root / path if isinstance(storage, FolderStorage) else None
    with on_disk.open("rb") if on_disk else as_stream(storage.blocks(number)) as stream:
        return unpacked_space(path, storage.size(number), stream)


def _in_train(path: str) -> bool:
    return path.startswith("train") and "/" in path
