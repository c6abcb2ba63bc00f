"""What a recipe reads from: Kaggle's zip, a `raw/` folder, or an archive inside either."""

import copy
import io
import json
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pandas as pd

from mlebench_hub.common.files import as_stream, write_blocks
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import DataError
from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.prepare.downloads import download
from mlebench_hub.prepare.nested import open_tar, open_zip
from mlebench_hub.prepare.path_index import PathIndex
from mlebench_hub.prepare.storage import FolderStorage, Storage, open_storage
from mlebench_hub.prepare.unpacking import unpack_7z

_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*"}


class BadRawData(DataError):
    """The raw data is not what the task's recipe expects."""

    def __init__(self, message: str) -> None:
        super().__init__(message, hint="Check that the raw data is this task's, and is complete.")


@dataclass(slots=True, unsafe_hash=True)  # a frozen one takes three times as long to make
class File:
    """A handle to a raw file. Nothing is read until it is opened or copied.

    Attributes:
        path: Its path in the raw data, such as "train/cat/1.jpg".
        name: The last part of the path: "1.jpg".
        stem: The name without its suffix: "1".
        folder_name: The name of its folder: "cat".
        size: Its size in bytes, when unpacked.
    """

    _storage: Storage
    _number: int

    @property
    def path(self) -> str:
        return self._storage.paths[self._number]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return self.name.rpartition(".")[0] or self.name

    @property
    def folder_name(self) -> str:
        return self.path.rpartition("/")[0].rpartition("/")[2]

    @property
    def size(self) -> int:
        return self._storage.size(self._number)

    def blocks(self) -> Iterator[bytes]:
        return self._storage.blocks(self._number)

    def open(self) -> IO[bytes]:
        """Return a binary stream that cannot seek. Reading raises `DataError` if it is damaged."""
        return as_stream(self.blocks())

    def read_bytes(self) -> bytes:
        """Return the whole content. Raises `DataError` if the file is damaged."""
        content = io.BytesIO()  # unlike `join`, it never holds the file twice
        content.writelines(self.blocks())
        return content.getvalue()


class FilesByPath:
    """Like a dict of files that is sorted by path, but small enough for millions of them."""

    def __init__(self) -> None:
        self._index = PathIndex()  # the high half of a number stands for the file's storage
        self._storages: dict[Storage, int] = {}

    def update(self, files: Iterable[tuple[str, File]]) -> None:
        storages = self._storages
        self._index.update(
            (path, storages.setdefault(file._storage, len(storages)) << 32 | file._number)
            for path, file in files
        )

    def __len__(self) -> int:
        return len(self._index.in_order()[0])

    def __iter__(self) -> Iterator[str]:
        return iter(self._index.in_order()[0])

    def get(self, path: str) -> File | None:
        paths, numbers = self._index.in_order()
        position, exists = paths.find(path)
        if not exists:
            return None
        return File(list(self._storages)[numbers[position] >> 32], numbers[position] & 0xFFFFFFFF)

    def names_in(self, prefix: str) -> set[str]:
        """The files and folders directly below a prefix, such as "train/"."""
        paths, names = self._index.in_order()[0], set[str]()
        position = paths.find(prefix)[0]
        while position < len(paths) and (path := paths[position]).startswith(prefix):
            name, is_folder, _ = path[len(prefix) :].partition("/")
            names.add(name)
            position = paths.find(f"{prefix}{name}0")[0] if is_folder else position + 1  # "0" > "/"
        return names

    def values(self) -> Iterator[File]:
        storages, (_, numbers) = list(self._storages), self._index.in_order()
        return (File(storages[number >> 32], number & 0xFFFFFFFF) for number in numbers)

    def items(self) -> Iterator[tuple[str, File]]:
        return zip(self, self.values(), strict=True)


