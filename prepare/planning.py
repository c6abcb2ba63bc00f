"""What a task will download and write, and whether the disk can take it."""

import logging
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Literal

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import as_stream
from mlebench_hub.common.space import Space, low_space_message, require_space
from mlebench_hub.common.wording import format_size, pluralize
from mlebench_hub.datadir.layout import TaskDir
from mlebench_hub.datadir.stamps import space_for_listing
from mlebench_hub.prepare.archive_sizes import unpacked_space
from mlebench_hub.prepare.archives import TarArchive
from mlebench_hub.prepare.footprints import BEFORE_DOWNLOAD, Use, uses_in
from mlebench_hub.prepare.nested import MAX_COPIED_SIZE, is_streamed
from mlebench_hub.prepare.packed_output import MAX_WAITING_SIZE
from mlebench_hub.prepare.raw_files import ZipFiles
from mlebench_hub.prepare.storage import FolderStorage, Storage, open_storage
from mlebench_hub.prepare.unpacking import space_to_unpack

log = logging.getLogger(__name__)

# What becomes of the public side: plain files, shards, or shards that are sent and then deleted.
Form = Literal["tree", "packed", "sent"]

IN_FLIGHT = Space(1_000_000_000, 20)  # the most that waits on disk to be sent
PACKED_FILES = 100


@dataclass(frozen=True)
class SpaceEstimate:
    """Only the recipe knows what it writes, so a task is refused only if `minimum` does not fit."""

    location: Path | None  # of the raw data; None if it must be downloaded
    download: int = 0
    likely: Space = field(default_factory=Space)
    minimum: Space = field(default_factory=Space)
    scratch: Space = field(default_factory=Space)  # it is freed when the task is done
    folders: int = 0  # of the tree; each takes an inode
    form: Form = "tree"

    @classmethod
    def from_raw(
        cls, task: Task, location: Path, keep_raw: bool, storage: Storage | None = None
    ) -> "SpaceEstimate":
        storage, is_zip = storage or open_storage(location, str(location)), location.is_file()
        likely = scratch = train = folders = Space()
        for use, numbers in _by_use(task, storage).items():
            files = Space.of_files(map(storage.size, numbers))
            contents = files
            if use.unpacked or use.repacked or use.unpacked_scratch:
                contents = sum((_contents(storage, number) for number in numbers), Space())
            likely += files * use.copies + contents * use.unpacked
            headers = contents.inodes * TarArchive.MEMBER_OVERHEAD
            likely += Space(contents.size, files.inodes, headers) * use.repacked
            scratch += contents * use.unpacked_scratch + files * (use.scratch + use.seeks * is_zip)
            if use.opened:
                scratch += sum((_copy_of(storage, number, is_zip) for number in numbers), Space())
            if use.copies:  # the tree has much the same folders
                folders += Space.of_folders(storage.paths[number] for number in numbers)
        likely += Space(padding=folders.padding) + space_for_listing(likely.inodes)
        if not task.custom:
            paths = enumerate(storage.paths)
            train = Space.of_files(storage.size(n) for n, path in paths if _in_train(path))
        kept = space_to_unpack(storage) if keep_raw and is_zip else Space()
        likely += replace(kept, inodes=len(storage.paths) if kept.inodes else 0)
        return cls(location, 0, likely, train * 0.5 + kept, scratch, folders.inodes)

    @classmethod
    def from_catalog(cls, task: Task, folder: TaskDir, keep_raw: bool) -> "SpaceEstimate":
        """Before the download, only Kaggle's size of the data is known."""
        size = Space(round((task.size_gb or 0) * 1e9))
        download = max(0, size.size - ZipFiles(folder).bytes_received())
        tree, scratch = BEFORE_DOWNLOAD.get(task.code, (1, 0))
        return cls(None, download, size * (tree + keep_raw), scratch=size * scratch)

    def in_form(self, form: Form, keep_raw: bool) -> "SpaceEstimate":
        """How well the shards will compress is unknown, so no lack of space is certain."""
        if form == "tree":
            return self
        inodes = self.likely.inodes if keep_raw else min(self.likely.inodes, PACKED_FILES)
        likely = Space(self.likely.size, inodes)
        scratch = self.scratch + Space(min(likely.size, MAX_WAITING_SIZE) * (form == "packed"))
        return replace(self, likely=likely, minimum=Space(), scratch=scratch, folders=0, form=form)

    @property
    def kept(self) -> Space:
        """What stays on disk when the task is done."""
        return Space() if self.form == "sent" else self.likely + Space(self.download)

    @property
    def peak(self) -> Space:
        written = self.likely
        if self.form == "sent":
            written = min(written, IN_FLIGHT, key=attrgetter("size"))
        return written + Space(self.download, self.folders) + self.scratch

    def check(self, task: Task, folder: TaskDir) -> None:
        """Refuse a job that cannot fit, and warn of one that may not."""
        job = f"Preparing {task.id}"
        if low_space_message(folder.root, self.minimum, job):
            require_space(folder.root, self.peak, job)
        if warning := low_space_message(folder.root, self.peak, job):
            log.warning("%s That is only an estimate, so preparing goes on.", warning)

    def describe(self, folder: TaskDir) -> str:
        target, size = folder.prepared.root, format_size(self.likely.size)
        verb, where = ("send", "to the repo") if self.form == "sent" else ("write", f"for {target}")
        if self.location:
            files = f"{pluralize(self.likely.inodes, 'file')}, " if self.form == "tree" else ""
            work = f"read {self.location}, and {verb} about {files}{size}{',' if files else ''}"
        elif self.likely.size:
            download = format_size(self.download)
            work = f"download about {download} from Kaggle, and {verb} about {size}"
        else:
            result = "send it to the repo" if self.form == "sent" else f"write {target}"
            return f"Would download its zip from Kaggle (size unknown), and {result}."
        peak = format_size(self.peak.on_disk)
        return f"Would {work} {where}. At its peak, that takes about {peak} of disk space."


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


def _copy_of(storage: Storage, number: int, is_zip: bool) -> Space:
    """The scratch file of a zip or a tar that is not read in place."""
    size, is_tar = storage.size(number), not storage.paths[number].endswith(".zip")
    if size > MAX_COPIED_SIZE or not (is_tar or is_zip):
        return Space()
    contents = _contents(storage, number)
    if is_tar:
        size = contents.size + contents.inodes * TarArchive.MEMBER_OVERHEAD
    return Space() if is_streamed(size, contents.inodes) else Space.of_files([size])


def _in_train(path: str) -> bool:
    return path.startswith("train") and "/" in path
