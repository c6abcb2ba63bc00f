"""What a recipe writes to: the two sides of a tree that is being built."""

import heapq
import io
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from mlebench_hub.common.files import (
    BLOCK,
    FileRecord,
    HashingWriter,
    create,
    digest_of,
    safe_path,
    write_blocks,
)
from mlebench_hub.common.parallel import for_each_file
from mlebench_hub.common.progress import Advance
from mlebench_hub.common.space import Space
from mlebench_hub.datadir.layout import FILE_MODE, Side, Tree
from mlebench_hub.datadir.stamps import space_for_listing
from mlebench_hub.formats import csv_quoting
from mlebench_hub.prepare.archives import new_archive
from mlebench_hub.prepare.destination import Destination
from mlebench_hub.prepare.source import File


class SideFolder(Destination):
    """`public/` or `private/`. It records the size and SHA-256 of each file as it is written."""

    def __init__(self, tree: Tree, side: Side, scratch: Path) -> None:
        super().__init__()
        self._root = tree.make_side(side)
        self._mode = FILE_MODE[side]
        self._scratch = scratch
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
        place = self._place(path)
        create(place, self._mode).close()
        with closing(new_archive(place, self._scratch, compress, gzipped)) as archive:
            yield archive
            archive.write_copies(place)
        self._written[path] = FileRecord(path, place.stat().st_size, digest_of(place))

    def quote_as_published(self, path: str, md5: str) -> None:
        """Write a table's carriage returns without quotes, if only that gives its published MD5."""
        table, bare = self._root / path, csv_quoting.with_bare_returns
        if not (path.endswith(".csv") and path in self._written and csv_quoting.has_return(table)):
            return
        if digest_of(table, "md5") != md5 and csv_quoting.has_md5(table, bare, md5):
            quoted = table.rename(self._scratch / "quoted.csv")
            with self.open(path) as stream:
                stream.writelines(csv_quoting.requoted(quoted, bare))
            quoted.unlink()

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

    def __init__(self, tree: Tree, scratch: Path) -> None:
        self.public = SideFolder(tree, "public", scratch)
        self.private = SideFolder(tree, "private", scratch)
        self.warnings: list[str] = []  # for whoever prepares the task
