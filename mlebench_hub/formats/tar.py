"""Tar streams of plain files, at the speed of GNU tar.

`tarfile` spends several times longer on a header than the disk does on a small file. This writes
the common header itself and reads what ustar, GNU and pax archives use for plain files.
"""

import tarfile
from collections.abc import Iterator
from typing import IO, NamedTuple
from zlib import adler32

from mlebench_hub.common.files import BLOCK

RECORD = 512
END = bytes(2 * RECORD)

_MODE_AND_OWNER = b"0000644\0" + b"0000000\0" * 2
_TIME = b"00000000000\0"
_TYPE_AND_MAGIC = (b"0" + bytes(100) + b"ustar\00000").ljust(RECORD - 156, b"\0")
_FIXED_SUM = sum(_MODE_AND_OWNER + _TIME + b" " * 8 + _TYPE_AND_MAGIC)
_MAX_OCTAL_SIZE = 8**11 - 1
_MAX_EXTENSION_SIZE = 1 << 20


class Member(NamedTuple):
    name: str
    size: int
    is_folder: bool
    blocks: Iterator[bytes]  # to be read before the next member is asked for


def file_header(name: str, size: int) -> bytes:
    """A header with no time and no owner."""
    encoded = name.encode()
    if len(encoded) > 100 or size > _MAX_OCTAL_SIZE:
        member = tarfile.TarInfo(name)
        member.size = size
        return member.tobuf(tarfile.GNU_FORMAT, "utf-8")
    octal_size = b"%011o\0" % size
    checksum = b"%06o\0 " % (_FIXED_SUM + sum(encoded) + sum(octal_size))
    fields = encoded.ljust(100, b"\0"), _MODE_AND_OWNER, octal_size, _TIME, checksum
    return b"".join(fields) + _TYPE_AND_MAGIC


def folder_header(name: str) -> bytes:
    member = tarfile.TarInfo(name)
    member.type, member.mode = tarfile.DIRTYPE, 0o755
    return member.tobuf(tarfile.GNU_FORMAT, "utf-8")


def padding(size: int) -> bytes:
    return bytes(-size % RECORD)


def read_members(stream: IO[bytes]) -> Iterator[Member]:
    """Yield the files and folders. Anything else, or any damage, raises `ValueError`."""
    overrides: dict[bytes, bytes] = {}
    while (header := _read_exactly(stream, RECORD)) != END[:RECORD]:
        name, size, kind = _parse_header(header)
        if kind in b"LxgK":
            overrides |= _read_extension(stream, size, kind)
            continue
        path = overrides.get(b"path", name).decode()
        size = int(overrides.get(b"size", size))
        if kind not in b"05\0" or size < 0 or any(b"sparse" in key for key in overrides):
            raise ValueError(f"{path!r} is a link or a special file")
        overrides = {}
        is_folder = kind == b"5" or path.endswith("/")
        blocks = _read_content(stream, 0 if is_folder else size)
        yield Member(path.rstrip("/") if is_folder else path, size, is_folder, blocks)
        for _ in blocks:
            pass


def _parse_header(header: bytes) -> tuple[bytes, int, bytes]:
    # The low half of Adler-32 is the sum of the bytes plus one, and far quicker than `sum`.
    checksum = sum((adler32(half) & 0xFFFF) - 1 for half in (header[:256], header[256:]))
    if checksum - sum(header[148:156]) + 8 * ord(" ") != _number(header[148:156]):
        raise ValueError("a header has a wrong checksum")
    name = header[:100].partition(b"\0")[0]
    if header[257:263] == b"ustar\0" and header[345]:
        name = header[345:500].partition(b"\0")[0] + b"/" + name
    return name, _number(header[124:136]), header[156:157]


def _number(field: bytes) -> int:
    if field[0] == 0x80:  # GNU's binary form, for 8 GiB and more
        return int.from_bytes(field[1:])
    digits = field.partition(b"\0")[0].strip()
    if digits.strip(b"01234567"):
        raise ValueError("it is not a tar archive, or a header is damaged")
    return int(digits or b"0", 8)


def _read_extension(stream: IO[bytes], size: int, kind: bytes) -> dict[bytes, bytes]:
    """What a GNU long name or a pax header says about the next member."""
    if size > _MAX_EXTENSION_SIZE:
        raise ValueError("an extended header is over the limit of 1 MiB")
    content = b"".join(_read_content(stream, size))
    if kind == b"L":
        return {b"path": content.rstrip(b"\0")}
    fields, position = {}, 0
    while kind == b"x" and position < size:  # records of the form `<length> <key>=<value>\n`
        start = content.index(b" ", position) + 1
        position += int(content[position:start])
        if position <= start:
            raise ValueError("an extended header is damaged")
        key, _, value = content[start : position - 1].partition(b"=")
        fields[key] = value
    return fields


def _read_content(stream: IO[bytes], size: int) -> Iterator[bytes]:
    for start in range(0, size, BLOCK):
        yield _read_exactly(stream, min(BLOCK, size - start))
    _read_exactly(stream, -size % RECORD)


def _read_exactly(stream: IO[bytes], size: int) -> bytes:
    content = stream.read(size)
    if len(content) < size:
        raise ValueError("it is cut short")
    return content
