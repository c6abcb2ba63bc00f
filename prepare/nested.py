"""Opening an archive inside the raw data. A zip or a tar is read in place, if that is quick."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mlebench_hub.common.files import BLOCK, as_stream, write_blocks
from mlebench_hub.prepare.spans import Span
from mlebench_hub.prepare.storage import FolderStorage, Storage, TarStorage, ZipStorage
from mlebench_hub.prepare.unpacking import decompressed_tar, index_tar, unpack_tar

MIN_STREAMED_SIZE = 4 << 20
MAX_COPIED_SIZE = 256 << 20
MIN_STREAMED_MEMBER_SIZE = 16_000


def is_streamed(size: int, member_count: int) -> bool:
    """Whether a compressed zip or tar is read in place. With tiny members, a copy is quicker."""
    has_large_members = size >= max(MIN_STREAMED_SIZE, member_count * MIN_STREAMED_MEMBER_SIZE)
    return has_large_members or size > MAX_COPIED_SIZE


def open_zip(outer: Storage, number: int, label: str, new_scratch: Callable[[], Path]) -> Storage:
    if is_streamed(outer.size(number), 0) or isinstance(outer, FolderStorage):
        storage = ZipStorage(span := outer.span(number), label)
        if not span.is_inflated or is_streamed(span.size, len(storage.paths)):
            return storage
    write_blocks(str(copy := new_scratch() / "zip"), outer.blocks(number), 0o600)
    return ZipStorage(copy, label)


def open_tar(outer: Storage, number: int, label: str, new_scratch: Callable[[], Path]) -> Storage:
    """A first read finds the members, and checks every CRC."""
    index = index_tar(as_stream(outer.blocks(number)), label)
    if index is None:
        unpack_tar(as_stream(outer.blocks(number)), folder := new_scratch(), label)
        return FolderStorage(folder)
    if is_streamed(index.size, len(index.members)):
        span = outer.span(number)
        return TarStorage(span.gunzipped(index.size) if index.is_gzip else span, index.members)
    with decompressed_tar(as_stream(outer.blocks(number))) as plain:
        blocks = iter(partial(plain.read, BLOCK), b"")
        write_blocks(str(copy := new_scratch() / "tar"), blocks, 0o600)
    return TarStorage(Span.of_file(copy), index.members)
