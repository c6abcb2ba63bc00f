"""Reading a table's first rows, at a cost that does not depend on the table's size."""

import csv
import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, NamedTuple

# Opens a public file by its path. It raises OSError for a file that is not at hand.
# A stream that cannot seek serves for all formats but Parquet and zip.
OpenFile = Callable[[str], IO[bytes]]

MAX_BYTES = 2 << 20
_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".parquet")
_DAMAGED = (
    OSError,
    EOFError,
    ValueError,
    LookupError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


class Head(NamedTuple):
    columns: list[str]
    rows: list[list[str]]  # only of CSV and TSV
    is_whole: bool = False  # whether these are all its rows


def opener_in(folder: Path) -> OpenFile:
    return lambda path: (folder / path).open("rb")


def open_nothing(path: str) -> IO[bytes]:
    raise FileNotFoundError(path)


def is_table(path: str) -> bool:
    return _without_compression(path).endswith(_SUFFIXES)


def read_head(path: str, open_file: OpenFile, max_rows: int | None = 0) -> Head | None:
    """None for a file that is missing, damaged or no table."""
    name = _without_compression(path)
    with suppress(*_DAMAGED), ExitStack() as stack:
        stream = stack.enter_context(open_file(path))
        if path.lower().endswith(".zip"):
            archive = stack.enter_context(zipfile.ZipFile(stream))
            stream = stack.enter_context(archive.open(archive.infolist()[0]))
        elif path.lower().endswith(".gz"):
            stream = stack.enter_context(gzip.open(stream))  # type: ignore[arg-type]
        if name.endswith(".parquet"):
            import pyarrow.parquet as pq  # slow to import

            return Head(pq.read_schema(stream).names, [])
        content = stream.read(MAX_BYTES)
        text = content.decode("utf-8-sig", "replace")
        if name.endswith((".json", ".jsonl")):
            return _first_record(text.lstrip(), is_lines=name.endswith(".jsonl"))
        separator = "\t" if name.endswith(".tsv") else ","
        return _first_rows(text, separator, max_rows, is_whole=len(content) < MAX_BYTES)
    return None


def _without_compression(path: str) -> str:
    return path.lower().removesuffix(".zip").removesuffix(".gz")


def _first_rows(text: str, separator: str, max_rows: int | None, is_whole: bool) -> Head:
    reader = filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=separator))
    rows: list[list[str]] = []
    try:
        for row in reader:
            rows.append(row)
            if max_rows is not None and len(rows) > max_rows:
                return Head(rows[0], rows[1:])
    except csv.Error:  # a cell of over 128 KiB
        return Head(rows[0], rows[1:])
    return Head(rows[0], rows[1:] if is_whole else rows[1:-1], is_whole)


def _first_record(text: str, is_lines: bool) -> Head | None:
    """The keys of a list of records. Those of a single object may be ids, and are no columns."""
    records = text.removeprefix("[").lstrip()
    record, end = json.JSONDecoder().raw_decode(records)
    is_list = is_lines or records != text or records[end:].lstrip().startswith("{")
    return Head(list(record), []) if is_list and isinstance(record, dict) else None
