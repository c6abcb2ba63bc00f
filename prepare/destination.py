"""The methods with which a recipe writes, either to a side or to an archive."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import IO, Any

import pandas as pd

from mlebench_hub.common.files import safe_path
from mlebench_hub.formats.csv_writer import CsvStyle
from mlebench_hub.prepare.source import File, FilesByPath


class Destination(ABC):
    """A side or an archive. Each `path` is relative to it, and folders are made as needed.

    Raises:
        DataError: From any method, if a path could lead outside of it.
    """

    def __init__(self) -> None:
        # Files are copied after the recipe is done, so that the total size is known in advance.
        self._copies = FilesByPath()

    @abstractmethod
    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """Return a binary stream that writes the file at `path`. Use it in a `with` block."""

    @abstractmethod
    def mkdir(self, path: str) -> None:
        """Make the folder at `path`, even if it gets no files."""

    def copy(self, files: File | Iterable[File] | Mapping[str, File], into: str = "") -> None:
        """Copy raw files, on all cores, once the recipe is done.

        Args:
            files: One or more files, which keep their names, or a mapping of new paths to files.
            into: The folder to copy them to.
        """
        files = [files] if isinstance(files, File) else files
        named = files.items() if isinstance(files, Mapping) else ((f.name, f) for f in files)
        prefix = f"{into}/" if into else ""
        self._copies.update((safe_path(prefix + name), file) for name, file in named)

    def write_bytes(self, path: str, content: bytes) -> None:
        """Write `content` as the file at `path`."""
        with self.open(path) as stream:
            stream.write(content)

    def write_text(self, path: str, text: str) -> None:
        """Write `text` in UTF-8 as the file at `path`."""
        self.write_bytes(path, text.encode())

    def write_json(
        self, path: str, value: Any, *, indent: int | None = None, sort_keys: bool = False
    ) -> None:
        """Write `value` to `path`, as `json.dump` does with the same `indent` and `sort_keys`."""
        with self.open(path) as stream:
            text = io.TextIOWrapper(stream, encoding="ascii", newline="")
            json.dump(value, text, indent=indent, sort_keys=sort_keys)
            text.detach()

    def write_csv(
        self,
        path: str,
        table: pd.DataFrame,
        *,
        sep: str = ",",
        float_format: str | None = None,
        quote_text: bool = False,
    ) -> None:
        """Write the same bytes as pandas 2.2's `to_csv`, without the index.

        Args:
            path: The file to write.
            table: The rows.
            sep: The separator between cells.
            float_format: A format such as "%.10f". By default, floats are written exactly.
            quote_text: Put every cell that is not a number in quotes.
        """
        with self.open(path) as stream:
            stream.writelines(CsvStyle(sep, float_format, quote_text).encode(table))
