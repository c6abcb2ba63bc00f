"""Unpacking an archive into a folder: zip, tar, tar.gz or 7z."""

import gzip
import io
import tarfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, Self, cast

from isal import igzip

from mlebench_hub.common import progress
from mlebench_hub.common.files import BLOCK, safe_path, write_blocks
from mlebench_hub.common.parallel import for_each_file
from mlebench_hub.common.space import Space, require_space
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import DataError, MLEBenchHubError
from mlebench_hub.prepare.storage import InflateError, Storage

_GZIP_MAGIC = b"\x1f\x8b"


class _StrictHeader(tarfile.TarInfo):
    """`tarfile` treats a damaged header as the end of the archive, and would drop the rest."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ in ("EOFHeaderError", "EmptyHeaderError"):
                raise
            raise tarfile.ReadError(error) from None


def space_to_unpack(members: Storage) -> Space:
    files = Space.of_files(map(members.size, range(len(members.paths))))
    return files + Space.of_folders(members.paths)


def unpack_zip(members: Storage, folder: Path, mode: int, label: str) -> None:
    def write(number: int) -> int:
        return write_blocks(f"{folder}/{members.paths[number]}", members.blocks(number), mode)[0]

    numbers = range(len(members.paths))
    with (
        progress.bar(f"Unpacking {label}", sum(map(members.size, numbers))) as advance,
        closing(for_each_file(write, numbers, members.size)) as sizes,
    ):
        for size in sizes:
            advance(size)


class TarIndex(NamedTuple):
    members: dict[str, tuple[int, int]]  # the offset and the size of each file
    size: int  # of the tar, without its gzip
    is_gzip: bool


@contextmanager
def decompressed_tar(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    with io.BufferedReader(stream, BLOCK) as buffered:  # type: ignore[type-var]
        # `tarfile` would inflate it too, but more slowly and without checking the CRC.
        is_gzip = buffered.peek().startswith(_GZIP_MAGIC)
        with igzip.open(buffered) if is_gzip else buffered as plain:  # type: ignore[no-untyped-call]
            yield plain


def unpack_tar(stream: IO[bytes], folder: Path, label: str) -> None:
    """Reads the stream to its end, and closes it."""
    with decompressed_tar(stream) as plain, _reporting_damage(label):
        with tarfile.open(fileobj=plain, mode="r|*", bufsize=1 << 16, tarinfo=_StrictHeader) as tar:
            for path, member in _files_of(tar, label):
                content = cast(IO[bytes], tar.extractfile(member))
                write_blocks(f"{folder}/{path}", iter(partial(content.read, BLOCK), b""), 0o600)
        _read_rest(plain)


def index_tar(stream: IO[bytes], label: str) -> TarIndex | None:
    """None if the files have no offsets: the tar is sparse, or compressed with bzip2 or xz."""
    members = {}
    with decompressed_tar(stream) as plain, _reporting_damage(label):
        try:
            tar = tarfile.open(fileobj=plain, mode="r|", bufsize=1 << 16, tarinfo=_StrictHeader)  # noqa: SIM115
        except tarfile.ReadError:
            return None
        for path, member in _files_of(tar, label):
            if member.issparse():
                return None
            members[path] = member.offset_data, member.size
        _read_rest(plain)
        size = max((offset + size for offset, size in members.values()), default=0)
        return TarIndex(members, size, is_gzip=not isinstance(plain, io.BufferedReader))


def _files_of(tar: tarfile.TarFile, label: str) -> Iterator[tuple[str, tarfile.TarInfo]]:
    for member in tar:
        if not member.isdir():
            path = safe_path(member.name.removeprefix("./"))
            if not member.isfile():
                raise _damaged(label, f"{quote(path)} is not a plain file")
            yield path, member


def _read_rest(plain: IO[bytes]) -> None:
    while plain.read(BLOCK):  # gzip's CRC, and the outer zip's, are checked at the end
        pass


@contextmanager
def _reporting_damage(label: str) -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, gzip.BadGzipFile, InflateError, EOFError) as error:
        raise _damaged(label, str(error)) from None


def unpack_7z(path: Path, folder: Path, label: str) -> None:
    import py7zr

    try:
        # Given a stream, py7zr starts no threads, which Ctrl-C would have to wait for.
        with path.open("rb") as stream, py7zr.SevenZipFile(stream) as archive:
            members = archive.list()
            for member in members:
                if member.is_symlink:
                    raise _damaged(label, f"{quote(member.filename)} is not a plain file")
                if member.filename != ".":
                    safe_path(member.filename.removeprefix("./").removesuffix("/"))
            needed = Space.of_files(member.uncompressed or 0 for member in members)
            require_space(folder, needed, f"Unpacking {label}")
            archive.extractall(folder)
    except (MLEBenchHubError, OSError, MemoryError):
        raise
    except Exception as error:  # py7zr passes on whatever its parser and its codecs raise
        raise _damaged(label, f"it cannot be unpacked ({type(error).__name__})") from None


def _damaged(label: str, reason: str) -> DataError:
    return DataError(f"{label} is damaged: {reason}.", hint="Replace it with a good copy.")
