"""A task's public side, as the readers see it.

A path may go on into an archive at the top of the folder, as in `train.zip/0001.jpg`.
"""

import fnmatch
import glob
import io
import lzma
import os
import re
import struct
import sys
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING

from mlebench_hub.common.wording import quote
from mlebench_hub.datadir.layout import Tree
from mlebench_hub.datadir.presence import included_patterns, partial_note
from mlebench_hub.errors import DataError, MLEBenchHubError

if TYPE_CHECKING:
    from py7zr import SevenZipFile

    from mlebench_hub.store.selection import Selection

ARCHIVE_SUFFIXES = (".zip", ".7z", ".tar.gz", ".bson")
RESTORE_HINT = "Prepare or pull the task again, with --force."

_PARSE_ERRORS = (
    *(ValueError, LookupError, TypeError, EOFError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
)


class OverLimit(MLEBenchHubError):
    """The files to be read are larger than the folder's `limit`."""


class Folder:
    """Reads and lists below `root`, and keeps in `inputs` each path that it looked at."""

    def __init__(self, root: Path, limit: int = sys.maxsize) -> None:
        self.root = root
        self.inputs: set[Path] = set()
        self._limit = limit
        self._sizes: dict[str, int] = {}
        self._listings: dict[str, Collection[str]] = {}
        self._included = included_patterns(Tree(root.parent))

    @contextmanager
    def reading(self, path: str) -> Iterator[Path]:
        """The file on disk that is or holds `path`. Errors from parsing it will name it."""
        name, _ = split_archive(path)
        with self._explain_errors(path):
            self._count_input(name)
            yield self.root / name

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        _, member = split_archive(path)
        with self.reading(path) as file:
            if not member:
                with file.open("rb") as stream:
                    yield stream
            elif file.suffix == ".7z":
                yield io.BytesIO(_read_from_7z(file, member))
            else:
                with zipfile.ZipFile(file) as archive, archive.open(member) as stream:
                    yield io.BufferedReader(stream)  # type: ignore[type-var]

    def glob(self, pattern: str) -> list[str]:
        """The paths that match, with numbers in numeric order. `*` is any part of a name."""
        found = [""]
        for part in pattern.split("/"):
            found = [
                f"{parent}/{name}" if parent else name
                for parent in found
                for name in _matching(self._names_in(parent), part)
            ]
        if ("*" in pattern or not found) and not self.has_all(pattern):
            raise self.missing(pattern)  # a listing of some files would pass for all of them
        return sorted(found, key=_natural_order) if len(found) > 1 else found

    def has_all(self, pattern: str) -> bool:
        """False if `pull --include` may have left out a file that fits the pattern."""
        return not self._included or _selection(*self._included).covers(split_archive(pattern)[0])

    def missing(self, path: str) -> DataError:
        if not self.has_all(path):
            name, note = quote(split_archive(path)[0]), partial_note(Tree(self.root.parent))
            hint = f"Pull the task again with --include {name}, or without --include."
            return DataError(f"{note} Loading needs {name}.", hint=hint)
        return DataError(f"{self.root} is missing {quote(path)}.", hint=RESTORE_HINT)

    def _names_in(self, folder: str) -> Collection[str]:
        if folder not in self._listings:
            if folder.endswith(ARCHIVE_SUFFIXES) and "/" not in folder:
                self._list_archive(folder)
            else:
                self._list_folder(folder)
        return self._listings.get(folder, ())

    def _list_folder(self, folder: str) -> None:
        if (self.root / folder).is_dir():
            self.inputs.add(self.root / folder)
            self._listings[folder] = set(os.listdir(self.root / folder))

    def _list_archive(self, name: str) -> None:
        self.inputs.add(self.root / name)
        if name.endswith(".tar.gz"):  # it has no directory, so all of it is read
            self._count_input(name)
        with self._explain_errors(name):
            members = _members(self.root / name)
        listings = defaultdict[str, set[str]](set, {name: set()})
        for member in members:
            parent = name
            for part in member.removeprefix("./").split("/"):
                listings[parent].add(part)
                parent = f"{parent}/{part}"
        self._listings.update(listings)

    def _count_input(self, name: str) -> None:
        self.inputs.add(self.root / name)
        self._sizes[name] = self._size_of(name)
        if sum(self._sizes.values()) > self._limit:
            raise OverLimit(f"The tables in {self.root} are too large.")

    def _size_of(self, name: str) -> int:
        return (self.root / name).stat().st_size

    @contextmanager
    def _explain_errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise self.missing(path) from None
        except _PARSE_ERRORS as error:
            message = f"{self.root / path} is damaged: {quote(error)}."
            raise DataError(message, hint=RESTORE_HINT) from error


def split_archive(path: str) -> tuple[str, str]:
    """An archive and its member. For a plain file, its path and an empty string."""
    head, _, member = path.partition("/")
    return (head, member) if head.endswith(ARCHIVE_SUFFIXES) else (path, "")


@cache
def _selection(*patterns: str) -> "Selection":
    from mlebench_hub.store.selection import Selection  # an agent's copy has no store/

    return Selection(patterns)


def _members(archive: Path) -> list[str]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            return [name for name in zipped.namelist() if not name.endswith("/")]
    if archive.suffix == ".7z":
        with _open_7z(archive) as packed:
            return [member.filename for member in packed.list() if not member.is_directory]
    with tarfile.open(archive) as tar:
        return [member.name for member in tar if member.isfile()]


def _read_from_7z(archive: Path, member: str) -> bytes:
    from py7zr.io import BytesIOFactory

    memory = BytesIOFactory(limit=sys.maxsize)
    with _open_7z(archive) as packed:
        packed.extract(targets=[member], factory=memory)
    content = memory.products[member]
    content.seek(0)
    return content.read()


@contextmanager
def _open_7z(archive: Path) -> Iterator["SevenZipFile"]:
    import py7zr

    try:
        with py7zr.SevenZipFile(archive) as packed:
            yield packed
    except (py7zr.exceptions.ArchiveError, struct.error) as error:
        raise ValueError(error) from error


def _matching(names: Collection[str], pattern: str) -> list[str]:
    if "*" not in pattern:
        return [pattern] if pattern in names else []
    # As in a shell, it skips hidden files, such as those that a file browser leaves.
    found = fnmatch.filter(names, "*".join(map(glob.escape, pattern.split("*"))))
    return [name for name in found if not name.startswith(".")]


def _natural_order(path: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path), path
