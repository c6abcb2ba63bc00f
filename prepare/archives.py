"""The archives that recipes write. They hold no times or owners, and copies are sorted by path."""

import gzip
import io
import os
import shutil
import tarfile
import tempfile
import zipfile
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING

from mlebench_hub.common import progress
from mlebench_hub.common.files import BLOCK, safe_path
from mlebench_hub.common.space import Space
from mlebench_hub.prepare.destination import Destination
from mlebench_hub.prepare.source import File

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class Archive(Destination):
    MEMBER_OVERHEAD = 128  # typical bytes of headers

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__()
        self._stream = stream

    def space_for_copies(self) -> Space:
        size = sum(file.size for file in self._copies.values())
        return Space(size, padding=len(self._copies) * self.MEMBER_OVERHEAD)

    def write_copies(self, name: str) -> None:
        with progress.bar(f"Writing {name}", self.space_for_copies().size) as advance:
            for path, file in self._copies.items():
                self._add(path, file)
                advance(file.size)

    def _add(self, path: str, file: File) -> None:
        with self.open(path) as stream:
            stream.writelines(file.blocks())

    def _end_of_member(self) -> None:
        if isinstance(self._stream, PatchableWriter):
            self._stream.pass_on()

    @abstractmethod
    def close(self) -> None: ...


class ZipArchive(Archive):
    def __init__(self, stream: IO[bytes], compress: bool) -> None:
        super().__init__(stream)
        method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        self._zip = zipfile.ZipFile(stream, "w", method)

    def open(self, path: str, may_be_huge: bool = True) -> IO[bytes]:
        self._end_of_member()
        # A JPEG hardly shrinks, and trying takes over ten times as long as copying it.
        self._zip.compresslevel = 0 if path.endswith(".jpg") else 1
        return self._zip.open(safe_path(path), "w", force_zip64=may_be_huge)

    def _add(self, path: str, file: File) -> None:
        with self.open(path, may_be_huge=file.size > 1 << 30) as stream:
            stream.writelines(file.blocks())

    def mkdir(self, path: str) -> None:
        self._zip.mkdir(safe_path(path), 0o755)

    def close(self) -> None:
        self._zip.close()


class TarArchive(Archive):
    """It is gzipped only on request, since the reference's `.tar.gz` files are plain tars."""

    MEMBER_OVERHEAD = 768

    def __init__(
        self, name: str, stream: IO[bytes], scratch: Path, compress: bool, gzipped: bool
    ) -> None:
        super().__init__(stream)
        self._scratch = scratch
        level = 1 if compress else 0
        self._gzip = gzip.GzipFile(name, "wb", level, stream, mtime=0) if gzipped else None
        self._tar = tarfile.TarFile(fileobj=self._gzip or stream, mode="w")

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile(dir=self._scratch) as spool:  # the size must come first
            yield spool
            size = spool.tell()
            spool.seek(0)
            self._append(safe_path(path), size, spool)

    def _add(self, path: str, file: File) -> None:
        with file.open() as stream:
            self._append(path, file.size, stream)
            stream.read(1)  # a member's CRC is checked on reaching its end

    def _append(self, path: str, size: int, stream: IO[bytes]) -> None:
        member = tarfile.TarInfo(path)
        member.size = size
        self._tar.addfile(member, stream)
        self._end_of_member()

    def mkdir(self, path: str) -> None:
        member = tarfile.TarInfo(safe_path(path))
        member.type, member.mode = tarfile.DIRTYPE, 0o755
        self._tar.addfile(member)

    def close(self) -> None:
        with self._gzip or nullcontext():
            self._tar.close()


class SevenZipArchive(Archive):
    def __init__(self, stream: IO[bytes], scratch: Path, compress: bool) -> None:
        import py7zr

        super().__init__(stream)
        self._scratch = scratch
        method = {"id": py7zr.FILTER_LZMA2, "preset": 1} if compress else {"id": py7zr.FILTER_COPY}
        self._seven = py7zr.SevenZipFile(stream, "w", filters=[method])

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with self._spooled(path) as spool, spool.open("wb") as stream:
            yield stream

    def mkdir(self, path: str) -> None:
        with self._spooled(path) as spool:
            spool.mkdir()

    @contextmanager
    def _spooled(self, path: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            spool = Path(folder, "member")
            yield spool
            os.utime(spool, (0, 0))
            self._seven.write(spool, safe_path(path))

    def close(self) -> None:
        self._seven.close()


class PatchableWriter(io.RawIOBase):
    """Lets an archive go back to a header, on a stream that cannot seek, until `pass_on`."""

    def __init__(self, stream: IO[bytes], scratch: Path) -> None:
        self._stream, self._scratch = stream, scratch
        self._start = 0
        self._recent = self._new_buffer()

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def write(self, block: "ReadableBuffer") -> int:
        return self._recent.write(block)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        offset -= self._start if whence == os.SEEK_SET else 0
        return self._start + self._recent.seek(offset, whence)

    def pass_on(self) -> None:
        with self._recent as recent:
            self._start += recent.seek(0, os.SEEK_END)
            recent.seek(0)
            self._recent = self._new_buffer()
            shutil.copyfileobj(recent, self._stream, BLOCK)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self.pass_on()

    def _new_buffer(self) -> "tempfile.SpooledTemporaryFile[bytes]":
        return tempfile.SpooledTemporaryFile(64 * BLOCK, dir=str(self._scratch))


def new_archive(
    name: str, stream: IO[bytes], scratch: Path, compress: bool, gzipped: bool
) -> Archive:
    if name.endswith(".zip"):
        return ZipArchive(stream, compress)
    if name.endswith(".7z"):
        return SevenZipArchive(stream, scratch, compress)
    return TarArchive(name, stream, scratch, compress, gzipped)
