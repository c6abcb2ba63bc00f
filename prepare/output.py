"""What a recipe writes to: the two sides of a tree that is being built."""

import heapq
import io
import shutil
import tempfile
from abc import abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, cast

from mlebench_hub.common.files import (
    BLOCK,
    FileRecord,
    HashingWriter,
    create,
    digest_of,
    safe_path,
    write_blocks,
)
from mlebench_hub.common.lazy_files import LazyFile
from mlebench_hub.common.parallel import for_each_file
from mlebench_hub.common.progress import Advance
from mlebench_hub.common.space import Space, require_space
from mlebench_hub.datadir.layout import FILE_MODE, Side, Tree
from mlebench_hub.datadir.stamps import space_for_listing
from mlebench_hub.formats import csv_quoting
from mlebench_hub.prepare.archives import PatchableWriter, new_archive
from mlebench_hub.prepare.destination import Destination
from mlebench_hub.prepare.source import File


class SideOutput(Destination):
    """The public or the private side, in whatever form it is stored."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self._scratch = scratch

    @abstractmethod
    def written(self, path: str) -> LazyFile | None:
        """The file that the recipe wrote to this path, if any. Copies do not count."""

    @contextmanager
    def archive(
        self, path: str, *, compress: bool = True, gzipped: bool = False
    ) -> Iterator[Destination]:
        """Write an archive in a `with` block.

        Args:
            path: Its suffix chooses the format: ".zip", ".7z", or else tar.
            compress: Compress the members of a zip, a 7z or a gzipped tar.
            gzipped: Wrap a tar in gzip. The suffix alone does not do that.

        Returns:
            A context manager for the archive, which has the same methods for writing.
        """
        name = path.rpartition("/")[2]
        with (
            self._open_archive(path) as stream,
            closing(new_archive(name, stream, self._scratch, compress, gzipped)) as archive,
        ):
            yield archive
            self._require_space(archive.space_for_copies(), f"Writing {name}")
            archive.write_copies(name)

    def quote_as_published(self, path: str, md5: str) -> None:
        """Write a table's carriage returns without quotes, if only that gives its published MD5."""
        table, bare = self.written(path), csv_quoting.with_bare_returns
        if not (table and path.endswith(".csv")) or table.md5 == md5:
            return
        is_candidate = csv_quoting.has_return(table) and table.digest("md5") != md5
        if is_candidate and csv_quoting.has_md5(table, bare, md5):
            with tempfile.TemporaryFile(dir=self._scratch) as requoted:
                requoted.writelines(csv_quoting.requoted(table, bare))
                requoted.seek(0)
                with self.open(path) as stream:
                    shutil.copyfileobj(requoted, stream)

    @contextmanager
    def _open_archive(self, path: str) -> Iterator[IO[bytes]]:
        with self.open(path) as stream, closing(PatchableWriter(stream, self._scratch)) as writer:
            yield cast(IO[bytes], writer)

    def _require_space(self, needed: Space, job: str) -> None:
        """A side that is not written to a tree may need no room for its archives."""


class SideFolder(SideOutput):
    """`public/` or `private/`. It records the size and SHA-256 of each file as it is written."""

    def __init__(self, tree: Tree, side: Side, scratch: Path) -> None:
        super().__init__(scratch)
        self._root = tree.make_side(side)
        self._mode = FILE_MODE[side]
        self._written: dict[str, FileRecord] = {}

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with create(self._place(path), self._mode) as file:
            hashing = HashingWriter(file)
            with io.BufferedWriter(hashing, BLOCK) as stream:
                yield stream
        self._written[path] = hashing.record(path)

    def mkdir(self, path: str) -> None:
        self._place(path).mkdir(exist_ok=True)

    def written(self, path: str) -> LazyFile | None:
        return LazyFile.on_disk(self._root / path, path) if path in self._written else None

    @contextmanager
    def _open_archive(self, path: str) -> Iterator[IO[bytes]]:
        with create(place := self._place(path), self._mode) as file:
            yield file
        self._written[path] = FileRecord(path, place.stat().st_size, digest_of(place))

    def _require_space(self, needed: Space, job: str) -> None:
        require_space(self._root, needed, job)

    def space_for_copies(self) -> Space:
        files = Space.of_files(file.size for file in self._copies.values())
        return files + Space.of_folders(self._copies) + space_for_listing(files.inodes)

    def finish(self, advance: Advance) -> Generator[FileRecord, None, None]:
        """Make the copies, on all cores, and yield every file of the side in sorted order."""

        def copy(entry: tuple[str, File]) -> FileRecord:
            path, file = entry
            size, sha256 = write_blocks(f"{self._root}/{path}", file.blocks(), self._mode)
            advance(size)
            return FileRecord(path, size, sha256)

        copies = (entry for entry in self._copies.items() if entry[0] not in self._written)
        with closing(for_each_file(copy, copies, lambda entry: entry[1].size)) as copied:
            yield from heapq.merge(sorted(self._written.values()), copied)

    def _place(self, path: str) -> Path:
        place = self._root / safe_path(path)
        place.parent.mkdir(parents=True, exist_ok=True)
        return place


class Output:
    """Where a recipe writes: `public` is what an agent sees, and `private` holds the answers."""

    def __init__(self, public: SideOutput, private: SideOutput) -> None:
        self.public = public
        self.private = private
        self.warnings: list[str] = []  # for whoever prepares the task
        self.leak: str | None = None  # see `DataVersion`
