"""Bringing one side into a tree that is being built, going on where a killed pull stopped."""

import heapq
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from mlebench_hub.common import progress
from mlebench_hub.common.files import FileRecord, digest_of, link_or_copy, write_atomically
from mlebench_hub.common.parallel import thread_map
from mlebench_hub.common.progress import Advance
from mlebench_hub.common.space import Space, require_space
from mlebench_hub.datadir.layout import FILE_MODE, Tree
from mlebench_hub.datadir.manifest import SUMS, Shard, extras_prefix, manifest_path
from mlebench_hub.datadir.stamps import (
    ContentDigest,
    Stamp,
    read_listing,
    write_listing,
    write_records,
    write_stamp,
)
from mlebench_hub.errors import RepoError
from mlebench_hub.loaders.reuse import Reuse
from mlebench_hub.store.base import RepoFile
from mlebench_hub.store.index import format_sums
from mlebench_hub.store.remote import (
    MOST_FILES,
    RemoteSide,
    most_unpacked_size,
)
from mlebench_hub.store.shards import unpack

SHARDS_AT_ONCE = 3  # so that downloading, checking and unpacking overlap; this bounds the disk
FILES_AT_ONCE = 8
SPARE_FOLDERS = 10_000


class SidePull:
    """`work` outlives a failure: it keeps the growing tree and each finished shard's listing."""

    def __init__(self, offer: RemoteSide, work: Path, scratch: Path, reuse: Reuse) -> None:
        self._offer = offer
        self._tree = Tree(work / "tree")
        self._finished = work / "finished"
        self._scratch = scratch
        self._reuse = reuse
        self._tree.root.mkdir(parents=True, exist_ok=True)
        self.downloaded: list[RepoFile] = []

    def unpacked(self) -> Tree:
        """Build the side as plain files."""
        offer = self._offer
        root = self._tree.make_side(offer.side)
        described = offer.manifest.shards if offer.manifest else [None]
        shards = {
            number: shard
            for number, shard in enumerate(described[: len(offer.shards)])
            if not self._listing(number).exists() and not self._take_over(number, shard, root)
        }
        self._require_space(self._space_to_unpack(shards, root))
        total = sum(file.size for file in offer.loose.values())
        total += sum(offer.shards[number].size for number in shards)
        with progress.bar(f"Pulling {offer.task_id} ({offer.side})", total) as advance:

            def unpack_shard(number: int) -> None:
                with _share_of(advance, offer.shards[number].size) as advance_share:
                    self._unpack(number, shards[number], root, advance_share)

            list(thread_map(unpack_shard, shards, SHARDS_AT_ONCE))
            loose = self._place_all(dict(sorted(offer.loose.items())), root, advance)
        for folder in offer.manifest.empty_folders if offer.manifest else []:
            (root / folder).mkdir(parents=True, exist_ok=True)
        listings = map(self._listing, range(len(offer.shards)))
        records = heapq.merge(loose, chain.from_iterable(map(read_listing, listings)))
        tally = write_listing(self._tree.listing(offer.side), records, offer.side)
        if offer.manifest and tally.content != offer.manifest.content:
            shutil.rmtree(self._tree.root.parent)
            raise RepoError(
                f"The files in {offer.snapshot.repo} do not add up to its manifest's checksum.",
                hint="Have the task pushed again with --force.",
            )
        return self._finish(tally)

    def packed(self) -> Tree:
        """Keep the side as it is stored: a small repo of its own, with one task."""
        offer, root = self._offer, self._tree.packed
        files = {file.path: file for file in (*offer.shards, *offer.loose.values())}
        missing = [file.size for path, file in files.items() if not (root / path).exists()]
        self._require_space(Space(sum(missing), len(missing)))
        with progress.bar(f"Pulling {offer.task_id} (packed)", offer.stored_size) as advance:
            sums = {record.path: record.sha256 for record in self._place_all(files, root, advance)}
        tally = ContentDigest()
        if manifest := offer.manifest:
            tally.include(manifest.file_count, manifest.size, manifest.content)
            write_atomically(root / manifest_path(offer.task_id), manifest.as_bytes())
            sums[manifest_path(offer.task_id)] = digest_of(root / manifest_path(offer.task_id))
        write_atomically(root / SUMS, format_sums(sums))
        return self._finish(tally)

    def _finish(self, tally: ContentDigest) -> Tree:
        offer = self._offer
        extras = {
            file.path.removeprefix(extras_prefix(offer.task_id)): file for file in offer.extras
        }
        self._place_all(extras, self._tree.extras, lambda _: None)
        description = offer.manifest.description if offer.manifest else None
        stamp = Stamp.of(offer.task_id, offer.version, tally, description, offer.origin)
        write_stamp(self._tree, offer.side, stamp)
        return self._tree

    def _listing(self, number: int) -> Path:
        return self._finished / f"{number}.tsv"

    def _take_over(self, number: int, shard: Shard | None, root: Path) -> bool:
        records = self._reuse.link_members(shard, self._offer.loose, root) if shard else None
        if records:
            write_records(self._listing(number), records, self._offer.side)
        return bool(records)

    def _require_space(self, needed: Space) -> None:
        require_space(self._scratch.parent, needed, f"Pulling {self._offer.task_id}")

    def _space_to_unpack(self, shards: dict[int, Shard | None], root: Path) -> Space:
        offer = self._offer
        loose = [file.size for path, file in offer.loose.items() if not (root / path).exists()]
        needed = Space(sum(loose), len(loose))
        for number, shard in shards.items():
            at_least = Space(offer.shards[number].size)  # one made by hand states no more
            needed += Space(shard.unpacked_size, shard.file_count) if shard else at_least
        in_flight = sorted(offer.shards[number].size for number in shards)[-SHARDS_AT_ONCE:]
        return needed + Space(sum(in_flight))

    def _unpack(self, number: int, shard: Shard | None, root: Path, advance: Advance) -> None:
        offer, file = self._offer, self._offer.shards[number]
        limits = most_unpacked_size(file), MOST_FILES
        if shard:
            limits = shard.unpacked_size, shard.file_count + SPARE_FOLDERS
        with self._obtained(file, advance) as path:
            records = unpack(path, offer.task_id, offer.side, root, *limits)
        # If a name occurs twice, as after `tar --append`, only its last content is on disk.
        by_path = {record.path: record for record in records}
        write_records(self._listing(number), sorted(by_path.values()), offer.side)

    def _place_all(
        self, files: dict[str, RepoFile], root: Path, advance: Advance
    ) -> list[FileRecord]:
        def place(path: str) -> FileRecord:
            file, target = files[path], root / path
            with _share_of(advance, file.size) as advance_share:
                if not file.is_at(target):
                    self._place(file, target, advance_share)
            return FileRecord(path, file.size, file.sha256 or digest_of(target))

        return list(thread_map(place, files, FILES_AT_ONCE))

    def _place(self, file: RepoFile, target: Path, advance: Advance) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        if local := self._reuse.find(file):
            link_or_copy(local, target)
            return
        with self._obtained(file, advance) as path:
            if path.is_relative_to(self._scratch):
                path.replace(target)
            else:
                shutil.copyfile(path, target)
        if self._offer.side == "private":
            target.chmod(FILE_MODE["private"])

    @contextmanager
    def _obtained(self, file: RepoFile, advance: Advance) -> Iterator[Path]:
        if local := self._reuse.find(file):
            yield local
            return
        with self._offer.snapshot.fetch(file, self._scratch, advance) as path:
            self.downloaded.append(file)
            yield path


@contextmanager
def _share_of(advance: Advance, size: int) -> Iterator[Advance]:
    """Move a bar by just one file's size, however often or little of it is downloaded."""
    left = size

    def advance_share(amount: int) -> None:
        nonlocal left
        amount = min(amount, left)
        left -= amount
        advance(amount)

    yield advance_share
    advance(left)
