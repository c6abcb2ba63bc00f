"""Pulling one side of one task: compare, and fetch what is new. A killed pull resumes."""

import heapq
import shutil
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path

from mlebench_hub.catalog import Task
from mlebench_hub.common import progress
from mlebench_hub.common.files import FileRecord, digest_of, link_or_copy
from mlebench_hub.common.parallel import thread_map
from mlebench_hub.common.progress import Advance
from mlebench_hub.common.space import Space, require_space
from mlebench_hub.datadir.integrity import require_no_local_changes
from mlebench_hub.datadir.layout import FILE_MODE, TaskDir, Tree
from mlebench_hub.datadir.manifest import Shard, extras_prefix, side_prefix
from mlebench_hub.datadir.staging import WORK_FOLDER
from mlebench_hub.datadir.stamps import (
    ContentDigest,
    Stamp,
    read_listing,
    read_stamp,
    space_for_listing,
    write_listing,
    write_stamp,
)
from mlebench_hub.errors import DataError
from mlebench_hub.store.base import ChecksumMismatch, RepoFile
from mlebench_hub.store.inventory import Inventory
from mlebench_hub.store.packed import finish_unpacking, unpack_shard, write_packed_index
from mlebench_hub.store.remote import RemoteSide

MAX_CONCURRENT_SHARDS = 3  # downloading, checking and unpacking overlap; this bounds the disk use
MAX_CONCURRENT_FILES = 8


