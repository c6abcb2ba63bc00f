"""Where raw files are read from: a folder, a tar, or a zip of millions of members.

All kinds address their files by number, in the sorted order of `paths`. Any thread may read.
"""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple, cast

from isal import igzip_lib, isal_zlib

from mlebench_hub.common.files import BLOCK, read_blocks, safe_path
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import DataError
from mlebench_hub.prepare.path_index import PathIndex
from mlebench_hub.prepare.spans import Span

# The layout of a zip is that of PKWARE's APPNOTE.TXT.
_END = struct.Struct("<10xHII2x")  # entry count, directory size, directory offset
_END_64 = struct.Struct("<32xQQQ")
_LOCATOR_64_SIZE = 20
_MAX_COMMENT_SIZE = 0xFFFF
_DIRECTORY_ENTRY = struct.Struct("<4s4xHH4xIIIHHH8xI")
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # signature, name length, extra length
_MAX_HEADER_SIZE = _LOCAL_HEADER.size + 4096  # no path on a disk is longer
_MAX_SMALL_SIZE = 1 << 14  # packed; it cannot inflate to more than 17 MB
_IN_ZIP64_FIELD = 0xFFFFFFFF
_STORED, _DEFLATED = 0, 8
_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800

InflateError = cast(type[Exception], isal_zlib.error)  # its stub calls it an instance
_UNREADABLE = (InflateError, struct.error, ValueError, OverflowError)


class FolderStorage:
    def __init__(self, root: Path) -> None:
        self.root = root
        start = len(os.path.join(root, ""))
        index = PathIndex(
            (os.path.join(folder, name)[start:], 0)
            for folder, _, names in os.walk(root, followlinks=True, onerror=_reraise)
            for name in names
        )
        self.paths, _ = index.in_order()

    def size(self, number: int) -> int:
        return os.path.getsize(f"{self.root}/{self.paths[number]}")

    def blocks(self, number: int) -> Iterator[bytes]:
        return read_blocks(f"{self.root}/{self.paths[number]}")

    def span(self, number: int) -> Span:
        return Span.of_file(self.root / self.paths[number])


class TarStorage:
    def __init__(self, tar: Span, members: dict[str, tuple[int, int]]) -> None:
        self._tar, self._places = tar, list(members.values())
        self.paths, self._numbers = PathIndex(
            (path, n) for n, path in enumerate(members)
        ).in_order()

    def size(self, number: int) -> int:
        return self._places[self._numbers[number]][1]

    def blocks(self, number: int) -> Iterator[bytes]:
        return self.span(number).blocks()

    def span(self, number: int) -> Span:
        return self._tar.part(*self._places[self._numbers[number]])


class _Member(NamedTuple):
    size: int
    packed_size: int
    offset: int
    crc: int
    method: int
    name_crc: int  # no checksum covers a name, but the local header repeats it


_MEMBER = struct.Struct("<QQQIBI")


