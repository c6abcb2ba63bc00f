"""Packing files into tar.zst shards, and unpacking them where they cannot do harm."""

import hashlib
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import repeat, takewhile
from pathlib import Path
from typing import TypeVar

import zstandard

from mlebench_hub.common.files import (
    BLOCK,
    FileRecord,
    as_stream,
    read_blocks,
    safe_path,
    write_blocks,
)
from mlebench_hub.common.lazy_files import LazyFile
from mlebench_hub.common.parallel import thread_map
from mlebench_hub.common.progress import Advance
from mlebench_hub.common.space import Space
from mlebench_hub.common.wording import quote
from mlebench_hub.datadir.layout import FILE_MODE, Side
from mlebench_hub.datadir.stamps import ContentDigest
from mlebench_hub.errors import DataError, RepoError
from mlebench_hub.formats import tar
from mlebench_hub.store.inventory import LocalFile

LEVEL, QUICK_LEVEL = 3, 1
LEVEL_FOR_COMPRESSED_DATA = -20  # little more than a copy, but tar's padding still shrinks
SAMPLE_COUNT, SAMPLE_SIZE = 16, 1 << 16
MAX_SAMPLE_COUNT = 256  # of small files
_PATH_CONFLICTS = (NotADirectoryError, IsADirectoryError, FileExistsError)


Member = TypeVar("Member", LocalFile, LazyFile)


def tar_size(size: int) -> int:
    return tar.RECORD + size + -size % tar.RECORD


def pack(
    root: Path,
    files: Sequence[LocalFile],
    folders: Sequence[str],
    prefix: str,
    target: Path,
    advance: Advance,
) -> tuple[FileRecord, ContentDigest]:
    """Write a shard of files on disk, hashing it and its members on the way."""
    digest = ContentDigest()

    def on_packed(file: LocalFile, record: FileRecord) -> None:
        check_unchanged(root, file, record)
        digest.add(record)
        advance(file.size)

    blocks = shard_blocks(files, partial(_read, root), folders, prefix, on_packed)
    return FileRecord(target.name, *write_blocks(str(target), blocks, 0o666)), digest


def shard_blocks(
    files: Sequence[Member],
    read: Callable[[Member], Iterator[bytes]],
    folders: Sequence[str],
    prefix: str,
    on_packed: Callable[[Member, FileRecord], None] | None = None,
) -> Iterator[bytes]:
    """The same files give the same bytes. They are hashed only if there is an `on_packed`."""
    level = _level_for(_sample(files, read))
    # With one or more threads, zstd works in the background and always gives the same bytes.
    compressor = zstandard.ZstdCompressor(level=level, write_checksum=True, threads=2)
    frame = compressor.chunker(chunk_size=BLOCK)  # `compressobj` lets the output pile up in zstd
    waiting = bytearray()
    for file in files:
        waiting += tar.file_header(prefix + file.path, file.size)
        digest, size = hashlib.sha256(), 0
        for block in read(file):
            if on_packed:
                digest.update(block)
            size += len(block)
            waiting += block
            if len(waiting) >= BLOCK:
                yield from frame.compress(waiting)
                waiting = bytearray()
        waiting += tar.padding(size)
        if on_packed:
            on_packed(file, FileRecord(file.path, size, digest.hexdigest()))
    waiting += b"".join(tar.folder_header(prefix + folder) for folder in folders) + tar.END
    yield from frame.compress(waiting)
    yield from frame.finish()  # type: ignore[no-untyped-call]


def _read(root: Path, file: LocalFile) -> Iterator[bytes]:
    return read_blocks(f"{root}/{file.path}")


def check_unchanged(root: Path, file: LocalFile, found: FileRecord) -> None:
    """Refuse to pass on a file that is being written to, or that the disk has damaged."""
    if found.size != file.size or (file.is_untouched and found.sha256 != file.recorded):
        raise DataError(
            f"{root / file.path} is damaged, or changed while it was read.",
            hint="Check the task with `mlebench-hub verify`, and push it again.",
        )


