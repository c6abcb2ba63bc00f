"""Careful file handling: safe names, atomic writes, digests and walks."""

import hashlib
import io
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

from mlebench_hub.common.parallel import raise_if_cancelled
from mlebench_hub.common.progress import Advance
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import DataError, UsageError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

BLOCK = 1 << 20
MAX_TEXT_FILE_SIZE = 64 << 20


class FileRecord(NamedTuple):
    path: str
    size: int
    sha256: str


def safe_path(path: str) -> str:
    """Return a relative path unchanged, or refuse it if it could lead out of its folder."""
    enclosed = f"/{path}/"
    if "//" in enclosed or "/../" in enclosed or "/./" in enclosed or "\0" in path or "\n" in path:
        raise DataError(
            f"The path {quote(path)} is unsafe: it could lead outside its folder.",
            hint="Get the data again from a source that you trust.",
        )
    return path


def read_user_text(path: Path) -> str:
    """Read a list or a config that a person saved, with or without a BOM or CRLF."""
    try:
        with path.open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_TEXT_FILE_SIZE + 1)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text.", hint="Save it as UTF-8.") from None
    except OSError as error:
        message = f"Cannot read {path}: {str(error.strerror).lower()}."
        raise UsageError(message, hint="Check the path.") from None
    if len(text) > MAX_TEXT_FILE_SIZE:
        raise UsageError(f"{path} is over the limit of 64 MiB.", hint="Check the path.")
    return text


@contextmanager
def atomic_writer(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Write a file that appears either complete or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{secrets.token_hex(8)}")
    try:
        with create(partial, mode) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    with atomic_writer(path, mode) as stream:
        stream.write(content)


def create(path: Path, mode: int = 0o666) -> IO[bytes]:
    """Open a new file that has its permissions from the start."""
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, mode))


def write_blocks(path: str, blocks: Iterable[bytes], mode: int) -> tuple[int, str]:
    """Write one of very many files, creating its folder if needed. Returns size and SHA-256."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    try:
        descriptor = os.open(path, flags, mode)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        descriptor = os.open(path, flags, mode)
    digest, size = hashlib.sha256(), 0
    try:
        for block in blocks:
            raise_if_cancelled()
            digest.update(block)
            size += len(block)
            while block:
                block = block[os.write(descriptor, block) :]
    finally:
        os.close(descriptor)
    return size, digest.hexdigest()


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """Make a hard link, or a copy if the file system or the file's owner does not allow one."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def read_blocks(path: str | Path) -> Iterator[bytes]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        while block := os.read(descriptor, BLOCK):
            raise_if_cancelled()
            yield block
    finally:
        os.close(descriptor)


def digest_of(
    path: str | Path, algorithm: str = "sha256", advance: Advance | None = None, header: bytes = b""
) -> str:
    digest = hashlib.new(algorithm, header, usedforsecurity=False)
    for block in read_blocks(path):
        digest.update(block)
        if advance:
            advance(len(block))
    return digest.hexdigest()


def as_stream(blocks: Iterator[bytes]) -> IO[bytes]:
    """Wrap blocks of bytes in a readable stream that cannot seek."""
    return io.BufferedReader(_BlockReader(blocks), BLOCK)


class _BlockReader(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer).cast("B")
        self._rest = self._rest or memoryview(next(self._blocks, b""))
        count = min(len(target), len(self._rest))
        target[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


class HashingWriter(io.RawIOBase):
    """Passes bytes on to a stream, and keeps their count and SHA-256."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._digest = hashlib.sha256()
        self._size = 0

    def writable(self) -> bool:
        return True

    def write(self, block: "ReadableBuffer") -> int:
        self._digest.update(block)
        written = self._stream.write(block)
        self._size += written
        return written

    def record(self, path: str) -> FileRecord:
        return FileRecord(path, self._size, self._digest.hexdigest())


def walk(root: Path, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield the files, links and empty folders below `root`, by relative path in sorted order."""
    with os.scandir(root / prefix) as scan:
        entries = {
            f"{entry.name}/" if entry.is_dir(follow_symlinks=False) else entry.name: entry
            for entry in scan
        }
    for name in sorted(entries):
        is_leaf = True
        if name.endswith("/"):
            for found in walk(root, prefix + name):
                is_leaf = False
                yield found
        if is_leaf:
            yield prefix + entries[name].name, entries[name]


def has_files(folder: Path) -> bool:
    return any(names for _, _, names in os.walk(folder, followlinks=True))


def real_path(path: Path | str) -> Path:
    """Like `Path.resolve`, but a loop of links is no error."""
    return Path(os.path.realpath(path))