class Source:
    """A task's raw files, by their `/`-separated paths. Every listing is sorted by code point.

    Raises:
        DataError: From any method, if a file that it needs is missing or damaged.
    """

    def __init__(self, location: Path | Storage, scratch: Path, label: str | None = None) -> None:
        self._label = label or str(location)
        self._scratch = scratch
        self.storage = (
            open_storage(location, self._label) if isinstance(location, Path) else location
        )
        self._archives: dict[str, Source] = {}

    def __contains__(self, path: str) -> bool:
        return self.storage.paths.find(path)[1]

    def file(self, path: str) -> File:
        """Return a handle to the file at `path`."""
        number, exists = self.storage.paths.find(path)
        if not exists:
            raise BadRawData(f"{self._label} is missing {quote(path)}.")
        return File(self.storage, number)

    def files(self, template: str, *columns: Iterable[object]) -> list[File]:
        """Return one file for each row of the columns, as in `files("train/{}.jpg", table["id"])`.

        Args:
            template: A path with one `{}` for each column.
            columns: The values to fill in. All columns have the same length.
        """
        lists = [column.tolist() if isinstance(column, pd.Series) else column for column in columns]
        return [self.file(template.format(*row)) for row in zip(*lists, strict=True)]

    def glob(self, pattern: str) -> list[File]:
        """Return the matching files. In `pattern`, `*` is part of a name and `**/` any folders."""
        pieces = re.split(r"(\*\*/|\*)", pattern)
        matches = re.compile("".join(_WILDCARDS.get(piece, re.escape(piece)) for piece in pieces))
        return [file for file in self._starting_with(pieces[0]) if matches.fullmatch(file.path)]

    def tree(self, folder: str = "") -> dict[str, File]:
        """Return all files below `folder`, by their paths within it. It must not be empty."""
        prefix = f"{folder}/" if folder else ""
        files = {file.path[len(prefix) :]: file for file in self._starting_with(prefix)}
        if not files:
            raise BadRawData(f"{self._label} is missing {quote(prefix or 'any file')}.")
        return files

    def folders(self, folder: str) -> list[str]:
        """The names of the folders directly in a folder."""
        return sorted({path.partition("/")[0] for path in self.tree(folder) if "/" in path})

    def open(self, path: str) -> IO[bytes]:
        """Return the file at `path` as a binary stream that cannot seek."""
        return self.file(path).open()

    def read_bytes(self, path: str) -> bytes:
        """Return the content of the file at `path`."""
        return self.file(path).read_bytes()

    def read_json(self, path: str, encoding: str = "utf-8") -> Any:
        """Return the value of the JSON file at `path`, which is decoded with `encoding`."""
        return json.loads(self.read_bytes(path).decode(encoding))

    def read_csv(
        self, path: str, *, text: Collection[str] = (), sep: str = ",", legacy_floats: bool = False
    ) -> pd.DataFrame:
        """Return a table as pandas 2.2 reads it with round-trip floats.

        Args:
            path: A CSV file in UTF-8.
            text: Columns that stay text, such as ids with leading zeros.
            sep: The separator between cells.
            legacy_floats: Round floats as pandas' inexact default parser does.
        """
        try:
            return read_csv(self.read_bytes(path), text=text, sep=sep, legacy_floats=legacy_floats)
        except ValueError as error:
            raise DataError(
                f"{quote(path)} in {self._label} is not CSV in UTF-8: {str(error).strip()}.",
                hint="Replace it with a good copy.",
            ) from None

    def local_path(self, path: str) -> Path:
        """The file on disk, for libraries that must seek. A zip's member is unpacked to scratch."""
        file = self.file(path)
        if isinstance(self.storage, FolderStorage):
            return self.storage.root / path
        unpacked = self.new_scratch() / file.name
        write_blocks(str(unpacked), file.blocks(), 0o600)
        return unpacked

    def archive(self, path: str) -> "Source":
        """Return the files inside the zip, 7z, tar or tar.gz at `path`, as another source."""
        if path not in self._archives:
            label = f"{path} in {self._label}"
            inner: Path | Storage
            if path.endswith(".7z"):
                unpack_7z(self.local_path(path), inner := self.new_scratch(), label)
            else:
                open_nested = open_zip if path.endswith(".zip") else open_tar
                inner = open_nested(self.storage, self.file(path)._number, label, self.new_scratch)
            self._archives[path] = Source(inner, self._scratch, label)
        return self._archives[path]

    def with_download(self, name: str, url: str) -> "Source":
        """A source that has the file `name`: this one if it does, or else a fresh download."""
        if name in self:
            return self
        folder = self.new_scratch()
        download(url, folder / name, hint=f"Or unpack the zip into raw/ and put {name} there.")
        return Source(folder, self._scratch, url)

    def with_scratch(self, scratch: Path) -> "Source":
        """The same source, for a second run of the recipe."""
        other = copy.copy(self)
        other._scratch = scratch
        return other

    def new_scratch(self) -> Path:
        """An empty private folder, removed when the task is done."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def _starting_with(self, prefix: str) -> Iterator[File]:
        paths = self.storage.paths
        for number in range(paths.find(prefix)[0], len(paths)):
            if not paths[number].startswith(prefix):
                return
            yield File(self.storage, number)