class ZipStorage:
    """Keeps the names and 41 bytes per member, and reads by offset.

    `zipfile` takes 600 bytes per member for its index, and one lock for all reads.
    """

    def __init__(self, source: Path | Span, label: str) -> None:
        source = Span.of_file(source) if isinstance(source, Path) else source
        self._label = label
        self._source, self._read = source, source.read
        self._members = bytearray()
        try:
            with source.open() as stream:
                # Of two members with one name the later wins, as when unzipping.
                index = PathIndex(self._index(stream))
        except (struct.error, ValueError, OverflowError):
            raise self._damaged("it is cut short, or not a zip") from None
        self.paths, self._starts = index.in_order()

    def size(self, number: int) -> int:
        size: int = _MEMBER.unpack_from(self._members, self._starts[number])[0]
        return size

    def blocks(self, number: int) -> Iterator[bytes]:
        fields = _MEMBER.unpack_from(self._members, self._starts[number])
        size, packed_size, offset, crc, method, name_crc = fields
        if packed_size <= _MAX_SMALL_SIZE:  # in one step, which takes half the time
            try:
                start = self._read(_MAX_HEADER_SIZE + packed_size, offset)
                header_size = _header_size(start, name_crc)
                content = start[header_size : header_size + packed_size]
                if method == _DEFLATED:
                    content = isal_zlib.decompress(content, -15, min(size + 1, BLOCK))
                if len(content) == size and isal_zlib.crc32(content) == crc:
                    return iter((content,))
            except _UNREADABLE:
                pass  # the other way says what is wrong
        return self._checked_blocks(number, _Member._make(fields))

    def _checked_blocks(self, number: int, member: _Member) -> Iterator[bytes]:
        packed = self._packed_blocks(member)
        crc = size = 0
        try:
            for block in _inflate(packed, member.size) if member.method == _DEFLATED else packed:
                crc = isal_zlib.crc32(block, crc)
                size += len(block)
                if size > member.size:
                    break
                yield block
        except _UNREADABLE:
            raise self._damaged(f"{quote(self.paths[number])} cannot be unpacked") from None
        if (crc, size) != (member.crc, member.size):
            raise self._damaged(f"{quote(self.paths[number])} fails its CRC check")

    def span(self, number: int) -> Span:
        """Unlike `blocks`, it may not check the CRC."""
        member = _Member._make(_MEMBER.unpack_from(self._members, self._starts[number]))
        try:
            start = _header_size(self._read(_MAX_HEADER_SIZE, member.offset), member.name_crc)
            packed = self._source.part(member.offset + start, member.packed_size)
            return (
                packed.inflated(member.size, member.crc) if member.method == _DEFLATED else packed
            )
        except (struct.error, ValueError):
            raise self._damaged(f"{quote(self.paths[number])} cannot be unpacked") from None

    def _packed_blocks(self, member: _Member) -> Iterator[bytes]:
        # One read gives most members whole. Every read releases the GIL, which is slow to regain.
        length = _MAX_HEADER_SIZE + min(member.packed_size, BLOCK)
        start = self._read(length, member.offset)
        header_size = _header_size(start, member.name_crc)
        yield (block := start[header_size : header_size + member.packed_size])
        position = member.offset + header_size + len(block)
        end = member.offset + header_size + member.packed_size
        while position < end:
            block = self._read(min(BLOCK, end - position), position)
            if not block:
                raise ValueError("the file ends early")
            position += len(block)
            yield block

    def _index(self, stream: IO[bytes]) -> Iterator[tuple[str, int]]:
        """Append each file's fields to `_members`, and yield its name and where they start."""
        count, remaining, shift = _seek_directory(stream)
        directory_start = stream.tell()
        while remaining > 0:
            entry = _DIRECTORY_ENTRY.unpack(stream.read(_DIRECTORY_ENTRY.size))
            signature, flags, method, crc, packed_size, size, *lengths, offset = entry
            if signature != b"PK\x01\x02":
                raise ValueError("no directory entry")
            raw_name, extra, _ = map(stream.read, lengths)
            remaining -= _DIRECTORY_ENTRY.size + sum(lengths)
            count -= 1
            is_utf8 = flags & _UTF8_FLAG or raw_name.isascii()
            name = raw_name.decode("utf-8" if is_utf8 else "cp437").removeprefix("./")
            if not name or name.endswith("/"):
                continue
            if flags & _ENCRYPTED_FLAG or method not in (_STORED, _DEFLATED):
                raise DataError(
                    f"{quote(name)} in {self._label} is encrypted, or packed in an unusual way.",
                    hint="Unpack the zip into the task's raw/ folder, and run the command again.",
                )
            if _IN_ZIP64_FIELD in (size, packed_size, offset):
                size, packed_size, offset = _widen((size, packed_size, offset), extra)
            offset += shift
            if offset + packed_size > directory_start:
                raise ValueError("a member ends after the directory starts")
            yield safe_path(name), len(self._members)
            name_crc = isal_zlib.crc32(raw_name)
            self._members += _MEMBER.pack(size, packed_size, offset, crc, method, name_crc)
        if count > 0:  # fewer are declared where a writer's 16 bits overflowed
            raise ValueError("entries are missing")

    def _damaged(self, reason: str) -> DataError:
        return DataError(
            f"{self._label} is damaged: {reason}.",
            hint="Replace it with a good copy, or move it away to have it downloaded again.",
        )


Storage = FolderStorage | TarStorage | ZipStorage


def open_storage(location: Path, label: str) -> Storage:
    return FolderStorage(location) if location.is_dir() else ZipStorage(location, label)


def _header_size(start: bytes, name_crc: int) -> int:
    signature, name_length, extra_length = _LOCAL_HEADER.unpack_from(start)
    name = start[_LOCAL_HEADER.size : _LOCAL_HEADER.size + name_length]
    if signature != b"PK\x03\x04" or isal_zlib.crc32(name) != name_crc:
        raise ValueError("not this member's local header")
    return int(_LOCAL_HEADER.size + name_length + extra_length)


def _reraise(error: OSError) -> None:
    raise error  # an unreadable folder would otherwise look empty


def _seek_directory(stream: IO[bytes]) -> tuple[int, int, int]:
    """Go to the central directory. Returns its entry count and size, and the zip's own offset."""
    trailers = _END_64.size + _LOCATOR_64_SIZE + _END.size + _MAX_COMMENT_SIZE
    tail_start = stream.seek(max(0, stream.seek(0, os.SEEK_END) - trailers))
    tail = stream.read()
    end = tail.rindex(b"PK\x05\x06", 0, len(tail) - _END.size + 4)
    count, size, offset = _END.unpack_from(tail, end)
    end_64 = end - _LOCATOR_64_SIZE - _END_64.size
    if end_64 >= 0 and tail.startswith(b"PK\x06\x06", end_64):
        end = end_64
        count, size, offset = _END_64.unpack_from(tail, end)
    start = tail_start + end - size
    if start < offset:
        raise ValueError("the start of the file is missing")
    stream.seek(start)
    return count, size, start - offset


def _widen(values: tuple[int, ...], extra: bytes) -> Iterator[int]:
    """Replace the values that did not fit in 32 bits by those in the zip64 extra field."""
    position = 0
    while (header := struct.unpack_from("<HH", extra, position))[0] != 1:
        position += 4 + header[1]
    position += 4
    for value in values:
        if value == _IN_ZIP64_FIELD:
            (value,) = struct.unpack_from("<Q", extra, position)
            position += 8
        yield value


def _inflate(packed: Iterator[bytes], size: int) -> Iterator[bytes]:
    limit = min(size + 1, 4 * BLOCK)  # isal allocates this much, however little comes out
    inflater = igzip_lib.IgzipDecompressor()
    for block in packed:
        if inflater.eof:
            break
        yield inflater.decompress(block, limit)
        while not inflater.eof and (more := inflater.decompress(b"", limit)):
            yield more
