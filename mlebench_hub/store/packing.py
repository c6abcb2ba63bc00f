"""Packing a public side that has no tree: into `public.packed`, into a repo, or into both."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from operator import methodcaller
from pathlib import Path
from typing import IO, Protocol, cast

from mlebench_hub.cards.contents import describe_contents
from mlebench_hub.catalog import Task
from mlebench_hub.common.files import FileRecord, link_or_copy, write_blocks
from mlebench_hub.common.lazy_files import LazyFile, LazyFolder, SeekableReader
from mlebench_hub.common.parallel import for_each_file, raise_if_cancelled, thread_map
from mlebench_hub.common.progress import Advance
from mlebench_hub.datadir.contents import Contents
from mlebench_hub.datadir.manifest import Manifest, Shard, StoredFile, side_prefix
from mlebench_hub.datadir.stamps import ContentDigest
from mlebench_hub.errors import DataError
from mlebench_hub.store.base import Upload
from mlebench_hub.store.plan import DEFAULT_SHARD_SIZE, check_hub_limits, split
from mlebench_hub.store.publishing import Publisher
from mlebench_hub.store.push_side import SidePush, StoredSide
from mlebench_hub.store.sending import MAX_CONCURRENT_SHARDS, Sender, describe_shard, shard_name
from mlebench_hub.store.shards import shard_blocks

# Three of these may wait on disk. A large task gets the larger shards of a plain push, since the
# Hub allows 10,000 files in a folder. They are packed twice instead: to be hashed, and to be sent.
SMALL_SHARD_SIZE = 200_000_000
MAX_SMALL_SHARDS = 64
MAX_SHARD_FILES = 100_000  # the list of a shard's files is in memory
SMALL_FILE_SIZE = 16_000


class NewSide(LazyFolder, Protocol):
    @property
    def count(self) -> int: ...

    @property
    def size(self) -> int: ...

    @property
    def empty_folders(self) -> list[str]: ...

    @property
    def loose(self) -> list[LazyFile]:
        """The files that may go into no shard. They are read one by one, in this order."""

    def __iter__(self) -> Iterator[LazyFile]:
        """All files, sorted by path."""

    def sizes(self) -> Iterator[tuple[str, int]]:
        """The same, but only each path and size."""

    def with_size(self, is_wanted: Callable[[int], bool]) -> list[LazyFile]: ...


def default_shard_size(size: int, count: int) -> int:
    is_small = size + 1024 * count <= MAX_SMALL_SHARDS * SMALL_SHARD_SIZE
    return SMALL_SHARD_SIZE if is_small else DEFAULT_SHARD_SIZE


@dataclass
class Packer:
    task_id: str
    side: NewSide
    shard_size: int
    folder: Path | None  # where each stored file is written first, if anywhere
    advance: Advance
    sender: Sender | None = None
    is_kept: bool = True  # whether the stored files stay in `folder`
    earlier: Manifest | None = None  # whose cuts are followed

    def __post_init__(self) -> None:
        self._prefix = side_prefix(self.task_id, "public")
        self._turn = threading.Lock()

    def pack(self) -> StoredSide:
        if self.folder:
            self.folder.mkdir(exist_ok=True)
        loose = loose_files(self.side, self.shard_size)
        files = sorted(map(self._store_loose, loose), key=lambda file: file.path)
        paths = {file.path for file in loose}
        rest = (file for file in self.side if file.path not in paths)
        groups = split(rest, self.shard_size, self.earlier, MAX_SHARD_FILES)
        first = list(islice(groups, 2))
        store = partial(self._store_shard, is_only=len(first) == 1)
        shards, workers = [], MAX_CONCURRENT_SHARDS
        numbered = enumerate(chain((first.pop(0) for _ in range(len(first))), groups))
        with closing(thread_map(store, numbered, workers, ahead=workers - 1)) as stored:
            for shard in stored:
                shards.append(shard)
                self._checkpoint()
        return StoredSide("archive", self.shard_size, files, shards, self.side.empty_folders)

    def _store_loose(self, file: LazyFile) -> StoredFile:
        path = self._prefix + file.path
        if not (self.folder and self.is_kept):
            sha256 = file.digest(advance=self.advance)
        elif file.place and file.sha256:  # the recipe wrote it to scratch
            (target := self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            link_or_copy(file.place, target)
            sha256 = file.digest(advance=self.advance)
        else:
            size, sha256 = write_blocks(f"{self.folder}/{path}", file.blocks(), 0o666)
            _require_size(file, size)
            self.advance(size)
        stored = StoredFile(path=path, size=file.size, sha256=sha256)
        if self.sender:
            kept = self.folder / path if self.folder and self.is_kept else None
            self.sender.send(stored, kept or file._replace(sha256=sha256))
            self._checkpoint()
        return stored

    def _store_shard(self, numbered: tuple[int, Sequence[LazyFile]], is_only: bool) -> Shard:
        number, members = numbered
        digest, folders = ContentDigest(), self.side.empty_folders if number == 0 else []

        def on_packed(file: LazyFile, record: FileRecord) -> None:
            _require_size(file, record.size)
            digest.add(record)
            self.advance(file.size)

        blocks = partial(shard_blocks, members, methodcaller("blocks"), folders, self._prefix)
        local = self.folder / f"{number}.partial" if self.folder else None
        # With small files, threads would spend more time on passing the GIL than on their work.
        is_serial = sum(file.size for file in members) < SMALL_FILE_SIZE * len(members)
        with self._turn if is_serial else nullcontext():
            written = blocks(on_packed)
            size, sha256 = write_blocks(str(local), written, 0o666) if local else _hash(written)
        record = FileRecord(shard_name(self.task_id, digest.content, is_only), size, sha256)
        if self.sender and not is_only and not self.is_kept:
            record = self.sender.reusable.shard_with(digest.content) or record
        shard = describe_shard(record, members, digest.content)
        if local:
            local = local.rename(local.with_name(shard.path))
        if self.sender:
            self.sender.send(shard, local or LazyFile(shard.path, size, blocks, sha256))
        return shard

    def _checkpoint(self) -> None:
        if self.sender:
            self.sender.checkpoint()


@dataclass
class PackingPush(SidePush):
    """Sends each shard as it is finished. `kept` is what stays in the tree, if `keep` is set."""

    new: NewSide
    keep: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        new, earlier = self.new, self._earlier
        self.files, self.size = new, new.size
        self.kept: StoredSide | None = None
        earlier_size = earlier.shard_size if earlier and earlier.shards else None
        self._shard_size = (
            self.options.shard_size or earlier_size or default_shard_size(new.size, new.count)
        )
        if self.store.on_hub:
            loose = loose_files(new, self._shard_size)
            packed_size = new.size - sum(file.size for file in loose) + 768 * new.count
            check_hub_limits(loose, packed_size // self._shard_size, self._shard_size)

    def pending(self) -> list[int]:
        return [self.size]

    def _send_files(self, sender: Sender, upload: Upload) -> StoredSide:
        in_repo = self._same_side_in_repo()
        if in_repo and not self.keep:
            return in_repo
        folder: Path | None = self.tree.packed
        if not self.keep:  # a folder's scratch is in the repo, so its shards are only renamed
            is_small = self._shard_size <= SMALL_SHARD_SIZE
            folder = upload.scratch if is_small or not self.store.on_hub else None
        packer = Packer(
            self.task.id,
            self.new,
            self._shard_size,
            folder,
            sender.advance,
            sender=None if in_repo else sender,
            is_kept=self.keep,
            earlier=self._earlier,
        )
        stored = packer.pack()
        self.kept = stored if self.keep else None
        return in_repo or stored

    def _contents(self) -> Contents:
        return contents_of(self.task, self.new)

    def _same_side_in_repo(self) -> StoredSide | None:
        """The files are hashed first only if their count and size suggest that nothing is new."""
        new, earlier = self.new, self._earlier
        if not earlier or (earlier.file_count, earlier.size) != (new.count, new.size):
            return None
        if self.options.shard_size not in (None, earlier.shard_size):
            return None
        with closing(for_each_file(LazyFile.record, new, lambda file: file.size)) as records:
            return self._kept_side(ContentDigest(records).content)

    def _give_up(self, publisher: Publisher) -> None:
        """A raw file is checked only as it is read, and so after earlier shards were sent."""
        publisher.withdraw()


def contents_of(task: Task, side: NewSide) -> Contents:
    def open_file(path: str) -> IO[bytes]:
        if not (file := side.get(path)):
            raise FileNotFoundError(path)
        return cast(IO[bytes], SeekableReader(file))

    return describe_contents(task, side.sizes(), open_file)


def loose_files(side: NewSide, shard_size: int) -> list[LazyFile]:
    """The files that are stored as they are, in the order in which to read them."""
    large = side.with_size(lambda size: size > shard_size)
    return list({file.path: file for file in [*side.loose, *large]}.values())


def _hash(blocks: Iterator[bytes]) -> tuple[int, str]:
    digest, size = hashlib.sha256(), 0
    for block in blocks:
        raise_if_cancelled()
        digest.update(block)
        size += len(block)
    return size, digest.hexdigest()


def _require_size(file: LazyFile, size: int) -> None:
    if size != file.size:
        message = f"The raw file for {file.path} changed while it was read."
        raise DataError(message, hint="Run the command again.")
