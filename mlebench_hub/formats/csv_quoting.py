"""The two ways to write a cell that holds a carriage return but no other special character.

Python's `csv` left such a cell bare up to 3.11.7, and later releases quote it. We quote it too, but
a table with a published MD5 may have either form.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

from mlebench_hub.common.lazy_files import LazyFile

BLOCK_SIZE = 4 << 20


def row_blocks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """Read blocks that end where a row ends. There is at least one, and the last may be empty."""
    while True:
        pieces = [stream.read(size), stream.readline()]
        quotes = sum(piece.count(b'"') for piece in pieces)
        while quotes % 2 and pieces[-1]:
            pieces.append(stream.readline())
            quotes += pieces[-1].count(b'"')
        yield b"".join(pieces)
        if not pieces[-1]:
            return


def with_quoted_returns(rows: bytes, separator: str = ",") -> bytes:
    """Quote the bare cells that hold a carriage return. Rows that mostly end in CRLF are kept."""
    if b"\r" not in rows:
        return rows
    bare = b"".join(rows.split(b'"')[::2])
    if b"\r" not in bare or 2 * bare.count(b"\r\n") > bare.count(b"\n"):
        return rows
    return _cells(separator, quote="").sub(lambda cell: cell[2] or b'"%s"' % cell[1], rows)


def with_bare_returns(rows: bytes) -> bytes:
    """Remove the quotes that only a carriage return called for."""
    return _cells(",", quote='"').sub(rb"\1\2", rows) if b"\r" in rows else rows


def requoted(table: LazyFile, convert: Callable[[bytes], bytes]) -> Iterator[bytes]:
    with table.open() as stream:
        yield from map(convert, row_blocks(stream, BLOCK_SIZE))


def has_md5(table: LazyFile, convert: Callable[[bytes], bytes], md5: str) -> bool:
    """Whether the table has this MD5 once it is converted."""
    digest = hashlib.md5(usedforsecurity=False)
    for block in requoted(table, convert):
        digest.update(block)
    return digest.hexdigest() == md5


def has_return(table: LazyFile) -> bool:
    with table.open() as stream:
        return any(b"\r" in block for block in iter(partial(stream.read, BLOCK_SIZE), b""))


def _cells(separator: str, quote: str) -> re.Pattern[bytes]:
    """Group 1 is the text of such a cell between `quote`s. Group 2 is any other quoted cell."""
    edge = f"{re.escape(separator)}\n"
    with_return = rf'{quote}([^"{edge}\r]*+\r[^"{edge}]*+){quote}(?![^{edge}])'
    return re.compile(rf'(?<![^{edge}])(?:{with_return}|("(?:[^"]++|"")*+"))'.encode())
