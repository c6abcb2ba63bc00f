"""Pulling one side into a tree that is being built. A killed pull resumes where it stopped."""

import heapq
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

from mlebench_hub.common import progress
from mlebench_hub.common.files import FileRecord, digest_of, link_or_copy
from mlebench_hub.common.parallel import thread_map
from mlebench_hub.common.progress import Advance
from mlebench_hub.common.space import Space, require_space
from mlebench_hub.datadir.layout import FILE_MODE, Tree
from mlebench_hub.datadir.manifest import extras_prefix
from mlebench_hub.datadir.stamps import (
    ContentDigest,
    Stamp,
    read_listing,
    write_listing,
    write_stamp,
)
from mlebench_hub.loaders.reuse import Reuse
from mlebench_hub.store.base import ChecksumMismatch, RepoFile
from mlebench_hub.store.packed import finish_unpacking, unpack_shard, write_packed_index
from mlebench_hub.store.remote import RemoteSide

MAX_CONCURRENT_SHARDS = 3  # downloading, checking and unpacking overlap; this bounds the disk use
MAX_CONCURRENT_FILES = 8


class SidePull:
    """`work` outlives a failure: it keeps the growing tree and each finished shard's listing."""

    def __init__(self, remote: RemoteSide, work: Path, scratch: Path, reuse: Reuse) -> None:
        self._remote = remote
        self._work = work
        self._tree = Tree(work / "tree")
        self._scratch = scratch
        self._reuse = reuse
        self._tree.root.mkdir(parents=True, exist_ok=True)
        self.downloaded: list[RepoFile] = []

    def unpacked(self) -> Tree:
        """Build the side as plain files."""
        remote = self._remote
        root = self._tree.make_side(remote.side)
        numbers = range(len(remote.shards))
        pending = [number for number in numbers if not self._try_reuse(number, root)]
        self._require_space(remote.loose, root, pending)
        files = [*remote.loose.values(), *(remote.shards[number] for number in pending)]
        title = f"Pulling {remote.task_id} ({remote.side})"
        with progress.bar(title, sum(file.size for file in files)) as advance:
            list(thread_map(partial(self._unpack, root, advance), pending, MAX_CONCURRENT_SHARDS))
            loose = self._place_all(dict(sorted(remote.loose.items())), root, advance)
        members = chain.from_iterable(read_listing(self._listing(number)) for number in numbers)
        records = heapq.merge(loose, members)
        digest = write_listing(self._tree.listing(remote.side), records, remote.side)
        try:
            finish_unpacking(remote, root, digest)
        except ChecksumMismatch:
            shutil.rmtree(self._work)  # so that the next pull does not resume from these files
            raise
        return self._finish(digest)

    def packed(self) -> Tree:
        """Keep the side as it is stored."""
        remote, root = self._remote, self._tree.packed
        files = {file.path: file for file in (*remote.shards, *remote.loose.values())}
        self._require_space(files, root, [])
        with progress.bar(f"Pulling {remote.task_id} (packed)", remote.stored_size) as advance:
            stored = self._place_all(files, root, advance)
        return self._finish(write_packed_index(self._tree, remote, stored))

    def _finish(self, digest: ContentDigest) -> Tree:
        remote, prefix = self._remote, extras_prefix(self._remote.task_id)
        extras = {file.path.removeprefix(prefix): file for file in remote.extras}
        self._place_all(extras, self._tree.extras, lambda _: None)
        source = remote.manifest.description if remote.manifest else None
        stamp = Stamp.of(
            remote.task_id, remote.version, digest, description=source, origin=remote.origin
        )
        write_stamp(self._tree, remote.side, stamp)
        return self._tree

    def _listing(self, number: int) -> Path:
        return self._work / "finished" / f"{number}.tsv"

    def _try_reuse(self, number: int, root: Path) -> bool:
        """Whether a killed pull finished this shard, or its files can be linked from the disk."""
        remote, listing = self._remote, self._listing(number)
        if remote.manifest and not listing.exists():
            records = self._reuse.link_members(remote.manifest.shards[number], remote.loose, root)
            if records:
                write_listing(listing, records, remote.side)
        return listing.exists()

    def _require_space(self, files: dict[str, RepoFile], root: Path, to_unpack: list[int]) -> None:
        remote = self._remote
        missing = [file.size for path, file in files.items() if not (root / path).exists()]
        downloads = sorted(remote.shards[number].size for number in to_unpack)
        needed = Space(sum(missing) + sum(downloads[-MAX_CONCURRENT_SHARDS:]), len(missing))
        if remote.manifest:
            for shard in (remote.manifest.shards[number] for number in to_unpack):
                needed += Space(shard.unpacked_size, shard.file_count)
        else:  # an archive made by hand does not state its unpacked size
            needed += Space(sum(downloads))
        require_space(self._scratch.parent, needed, f"Pulling {remote.task_id}")

    def _unpack(self, root: Path, advance: Advance, number: int) -> None:
        file = self._remote.shards[number]
        with _file_progress(advance, file.size) as step, self._fetch(file, step) as path:
            records = unpack_shard(self._remote, number, path, root)
        write_listing(self._listing(number), records, self._remote.side)

    def _place_all(
        self, files: dict[str, RepoFile], root: Path, advance: Advance
    ) -> list[FileRecord]:
        def place(path: str) -> FileRecord:
            file, target = files[path], root / path
            with _file_progress(advance, file.size) as step:
                if not file.is_at(target):
                    self._place(file, target, step)
            return FileRecord(path, file.size, file.sha256 or digest_of(target))

        return list(thread_map(place, files, MAX_CONCURRENT_FILES))

    def _place(self, file: RepoFile, target: Path, advance: Advance) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        if local := self._reuse.find(file):
            link_or_copy(local, target)
            return
        with self._fetch(file, advance) as path:
            if path.is_relative_to(self._scratch):
                path.replace(target)
            else:
                shutil.copyfile(path, target)
        if self._remote.side == "private":
            target.chmod(FILE_MODE["private"])

    @contextmanager
    def _fetch(self, file: RepoFile, advance: Advance) -> Iterator[Path]:
        if local := self._reuse.find(file):
            yield local
            return
        with self._remote.revision.fetch(file, self._scratch, advance) as path:
            self.downloaded.append(file)
            yield path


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