def packed_size(root: Path, files: Sequence[LocalFile]) -> int:
    """An estimate of the size of the shard of these files."""
    sample = _sample(files, partial(_read, root))
    ratio = len(zstandard.compress(sample, LEVEL)) / len(sample) if sample else 1
    return round(sum(file.size for file in files) * min(ratio, 1))


def _level_for(sample: bytes) -> int:
    """The quickest level that packs nearly as well. Names cannot tell: a DICOM may be anything."""
    if len(sample) < SAMPLE_SIZE:
        return LEVEL
    quick = len(zstandard.compress(sample, QUICK_LEVEL))
    if quick > 0.97 * len(sample):
        return LEVEL_FOR_COMPRESSED_DATA
    return LEVEL if len(zstandard.compress(sample, LEVEL)) < 0.95 * quick else QUICK_LEVEL


def _sample(files: Sequence[Member], read: Callable[[Member], Iterator[bytes]]) -> bytes:
    """Pieces that are spread evenly over the bytes, but each from a file's first MiB."""
    total = sum(file.size for file in files)
    count = min(MAX_SAMPLE_COUNT, SAMPLE_COUNT * SAMPLE_SIZE * len(files) // (total + 1))
    stride = total // max(SAMPLE_COUNT, count) + 1
    samples, position = [], stride // 2
    for file in files:
        if position < file.size:
            head = as_stream(read(file)).read(BLOCK)
        while position < file.size:
            start = min(position * len(head) // file.size, len(head) - SAMPLE_SIZE)
            samples.append(head[max(0, start) :][: min(SAMPLE_SIZE, stride)])
            position += stride
        position -= file.size
    return b"".join(samples)


def unpack(
    shard: Path,
    task_id: str,
    side: Side,
    into: Path,
    limit: Space,
    is_wanted: Callable[[str], bool],
) -> Iterator[FileRecord]:
    """Write a shard's wanted files below `into`, the side's folder, and nowhere else."""
    # We write the first prefix. The others are how people pack a task by hand.
    prefixes = [f"{top}{side}/" for top in (f"{task_id}/", f"{task_id}/prepared/", "prepared/", "")]
    size = 0
    try:
        with closing(decompressed(shard)) as blocks:
            stream = as_stream(blocks)
            for count, member in enumerate(tar.read_members(stream), 1):
                size += member.size
                if size > limit.size or count > limit.inodes:
                    raise ValueError("it unpacks to more than its stated size")
                path = _path_in_side(member, prefixes)
                if not (path and is_wanted(path)):
                    continue
                if member.is_folder:
                    os.makedirs(into / path, exist_ok=True)
                else:
                    written = write_blocks(f"{into}/{path}", member.blocks, FILE_MODE[side])
                    yield FileRecord(path, *written)
            stream.read(BLOCK)  # zstd checks its own checksum at the frame's end
    except (ValueError, zstandard.ZstdError, DataError, *_PATH_CONFLICTS) as error:
        reason = error.message.rstrip(".") if isinstance(error, DataError) else error
        raise RepoError(
            f"The archive {shard.name} is refused: {reason}.",
            hint="Ask the repo's owner to push the task again.",
        ) from None


def decompressed(shard: Path) -> Generator[bytes, None, None]:
    """zstd works a few blocks ahead, on another core than the one that writes the files."""
    decompressor = zstandard.ZstdDecompressor(max_window_size=2**31)
    with shard.open("rb") as file:
        frames = decompressor.stream_reader(file, read_size=BLOCK, read_across_frames=True)
        with closing(thread_map(frames.read, repeat(BLOCK), workers=1)) as blocks:
            yield from takewhile(bool, blocks)


def _path_in_side(member: tar.Member, prefixes: list[str]) -> str | None:
    """None for the folders that lead down to the side."""
    name = member.name.removeprefix("./")
    for prefix in prefixes:
        if name.startswith(prefix):
            return safe_path(name[len(prefix) :])
    is_parent = name == "." or any(prefix.startswith(f"{name}/") for prefix in prefixes)
    if member.is_folder and is_parent:
        return None
    raise ValueError(f"{quote(member.name)} lies outside {prefixes[0]}")
