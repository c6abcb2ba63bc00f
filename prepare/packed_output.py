"""A public side that gets no tree. It only notes its files, which then go straight into shards."""

import hashlib
import heapq
import io
import itertools
import os
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import IO, TYPE_CHECKING

from mlebench_hub.common.files import BLOCK, create, read_blocks, safe_path
from mlebench_hub.common.lazy_files import LazyFile
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import DataError
from mlebench_hub.prepare.output import SideOutput
from mlebench_hub.prepare.source import File

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# What a recipe writes waits in scratch. Past this total, a large file is stored loose, and not kept
# at all if the recipe can write it again.
MAX_WAITING_SIZE = 300_000_000
LARGE_FILE_SIZE = 10_000_000
HEAD_SIZE = 4 * BLOCK  # of a file that is not kept, so that a look at its start costs nothing

Rewrite = Callable[[str], Iterator[bytes]]  # gives the content of a written file once more


class PackedSide(SideOutput):
    """The methods from `get` on are for the time after the recipe."""

    def __init__(self, scratch: Path, rewrite: Rewrite | None = None) -> None:
        super().__init__(scratch)
        self._rewrite = rewrite
        self._written: dict[str, LazyFile] = {}
        self._loose: dict[str, None] = {}  # in the order of writing
        self._folders: set[str] = set()
        self._waiting_size = 0
        self._numbers = itertools.count()
        self._small_files = scratch / "small-files"  # one after another, to need only one inode

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        is_repeated = safe_path(path) in self._written  # `rewrite` would give the first content
        self._loose.pop(path, None)
        with create(place := self._scratch / f"written-{next(self._numbers)}") as file:
            writer = _Writer(file)

            def on_write(size: int) -> None:
                if path in self._loose:
                    return
                self._waiting_size += size
                if writer.size >= LARGE_FILE_SIZE and self._waiting_size > MAX_WAITING_SIZE:
                    self._waiting_size -= writer.size
                    self._loose[path] = None
                    if self._rewrite and not is_repeated:
                        writer.keep_only_head()

            writer.on_write = on_write
            with io.BufferedWriter(writer, BLOCK) as stream:
                yield stream
        digests = writer.sha256.hexdigest(), writer.md5.hexdigest()
        if not writer.is_whole:
            blocks = partial(self._rewritten, path, place)
            self._written[path] = LazyFile(path, writer.size, blocks, *digests)
        elif writer.size < BLOCK:
            self._written[path] = LazyFile(path, writer.size, self._put_away(place), *digests)
        else:
            blocks = partial(read_blocks, place)
            self._written[path] = LazyFile(path, writer.size, blocks, *digests, place)

    def mkdir(self, path: str) -> None:
        self._folders.add(safe_path(path))

    def written(self, path: str) -> LazyFile | None:
        return self._written.get(path)

    def _rewritten(self, path: str, head: Path) -> Iterator[bytes]:
        assert self._rewrite
        yield from read_blocks(head)
        skipped = head.stat().st_size
        for block in self._rewrite(path):
            yield block[skipped:]
            skipped = max(0, skipped - len(block))

    def _put_away(self, place: Path) -> Callable[[], Iterator[bytes]]:
        with self._small_files.open("ab") as file:
            start, size = file.tell(), file.write(place.read_bytes())
        place.unlink()
        return partial(_read_part, self._small_files, start, size)

    def get(self, path: str) -> LazyFile | None:
        if path not in self._written and (copy := self._copies.get(path)):
            return LazyFile(path, copy.size, copy.blocks)
        return self._written.get(path)

    def names_in(self, folder: str) -> set[str]:
        prefix = f"{folder}/" if folder else ""
        paths = (path for path in (*self._written, *self._folders) if path.startswith(prefix))
        names = {path[len(prefix) :].partition("/")[0] for path in paths}
        return names | self._copies.names_in(prefix)

    def __iter__(self) -> Iterator[LazyFile]:
        copies = (
            LazyFile(path, size, file.blocks)
            for (path, file), size in zip(self._copies.items(), self._copy_sizes, strict=True)
            if path not in self._written
        )
        by_path = attrgetter("path")
        return iter(heapq.merge(copies, sorted(self._written.values(), key=by_path), key=by_path))

    def sizes(self) -> Iterator[tuple[str, int]]:
        copies = zip(self._copies, self._copy_sizes, strict=True)
        written = sorted((file.path, file.size) for file in self._written.values())
        return iter(heapq.merge((one for one in copies if one[0] not in self._written), written))

    def with_size(self, is_wanted: Callable[[int], bool]) -> list[LazyFile]:
        found = [file for file in self._written.values() if is_wanted(file.size)]
        if any(map(is_wanted, set(self._copy_sizes))):
            found += (one for one in self if is_wanted(one.size) and one.path not in self._written)
        return found

    @property
    def loose(self) -> list[LazyFile]:
        return [self._written[path] for path in self._loose]

    @cached_property
    def count(self) -> int:
        return len(self._copies) + len(self._written) - len(self._replaced_copies())

    @cached_property
    def size(self) -> int:
        written = sum(file.size for file in self._written.values())
        return sum(self._copy_sizes) + written - sum(one.size for one in self._replaced_copies())

    @property
    def empty_folders(self) -> list[str]:
        return sorted(self._folders - self._filled_folders, key=lambda folder: f"{folder}/")

    def check_paths(self) -> None:
        """Refuse what a disk would refuse, as the shards could never be unpacked."""
        if path := next(filter(self.get, sorted(self._filled_folders | self._folders)), None):
            message = f"The recipe wrote {quote(path)} both as a file and as a folder."
            raise DataError(message, hint="Give one of them another name.")

    @cached_property
    def _filled_folders(self) -> set[str]:
        paths, filled = itertools.chain(self._copies, self._written, self._folders), set[str]()
        for folder in {path.rpartition("/")[0] for path in paths}:
            while folder and folder not in filled:
                filled.add(folder)
                folder = folder.rpartition("/")[0]
        return filled

    @cached_property
    def _copy_sizes(self) -> "array[int]":
        return array("Q", (file.size for file in self._copies.values()))

    def _replaced_copies(self) -> list[File]:
        return list(filter(None, map(self._copies.get, self._written)))


class _Writer(io.RawIOBase):
    """Writes to a file, and keeps the digests that checks would otherwise read it again for."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.sha256, self.md5 = hashlib.sha256(), hashlib.md5(usedforsecurity=False)
        self.size = 0
        self.is_whole = True
        self.on_write: Callable[[int], None] = lambda _: None

    def writable(self) -> bool:
        return True

    def write(self, block: "ReadableBuffer") -> int:
        view = memoryview(block).cast("B")[: 4 * BLOCK]
        self.sha256.update(view)
        self.md5.update(view)
        if self.is_whole:
            self._file.write(view)
        self.size += len(view)
        self.on_write(len(view))
        return len(view)

    def keep_only_head(self) -> None:
        self._file.truncate(min(HEAD_SIZE, self.size))
        self.is_whole = False


def _read_part(path: Path, start: int, size: int) -> Iterator[bytes]:
    with path.open("rb", buffering=0) as file:
        yield os.pread(file.fileno(), size, start)
