"""Packing files into tar.zst shards, and unpacking them where they cannot do harm."""

import hashlib
import io
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import repeat, takewhile
from pathlib import Path
from typing import IO, cast

import zstandard

from mlebench_hub.common.files import (
    BLOCK,
    FileRecord,
    HashingWriter,
    as_stream,
    create,
    read_blocks,
    safe_path,
    write_blocks,
)
from mlebench_hub.common.parallel import thread_map
from mlebench_hub.common.progress import Advance
from mlebench_hub.common.space import Space
from mlebench_hub.common.wording import quote
from mlebench_hub.datadir.layout import FILE_MODE, Side
from mlebench_hub.datadir.stamps import ContentDigest
from mlebench_hub.errors import DataError, RepoError
from mlebench_hub.formats import tar
from mlebench_hub.store.inventory import LocalFile

LEVEL = 3
LEVEL_FOR_COMPRESSED_DATA = -20  # little more than a copy, but tar's padding still shrinks
SAMPLE_COUNT, SAMPLE_SIZE = 16, 1 << 16
_PATH_CONFLICTS = (NotADirectoryError, IsADirectoryError, FileExistsError)


def tar_size(file: LocalFile) -> int:
    return tar.RECORD + file.size + -file.size % tar.RECORD


def pack(
    root: Path,
    files: Sequence[LocalFile],
    folders: Sequence[str],
    prefix: str,
    target: Path,
    advance: Advance,
) -> tuple[FileRecord, ContentDigest]:
    """Write a shard, hashing it and its members on the way. The same files give the same bytes."""
    level = LEVEL_FOR_COMPRESSED_DATA if _is_compressed(root, files) else LEVEL
    # With one or more threads, zstd works in the background and always gives the same bytes.
    compressor = zstandard.ZstdCompressor(level=level, write_checksum=True, threads=2)
    digest = ContentDigest()
    with create(target) as file:
        hashing = HashingWriter(file)
        frame = compressor.stream_writer(cast(IO[bytes], hashing), write_size=BLOCK, closefd=False)
        with io.BufferedWriter(cast(io.RawIOBase, frame), BLOCK) as stream:
            for member in files:
                digest.add(_append(stream, root, member, prefix))
                advance(member.size)
            stream.writelines(tar.folder_header(prefix + folder) for folder in folders)
            stream.write(tar.END)
    return hashing.record(target.name), digest


def _append(stream: IO[bytes], root: Path, file: LocalFile, prefix: str) -> FileRecord:
    stream.write(tar.file_header(prefix + file.path, file.size))
    digest, size = hashlib.sha256(), 0
    for block in read_blocks(f"{root}/{file.path}"):
        digest.update(block)
        size += stream.write(block)
    stream.write(tar.padding(size))
    record = FileRecord(file.path, size, digest.hexdigest())
    check_unchanged(root, file, record)
    return record


def check_unchanged(root: Path, file: LocalFile, found: FileRecord) -> None:
    """Refuse to pass on a file that is being written to, or that the disk has damaged."""
    if found.size != file.size or (file.is_untouched and found.sha256 != file.recorded):
        raise DataError(
            f"{root / file.path} is damaged, or changed while it was read.",
            hint="Check the task with `mlebench-hub verify`, and push it again.",
        )


def packed_size(root: Path, files: Sequence[LocalFile]) -> int:
    """An estimate of the size of the shard of these files."""
    sample = _sample(root, files)
    ratio = len(zstandard.compress(sample, LEVEL)) / len(sample) if sample else 1
    return round(sum(file.size for file in files) * min(ratio, 1))


def _is_compressed(root: Path, files: Sequence[LocalFile]) -> bool:
    """Names cannot tell: a DICOM may be either."""
    sample = _sample(root, files)
    return len(sample) >= SAMPLE_SIZE and len(zstandard.compress(sample, 1)) > 0.97 * len(sample)


def _sample(root: Path, files: Sequence[LocalFile]) -> bytes:
    """Pieces that are spread evenly over the bytes."""
    stride = sum(file.size for file in files) // SAMPLE_COUNT + 1
    samples, position = [], stride // 2
    for file in files:
        while position < file.size:
            with open(f"{root}/{file.path}", "rb") as stream:
                stream.seek(max(0, min(position, file.size - SAMPLE_SIZE)))
                samples.append(stream.read(min(SAMPLE_SIZE, stride)))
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
        with closing(_decompressed(shard)) as blocks:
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


def _decompressed(shard: Path) -> Generator[bytes, None, None]:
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
