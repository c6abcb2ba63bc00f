"""Pulling one side of one task: compare, and fetch what is new. A killed pull resumes."""

import hashlib
import heapq
import shutil
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from mlebench_hub.catalog import Task
from mlebench_hub.common import progress
from mlebench_hub.common.files import FileRecord, digest_of, link_or_copy
from mlebench_hub.common.parallel import for_each_file, thread_map
from mlebench_hub.common.progress import Advance
from mlebench_hub.common.space import Space, require_space
from mlebench_hub.datadir.layout import FILE_MODE, TaskDir, Tree
from mlebench_hub.datadir.presence import mark_partial
from mlebench_hub.datadir.staging import WORK_FOLDER
from mlebench_hub.datadir.stamps import (
    ContentDigest,
    PartialStamp,
    Stamp,
    read_listing,
    write_listing,
    write_stamp,
)
from mlebench_hub.errors import DataError
from mlebench_hub.loaders.local_side import LocalSide
from mlebench_hub.loaders.pull_part import Part
from mlebench_hub.store.base import ChecksumMismatch, RepoFile
from mlebench_hub.store.packed import finish_unpacking, unpack_shard, write_packed_index
from mlebench_hub.store.remote import RemoteSide
from mlebench_hub.store.selection import Amount

MAX_CONCURRENT_SHARDS = 3  # downloading, checking and unpacking overlap; this bounds the disk use
MAX_CONCURRENT_FILES = 8


class _Source(NamedTuple):
    file: RepoFile
    local: Path | None  # a file with the same bytes, which saves the download


class Estimate(NamedTuple):
    """What pulling a side would do."""

    amounts: list[Amount | None]  # that add up to the side; None for an archive made by hand
    downloads: list[int]  # the size of each
    space: Space


