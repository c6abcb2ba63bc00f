"""How much space an archive takes when it is unpacked, found without writing anything."""

import io
import lzma
import struct
import tarfile
import zipfile
import zlib
from collections import deque
from contextlib import suppress
from functools import partial
from typing import IO, TYPE_CHECKING

from mlebench_hub.common.files import BLOCK
from mlebench_hub.common.lazy_files import SizedStream
from mlebench_hub.common.space import Space

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

TAR_SAMPLE_SIZE = 16 << 20
INDEX_BLOCKS = 32  # enough for the index of 300,000 members
MAX_STREAMED_SIZE = 4 << 30  # a larger archive holds media, which hardly shrink
_DAMAGE = (ValueError, EOFError, struct.error, zlib.error, lzma.LZMAError)


def unpacked_space(name: str, size: int, stream: IO[bytes]) -> Space:
    """Exact for a zip or a 7z, and estimated for a tar. A damaged one is left to its reader."""
    with suppress(*_DAMAGE, zipfile.BadZipFile, tarfile.TarError):
        if not name.endswith((".zip", ".7z")):
            return _sampled_tar(size, stream)
        if stream.seekable() or size <= MAX_STREAMED_SIZE:
            seekable = stream if stream.seekable() else io.BufferedReader(_Ends(stream, size))
            sizes = _zip_sizes(seekable) if name.endswith(".zip") else _7z_sizes(seekable)
            return Space.of_files(sizes.values()) + Space.of_folders(sizes)
    return Space.of_files([size])


def _zip_sizes(stream: IO[bytes]) -> dict[str, int]:
    with zipfile.ZipFile(stream) as archive:
        return {one.filename: one.file_size for one in archive.infolist() if not one.is_dir()}


def _7z_sizes(stream: IO[bytes]) -> dict[str, int]:
    import py7zr

    try:
        with py7zr.SevenZipFile(stream) as archive:
            files = (one for one in archive.list() if not one.is_directory)
            return {one.filename: one.uncompressed or 0 for one in files}
    except (py7zr.exceptions.ArchiveError, py7zr.exceptions.PasswordRequired) as error:
        raise ValueError(error) from error


def _sampled_tar(size: int, stream: IO[bytes]) -> Space:
    """A tar has no index, so its first members stand for the rest."""
    sample, sizes = io.BytesIO(stream.read(TAR_SAMPLE_SIZE)), list[int]()
    is_whole, used = size <= TAR_SAMPLE_SIZE, 0
    with suppress(tarfile.ReadError), tarfile.open(fileobj=sample, mode="r|*") as archive:
        complete = 0
        for member in archive:
            complete, used = len(sizes), sample.tell()
            sizes += [member.size] if member.isfile() else []
    if is_whole and sizes:
        return Space.of_files(sizes)
    if not (sizes and complete):
        return Space.of_files([size])
    return Space.of_files(sizes[:complete]) * (size / used)


class _Ends(SizedStream, io.RawIOBase):
    """The start and the end of a stream that cannot seek, where archives have their index."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        super().__init__(size)
        self._head = stream.read(BLOCK)
        blocks = deque(iter(partial(stream.read, BLOCK), b""), INDEX_BLOCKS)
        self._tail = b"".join(blocks)

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target, start, part = memoryview(buffer).cast("B"), self._position, self._head
        if start >= len(self._head):
            start, part = start - (self._size - len(self._tail)), self._tail
        if start < 0:
            raise ValueError("the index is larger than what was kept")
        found = part[start : start + len(target)]
        target[: len(found)] = found
        self._position += len(found)
        return len(found)
