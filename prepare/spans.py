"""Bytes that can be read at any offset: a file, a part of one, or what a compressed part holds."""

import io
import os
import struct
import threading
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mlebench_hub.common.files import BLOCK
from mlebench_hub.common.lazy_files import SizedStream
from mlebench_hub.common.parallel import raise_if_cancelled

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# Inflating can start again at each of these points. Memory grows with their number, and the cost of
# one read with their distance. Making a point costs as much as inflating about 200 kB.
MAX_SEEK_POINTS = 1 << 16
MIN_SEEK_DISTANCE = 1 << 18

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"


class Span(NamedTuple):
    size: int
    read: Callable[[int, int], bytes]  # takes a length and an offset, in any thread
    is_inflated: bool = False  # a read then costs about a millisecond, however short it is

    @classmethod
    def of_file(cls, path: Path) -> "Span":
        descriptor = os.open(path, os.O_RDONLY)
        read = partial(os.pread, descriptor)
        weakref.finalize(read, os.close, descriptor)
        return cls(os.fstat(descriptor).st_size, read)

    def part(self, start: int, size: int) -> "Span":
        def read(length: int, offset: int) -> bytes:
            return self.read(max(0, min(length, size - offset)), start + offset)

        return Span(size, read, self.is_inflated)

    def blocks(self) -> Iterator[bytes]:
        return (self.read(BLOCK, offset) for offset in range(0, self.size, BLOCK))

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(_Reader(self), 1 << 16)

    def inflated(self, size: int, crc: int) -> "Span":
        """The content of a zip's deflated member. Reading raises `ValueError` if it is damaged."""
        trailer, end = struct.pack("<II", crc, size % 2**32), len(_GZIP_HEADER) + self.size

        def read(length: int, offset: int) -> bytes:
            if offset < len(_GZIP_HEADER):
                return _GZIP_HEADER[offset:][:length]
            if offset < end:
                return self.read(length, offset - len(_GZIP_HEADER))
            return trailer[offset - end :][:length]

        return Span(end + len(trailer), read).gunzipped(size)

    def gunzipped(self, size: int) -> "Span":
        """What lies before an offset is inflated once, but not kept, on the way to it."""
        from rapidgzip import RapidgzipFile

        source, lock = _Reader(self), threading.Lock()
        distance = max(MIN_SEEK_DISTANCE, self.size // MAX_SEEK_POINTS)
        buffered = io.BufferedReader(source, 1 << 16)  # it fills every read, as rapidgzip expects
        file = RapidgzipFile(buffered, parallelization=1, chunk_size=distance)

        def read(length: int, offset: int) -> bytes:
            wanted = max(0, min(length, size - offset))
            content = bytearray(wanted)
            with lock:
                try:
                    file.seek(offset)
                    count = file.readinto(content) if wanted else 0
                except Exception as error:  # it has its own words for an error of the source
                    raise source.error or ValueError(error) from None
            if count < wanted:
                raise ValueError("it ends early")
            return bytes(content)

        weakref.finalize(read, file.close)
        return Span(size, read, is_inflated=True)


class _Reader(SizedStream, io.RawIOBase):
    def __init__(self, span: Span) -> None:
        super().__init__(span.size)
        self._span = span
        self.error: BaseException | None = None

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer).cast("B")
        try:
            raise_if_cancelled()
            block = self._span.read(len(target), self._position)
        except BaseException as error:
            self.error = error
            raise
        target[: len(block)] = block
        self._position += len(block)
        return len(block)