class SidePull:
    """`include` takes only a part of the public side, which adds to the part that is on disk."""

    def __init__(
        self,
        remote: RemoteSide,
        folder: TaskDir,
        scratch: Path,
        packed: bool,
        include: Sequence[str],
    ) -> None:
        self.remote = remote
        self.downloaded: list[RepoFile] = []
        self.totals = ContentDigest()  # of the side's files, once it is built
        self._folder, self._scratch = folder, scratch
        self._local = LocalSide(remote, folder.prepared)
        self._keeps_packed = packed and remote.side == "public" and bool(remote.shards)
        self._include = include if remote.side == "public" else ()
        earlier = self._local.included or []
        self._new_patterns = [pattern for pattern in self._include if pattern not in earlier]
        self._patterns = [*earlier, *self._new_patterns] if self._include else None
        # This folder outlives a failure, so that a pull of exactly these files resumes in it.
        self._kind = "part" if self._patterns else remote.side
        form = "packed" if self._keeps_packed else "files"
        if self._patterns:
            form = hashlib.sha256(repr(self._patterns).encode()).hexdigest()[:8]
        self._work = folder.root / WORK_FOLDER / f"{self._kind}-{form}-{remote.stored_digest[:16]}"
        self.tree = Tree(self._work / "tree")

    @cached_property
    def part(self) -> Part:
        return Part(self.remote, self._patterns)

    def is_needed(self, task: Task, force: bool, is_update: bool) -> bool:
        """Whether to replace the side. Raises `DataError` if that would lose anything for good."""
        local = self._local
        if self._include and local.exists and local.included is None:
            if local.is_packed or force or not local.is_current(task, is_update):
                raise DataError(
                    f"{self._folder.prepared.root} holds all of the task's data, which --include "
                    "never replaces by a part.",
                    hint="To update or unpack it, pull without --include. Or choose another "
                    "--data-dir.",
                )
            return False
        if force:
            return True
        has_enough = local.included is None or (self._include and not self._new_patterns)
        has_form = local.is_packed == self._keeps_packed
        if has_enough and has_form and local.is_current(task, is_update):
            return False
        local.require_replaceable()
        return True

    def estimate(self) -> Estimate:
        """What `build` would do. This changes nothing on disk."""
        remote, part, pending = self.remote, self.part, []
        if self._keeps_packed:
            amounts, missing = [remote.totals], self._missing(self._packed_files, self.tree.packed)
        else:
            amounts = [Amount.of(file.size for file in part.loose.values())]
            missing = self._missing(part.loose, self.tree.side(remote.side))
            for number in part.shards:
                listing = self._listing(number)
                records = read_listing(listing) if listing.exists() else self._reusable(number)
                if records is None:
                    pending.append(number)
                    amounts.append(part.amount_in(number))
                else:
                    amounts.append(Amount.of(record.size for record in records))
        sources = [*missing.values(), *self._missing(remote.extras, self.tree.extras).values()]
        sources += (self._source(remote.shards[number]) for number in pending)
        downloads = [source.file.size for source in sources if not source.local]
        return Estimate(amounts, downloads, self._space(missing, pending))

    def fetch_ahead(self, paths: Collection[str]) -> None:
        """Put some loose files into `tree`, so that they can be checked before the long part."""
        self._begin()
        root = self.tree.make_side(self.remote.side)
        self._fetch_all({path: self.part.loose[path] for path in paths}, root)

    def build(self) -> None:
        """Fill `tree`, which holds only this side."""
        remote = self.remote
        self._begin()
        self.totals = self._build_packed() if self._keeps_packed else self._build_unpacked()
        self._place_all(self._missing(remote.extras, self.tree.extras), self.tree.extras)
        source = remote.manifest.description if remote.manifest else None
        stamp = (PartialStamp if self.tree.partial.exists() else Stamp).of(
            remote.task_id, remote.version, self.totals, description=source, origin=remote.origin
        )
        write_stamp(self.tree, remote.side, stamp)

    def _begin(self) -> None:
        self._work.parent.mkdir(0o700, exist_ok=True)
        for outdated in set(self._work.parent.glob(f"{self._kind}-*")) - {self._work}:
            shutil.rmtree(outdated)
        self.tree.root.mkdir(parents=True, exist_ok=True)

    def _build_unpacked(self) -> ContentDigest:
        remote, part = self.remote, self.part
        root = self.tree.make_side(remote.side)
        self._fetch_all(part.loose, root, [n for n in part.shards if not self._try_reuse(n, root)])
        members = chain.from_iterable(read_listing(self._listing(n)) for n in part.shards)
        records = heapq.merge(_records_of(part.loose, root), members)
        digest = write_listing(self.tree.listing(remote.side), records, remote.side)
        if self._patterns and (not remote.totals or digest.files < remote.totals.files):
            mark_partial(self.tree, self._patterns)
            return digest
        try:
            finish_unpacking(remote, root, digest)
        except ChecksumMismatch:
            shutil.rmtree(self._work)  # so that the next pull does not resume from these files
            raise
        return digest

    def _build_packed(self) -> ContentDigest:
        files, root = self._packed_files, self.tree.packed
        self._fetch_all(files, root)
        return write_packed_index(self.tree, self.remote.manifest, _records_of(files, root))

    @property
    def _packed_files(self) -> dict[str, RepoFile]:
        return {file.path: file for file in (*self.remote.shards, *self.remote.loose.values())}

    def _listing(self, number: int) -> Path:
        """The files that were taken from a shard. The listing exists once all are in the tree."""
        return self._work / "finished" / f"{number}.tsv"

    def _try_reuse(self, number: int, root: Path) -> bool:
        """Whether a killed pull finished this shard, or its files can be linked from the disk."""
        if self._listing(number).exists():
            return True
        if (records := self._reusable(number)) is None:
            return False
        for record in records:
            link_or_copy(self._local.inventory.root / record.path, _vacated(root / record.path))
        write_listing(self._listing(number), records, self.remote.side)
        return True

    def _reusable(self, number: int) -> list[FileRecord] | None:
        """The files that are wanted from a shard, if all of them are on disk."""
        if records := self._local.whole_shard(number):
            return records
        if not self._patterns or (kept := self._local.part_of_shard(number)) is None:
            return None
        wanted = self.part.amount_in(number)
        has_all = wanted is not None and wanted.files == len(kept)
        return kept if has_all or number not in self._shards_with_new_matches else None

    @cached_property
    def _shards_with_new_matches(self) -> set[int]:
        return set(Part(self.remote, self._new_patterns).shards if self._new_patterns else ())

    def _source(self, file: RepoFile) -> _Source:
        return _Source(file, self._local.copy_of(file))

    def _missing(self, files: Mapping[str, RepoFile], root: Path) -> dict[str, _Source]:
        """The files that a killed pull has not left below `root`."""
        is_begun = root.exists()

        def look(path: str) -> tuple[str, _Source | None]:
            is_there = is_begun and files[path].is_at(root / path)
            return path, None if is_there else self._source(files[path])

        found = for_each_file(look, files, lambda path: files[path].size)
        return {path: source for path, source in found if source}

    def _space(self, missing: Mapping[str, _Source], to_unpack: Sequence[int]) -> Space:
        downloads = sorted(self.remote.shards[number].size for number in to_unpack)
        needed = Space.of_files(source.file.size for source in missing.values() if not source.local)
        needed += Space.of_files(downloads[-MAX_CONCURRENT_SHARDS:]) + Space.of_folders(missing)
        return sum(map(self.part.space_for, to_unpack), needed)

    def _fetch_all(
        self, files: Mapping[str, RepoFile], root: Path, to_unpack: Sequence[int] = ()
    ) -> None:
        remote, missing = self.remote, self._missing(files, root)
        require_space(
            self._folder.root, self._space(missing, to_unpack), f"Pulling {remote.task_id}"
        )
        size = sum(source.file.size for source in missing.values())
        size += sum(remote.shards[number].size for number in to_unpack)
        with progress.bar(f"Pulling {remote.task_id} ({remote.side})", size) as advance:
            list(thread_map(partial(self._unpack, root, advance), to_unpack, MAX_CONCURRENT_SHARDS))
            self._place_all(missing, root, advance)

    def _unpack(self, root: Path, advance: Advance, number: int) -> None:
        file, local = self._source(self.remote.shards[number])
        with (
            _file_progress(advance, file.size) as step,
            nullcontext(local) if local else self._download(file, step) as path,
        ):
            records = unpack_shard(self.remote, number, path, root, self.part.has)
        write_listing(self._listing(number), records, self.remote.side)

    def _place_all(
        self, missing: Mapping[str, _Source], root: Path, advance: Advance = lambda _: None
    ) -> None:
        def place(path: str) -> None:
            with _file_progress(advance, missing[path].file.size) as step:
                self._place(missing[path], _vacated(root / path), step)

        deque(thread_map(place, missing, MAX_CONCURRENT_FILES), maxlen=0)

    def _place(self, source: _Source, target: Path, advance: Advance) -> None:
        if source.local:
            link_or_copy(source.local, target)
            return
        with self._download(source.file, advance) as path:
            if path.is_relative_to(self._scratch):
                path.replace(target)
            else:
                shutil.copyfile(path, target)
        if self.remote.side == "private":
            target.chmod(FILE_MODE["private"])

    def _download(self, file: RepoFile, advance: Advance) -> AbstractContextManager[Path]:
        self.downloaded.append(file)
        return self.remote.revision.fetch(file, self._scratch, advance, self.remote.is_copy)


def _records_of(files: Mapping[str, RepoFile], root: Path) -> Iterator[FileRecord]:
    def record(path: str) -> FileRecord:
        return FileRecord(path, files[path].size, files[path].sha256 or digest_of(root / path))

    return for_each_file(record, files, lambda path: files[path].size)


def _vacated(target: Path) -> Path:
    """Make a file's folder, and remove what a killed pull left in the file's place."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    return target


@contextmanager
def _file_progress(advance: Advance, size: int) -> Iterator[Advance]:
    """Advance a bar by exactly one file's size, even if the download is retried or skipped."""
    left = size

    def step(amount: int) -> None:
        nonlocal left
        amount = min(amount, left)
        left -= amount
        advance(amount)

    yield step
    advance(left)
