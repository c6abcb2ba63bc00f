"""Files that need not be on disk: a member of an archive, or bytes that can be made again."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from mlebench_hub.common.files import FileRecord, as_stream, read_blocks
from mlebench_hub.common.progress import Advance
from mlebench_hub.errors import DataError


class LazyFile(NamedTuple):
    path: str
    size: int
    blocks: Callable[[], Iterator[bytes]]  # each call starts at the first byte
    sha256: str | None = None  # if it is known already
    md5: str | None = None
    place: Path | None = None  # if it is a file of its own on disk

    @classmethod
    def on_disk(cls, place: Path, path: str) -> "LazyFile":
        return cls(path, place.stat().st_size, partial(read_blocks, place), place=place)

    def open(self) -> IO[bytes]:
        return as_stream(self.blocks())

    def digest(self, algorithm: str = "sha256", advance: Advance = lambda _: None) -> str:
        if known := self.md5 if algorithm == "md5" else self.sha256:
            advance(self.size)
            return known
        digest = hashlib.new(algorithm, usedforsecurity=False)
        for block in self.blocks():
            digest.update(block)
            advance(len(block))
        return digest.hexdigest()

    def record(self) -> FileRecord:
        return FileRecord(self.path, self.size, self.digest())

    def checked_blocks(self) -> Iterator[bytes]:
        """The blocks, of which the last comes only if the file still has its `sha256`."""
        digest, last = hashlib.sha256(), b""
        for block in filter(None, self.blocks()):
            yield last
            digest.update(last := block)
        if self.sha256 not in (None, digest.hexdigest()):
            raise DataError(
                f"{self.path} had other content when it was read or written a second time.",
                hint="Check that the raw data stays as it is, and that the recipe seeds every "
                "random choice. Or leave out --clean.",
            )
        yield last


class LazyFolder(Protocol):
    """The files below a folder, whether they are on disk, in shards or yet to be written."""

    def get(self, path: str) -> LazyFile | None: ...

    def names_in(self, folder: str) -> set[str]:
        """The files and folders directly in a folder. The top one is ""."""


class DiskFolder(NamedTuple):
    root: Path

    def get(self, path: str) -> LazyFile | None:
        return LazyFile.on_disk(self.root / path, path) if (self.root / path).is_file() else None

    def names_in(self, folder: str) -> set[str]:
        return set(os.listdir(self.root / folder)) if (self.root / folder).is_dir() else set()


class SizedStream(io.IOBase):
    """The position in a read-only stream of a known size. A subclass adds the reading."""

    def __init__(self, size: int) -> None:
        self._size, self._position = size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position


class SeekableReader(SizedStream, io.BufferedIOBase):
    """A lazy file for a library that must seek. Going back past one block reads from the start."""

    def __init__(self, file: LazyFile) -> None:
        super().__init__(file.size)
        self._file = file
        self._blocks, self._block, self._block_start = file.checked_blocks(), b"", 0

    def read(self, size: int | None = -1) -> bytes:
        end = self._file.size
        end = end if size is None or size < 0 else min(end, self._position + size)
        if self._position < min(self._block_start, end):
            self._blocks, self._block, self._block_start = self._file.checked_blocks(), b"", 0
        pieces = []
        while self._position < end:
            while self._position >= self._block_start + len(self._block):
                self._block_start += len(self._block)
                self._block = next(self._blocks)
            start = self._position - self._block_start
            pieces.append(self._block[start : end - self._block_start])
            self._position += len(pieces[-1])
        if pieces and end == self._file.size:
            for _ in self._blocks:  # it may have grown, which only its end shows
                pass
        return b"".join(pieces)
