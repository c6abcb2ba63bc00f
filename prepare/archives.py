"""The archives that recipes write. They hold no times or owners, and copies are sorted by path."""

import gzip
import os
import tarfile
import tempfile
import zipfile
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from mlebench_hub.common import progress
from mlebench_hub.common.files import safe_path
from mlebench_hub.common.space import Space, require_space
from mlebench_hub.prepare.destination import Destination
from mlebench_hub.prepare.source import File


class Archive(Destination):
    MEMBER_OVERHEAD = 128  # typical bytes of headers

    def write_copies(self, place: Path) -> None:
        size = sum(file.size for file in self._copies.values())
        headers = len(self._copies) * self.MEMBER_OVERHEAD
        require_space(place.parent, Space(size, padding=headers), f"Writing {place.name}")
        with progress.bar(f"Writing {place.name}", size) as advance:
            for path, file in self._copies.items():
                self._add(path, file)
                advance(file.size)

    def _add(self, path: str, file: File) -> None:
        with self.open(path) as stream:
            stream.writelines(file.blocks())

    @abstractmethod
    def close(self) -> None: ...


class ZipArchive(Archive):
    def __init__(self, path: Path, compress: bool) -> None:
        super().__init__()
        method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        self._zip = zipfile.ZipFile(path, "w", method)

    def open(self, path: str, may_be_huge: bool = True) -> IO[bytes]:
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

    def __init__(self, path: Path, scratch: Path, compress: bool, gzipped: bool) -> None:
        super().__init__()
        self._scratch = scratch
        level = 1 if compress else 0
        self._stream = gzip.GzipFile(path, "wb", level, mtime=0) if gzipped else path.open("wb")
        self._tar = tarfile.TarFile(fileobj=self._stream, mode="w")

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

    def mkdir(self, path: str) -> None:
        member = tarfile.TarInfo(safe_path(path))
        member.type, member.mode = tarfile.DIRTYPE, 0o755
        self._tar.addfile(member)

    def close(self) -> None:
        with self._stream:
            self._tar.close()


class SevenZipArchive(Archive):
    def __init__(self, path: Path, scratch: Path, compress: bool) -> None:
        import py7zr

        super().__init__()
        self._scratch = scratch
        method = {"id": py7zr.FILTER_LZMA2, "preset": 1} if compress else {"id": py7zr.FILTER_COPY}
        self._seven = py7zr.SevenZipFile(path, "w", filters=[method])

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


def new_archive(path: Path, scratch: Path, compress: bool, gzipped: bool) -> Archive:
    if path.suffix == ".zip":
        return ZipArchive(path, compress)
    if path.suffix == ".7z":
        return SevenZipArchive(path, scratch, compress)
    return TarArchive(path, scratch, compress, gzipped)
