"""What a recipe can do with a place that it writes to, be that a side or an archive."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import IO, Any

import pandas as pd

from mlebench_hub.common.files import safe_path
from mlebench_hub.formats.csv_writer import CsvStyle
from mlebench_hub.prepare.source import File


class Destination(ABC):
    def __init__(self) -> None:
        # Copies wait until the recipe is done, so that their size is known before the first.
        self._copies: dict[str, File] = {}

    @abstractmethod
    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """A stream for a file too large to hold. Use it in a `with` block."""

    @abstractmethod
    def mkdir(self, path: str) -> None:
        """Make a folder even if it gets no files. Others are made as needed."""

    def copy(self, files: File | Iterable[File] | Mapping[str, File], into: str = "") -> None:
        """Copy raw files into a folder: under their own names, or under a mapping's keys."""
        files = [files] if isinstance(files, File) else files
        named = files.items() if isinstance(files, Mapping) else ((f.name, f) for f in files)
        prefix = f"{into}/" if into else ""
        self._copies.update((safe_path(prefix + name), file) for name, file in named)

    def write_bytes(self, path: str, content: bytes) -> None:
        with self.open(path) as stream:
            stream.write(content)

    def write_text(self, path: str, text: str) -> None:
        self.write_bytes(path, text.encode())

    def write_json(
        self, path: str, value: Any, *, indent: int | None = None, sort_keys: bool = False
    ) -> None:
        """Write what `json.dump` does."""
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
        """Write what pandas 2.2's `to_csv` does, without the index."""
        with self.open(path) as stream:
            for piece in CsvStyle(sep, float_format, quote_text).encode(table):
                stream.write(piece)