class SidePull:
    """Files on disk are used instead of a download, once they are read and match the repo's."""

    def __init__(self, remote: RemoteSide, folder: TaskDir, scratch: Path, packed: bool) -> None:
        self.remote = remote
        self.downloaded: list[RepoFile] = []
        self.totals = ContentDigest()  # of the side's files, once it is built
        self._scratch = scratch
        self._earlier = folder.prepared
        self._on_disk = Inventory.of(folder.prepared, remote.side)
        self._keeps_packed = packed and remote.side == "public" and bool(remote.shards)
        # This folder outlives a failure, so that a pull of exactly these files resumes in it.
        form = "packed" if self._keeps_packed else "files"
        self._work = folder.root / WORK_FOLDER / f"{remote.side}-{form}-{remote.stored_digest[:16]}"
        self._tree = Tree(self._work / "tree")

    def is_needed(self, task: Task, is_update: bool) -> bool:
        """Whether to replace the side. Raises `DataError` if that would lose anything for good.

        In an update of the other side, a stamp is also renewed if it only records less.
        """
        remote, tree, inventory = self.remote, self._earlier, self._on_disk
        is_packed = remote.side == "public" and tree.packed.exists()
        if not (inventory.files or is_packed):
            return True
        stamp = read_stamp(tree, remote.side)
        origin = stamp.origin if stamp else None
        has_same_origin = origin is not None and origin.digest == remote.origin.digest
        has_extras = all(file.is_at(tree.extras / name) for name, file in remote.extras.items())
        # The same files may have a new version, such as labels that now belong to other data.
        has_version = not (stamp and stamp.version.difference(remote.version, task))
        if stamp and origin and (is_update or remote.version.definition):
            has_version = stamp.version == remote.version
        if is_packed:
            return not (has_same_origin and has_extras and has_version and self._keeps_packed)

        listed = [file for file in inventory.files if file.recorded] if origin else inventory.files
        wanted = stamp if has_same_origin else remote.manifest
        is_current = wanted is not None and inventory.content(listed) == wanted.content
        if is_current and has_extras and has_version and not self._keeps_packed:
            return False
        if origin:
            require_no_local_changes(tree, remote.side)
        elif not is_current:
            raise DataError(
                f"{inventory.root} was not pulled, and may differ from the repo's.",
                hint="Add --force to replace it, or use another data dir.",
            )
        return True

    def build(self) -> Tree:
        """Make a tree that holds only this side."""
        remote = self.remote
        self._work.parent.mkdir(0o700, exist_ok=True)
        for outdated in set(self._work.parent.glob(f"{remote.side}-*")) - {self._work}:
            shutil.rmtree(outdated)
        self._tree.root.mkdir(parents=True, exist_ok=True)
        digest = self._build_packed() if self._keeps_packed else self._build_unpacked()
        self._place_all(remote.extras, self._tree.extras, lambda _: None)
        source = remote.manifest.description if remote.manifest else None
        stamp = Stamp.of(
            remote.task_id, remote.version, digest, description=source, origin=remote.origin
        )
        write_stamp(self._tree, remote.side, stamp)
        self.totals = digest
        return self._tree

    def _build_unpacked(self) -> ContentDigest:
        remote = self.remote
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
        return digest

    def _build_packed(self) -> ContentDigest:
        remote, root = self.remote, self._tree.packed
        files = {file.path: file for file in (*remote.shards, *remote.loose.values())}
        self._require_space(files, root, [])
        with progress.bar(f"Pulling {remote.task_id} (packed)", remote.stored_size) as advance:
            return write_packed_index(self._tree, remote, self._place_all(files, root, advance))

    def _listing(self, number: int) -> Path:
        """The files of a shard. The listing exists once they are all in the tree."""
        return self._work / "finished" / f"{number}.tsv"

    def _try_reuse(self, number: int, root: Path) -> bool:
        """Whether a killed pull finished this shard, or its files can be linked from the disk."""
        remote, listing = self.remote, self._listing(number)
        if listing.exists():
            return True
        if records := remote.manifest and self._members_on_disk(remote.manifest.shards[number]):
            for record in records:
                link_or_copy(self._on_disk.root / record.path, _vacated(root / record.path))
            write_listing(listing, records, remote.side)
        return bool(records)

    def _members_on_disk(self, shard: Shard) -> list[FileRecord] | None:
        files = self._on_disk.files
        start = bisect_left(files, shard.first, key=lambda file: file.path)
        stop = bisect_right(files, shard.last, key=lambda file: file.path)
        members = [file for file in files[start:stop] if file.path not in self.remote.loose]
        if len(members) != shard.file_count:
            return None
        records = list(self._on_disk.records(members, reread=True))
        return records if ContentDigest(records).content == shard.content else None

    def _copy_on_disk(self, file: RepoFile) -> Path | None:
        folders = {
            side_prefix(self.remote.task_id, self.remote.side): self._on_disk.root,
            extras_prefix(self.remote.task_id): self._earlier.extras,
            "": self._earlier.packed,
        }
        for prefix, folder in folders.items():
            local = folder / file.path.removeprefix(prefix)
            if (file.sha256 or file.git_id) and file.path.startswith(prefix) and file.is_at(local):
                return local
        return None

    def _require_space(self, files: dict[str, RepoFile], root: Path, to_unpack: list[int]) -> None:
        remote = self.remote
        missing = {path: file.size for path, file in files.items() if not (root / path).exists()}
        downloads = sorted(remote.shards[number].size for number in to_unpack)
        needed = Space.of_files([*missing.values(), *downloads[-MAX_CONCURRENT_SHARDS:]])
        if remote.manifest:
            for shard in (remote.manifest.shards[number] for number in to_unpack):
                needed += shard.unpacked_space + space_for_listing(2 * shard.file_count)
        else:  # an archive made by hand does not state its unpacked size
            needed += Space(sum(downloads))
        needed += Space.of_folders(missing)
        require_space(self._scratch.parent, needed, f"Pulling {remote.task_id}")

    def _unpack(self, root: Path, advance: Advance, number: int) -> None:
        file = self.remote.shards[number]
        local = self._copy_on_disk(file)
        with (
            _file_progress(advance, file.size) as step,
            nullcontext(local) if local else self._download(file, step) as path,
        ):
            records = unpack_shard(self.remote, number, path, root)
        write_listing(self._listing(number), records, self.remote.side)

    def _place_all(
        self, files: dict[str, RepoFile], root: Path, advance: Advance
    ) -> list[FileRecord]:
        def place(path: str) -> FileRecord:
            file, target = files[path], root / path
            with _file_progress(advance, file.size) as step:
                if not file.is_at(target):
                    self._place(file, _vacated(target), step)
            return FileRecord(path, file.size, file.sha256 or digest_of(target))

        return list(thread_map(place, files, MAX_CONCURRENT_FILES))

    def _place(self, file: RepoFile, target: Path, advance: Advance) -> None:
        if local := self._copy_on_disk(file):
            link_or_copy(local, target)
            return
        with self._download(file, advance) as path:
            if path.is_relative_to(self._scratch):
                path.replace(target)
            else:
                shutil.copyfile(path, target)
        if self.remote.side == "private":
            target.chmod(FILE_MODE["private"])

    def _download(self, file: RepoFile, advance: Advance) -> AbstractContextManager[Path]:
        self.downloaded.append(file)
        return self.remote.revision.fetch(file, self._scratch, advance)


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
