"""Recognising labels by the content of a file or a folder, whatever its name is."""

import csv
import gzip
import io
import json
import os
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

from mlebench_hub import settings
from mlebench_hub.catalog.builtin import builtin_tasks
from mlebench_hub.common.files import digest_of
from mlebench_hub.datadir.manifest import MANIFESTS
from mlebench_hub.runner.sandboxes.secret_paths import download_by_name

Opener = Callable[[], IO[bytes]]
Row = tuple[str, ...]

# For each task, the names at the top of Kaggle's download, and the first columns of its label
# tables. The sample submission's columns are listed if they are the same, or it has no such table.
LAYOUTS = Path(__file__).parent / "data" / "kaggle_layouts.json"
COMPARED_COLUMNS = 6
MAX_ZIP_MEMBERS, MAX_INNER_ZIP_SIZE = 50, 64 << 20
MAX_ROWS, MAX_ANSWERS, ANSWERS_PER_LABEL = 2_000_000, 20_000, 20
MAX_LINE_LENGTH = 1 << 20

_COMMON_NAME = re.compile(
    r"(sample_?submission|train|test|labels)(_images|_labels)?(\.\w+)*|images"
)
_COMMON_COLUMN = re.compile(r"(image|image_?id|id|fname|labels?|target|class|sequence|encoding)")
# These are not opened, which keeps the search fast among weights, images and packages.
_NOT_A_TABLE = re.compile(
    r".*\.(safetensors|pt|pth|ckpt|onnx|gguf|h5|npy|npz|jpe?g|png|tiff?|dcm|wav|mp[34]"
    r"|py|pyc|pyi|so|a|h|hpp|c|js|html|md|rst)",
    re.IGNORECASE,
)
_PRIVATE_SIDE = re.compile(rb'\s*\{\s*"format_version".*"side":\s*"private"', re.DOTALL)


class LabelSearch:
    """Its methods describe the labels found, or return None. It knows those in `data_dirs`."""

    def __init__(self, data_dirs: Iterable[Path]) -> None:
        self._data_dirs = {*data_dirs, settings.data_dir()}

    def find(self, path: Path) -> str | None:
        """For a folder, only the names and tables at its top level are checked."""
        if what := download_by_name(path):
            return what
        with suppress(OSError):
            if path.is_dir():
                return self.in_folder(path, None)
            if path.is_file():
                return self._in_file(path)
        return None

    def in_folder(self, folder: Path, child: str | None) -> str | None:
        """Recognise a labels repo or a download. With a `child`, only if that is part of it."""
        with suppress(OSError):
            manifests = (folder / MANIFESTS).glob(f"{child or '*'}.json")
            if any(_is_private_manifest(_opener(path)) for path in manifests if path.is_file()):
                return "a repo of labels"
            entries = {name.lower(): _opener(folder / name) for name in os.listdir(folder)}
            if (task := _task_of_download(entries)) and (
                not child or child.lower() in _layouts()[task]
            ):
                return f"Kaggle's files of {task}"
        return None

    def _in_file(self, path: Path) -> str | None:
        size = path.stat().st_size
        found = None
        for answers in self._answers:
            if answers.size == size and digest_of(path) == digest_of(answers.path):
                found = f"a copy of the labels of {answers.task}"
        if not found and size and not _NOT_A_TABLE.fullmatch(path.name):
            found = self._in_content(path.name.lower(), _opener(path), depth=0)
        return None if not found or self._is_public(path) else found

    def _in_content(self, name: str, opener: Opener, depth: int) -> str | None:
        """Nothing is found in a file that is damaged or is not a table."""
        with suppress(Exception), opener() as stream:
            start = stream.read(4)
            if start == b"PK\3\4" and depth < 2:
                with zipfile.ZipFile(stream) as archive:
                    return self._in_zip(archive, depth + 1)
            if start.startswith(b"\x1f\x8b") and depth < 2:
                inner_name = name.removesuffix(".gz")
                return self._in_content(inner_name, partial(_gunzip, stream), depth + 1)
            if not start.lstrip().startswith(b"{"):
                header = _header(opener)
            elif _is_private_manifest(opener):
                return "a manifest of labels"
            else:  # the keys of JSON Lines are its columns
                text = stream.read(4096).decode(errors="replace").lower()
                header = tuple(re.findall(r'(\w+)":', start.decode(errors="replace") + text))
            tables, columns = _label_tables(), ",".join(header[:COMPARED_COLUMNS])
            if task := tables.get((name, columns)) or tables.get((None, columns)):
                return f"the label table of {task}"
            for answers in self._answers:
                if answers.are_in(header, opener):
                    return f"the labels of {answers.task}"
        return None

    def _in_zip(self, archive: zipfile.ZipFile, depth: int) -> str | None:
        folders: defaultdict[Row, dict[str, Opener]] = defaultdict(dict)
        members = []
        for member in archive.infolist():
            parts = PurePosixPath(member.filename.lower()).parts
            opener = partial(archive.open, member)
            for level, name in enumerate(parts[:2]):
                folders[parts[:level]].setdefault(name, opener)
            is_small_zip = parts[-1].endswith(".zip") and member.file_size < MAX_INNER_ZIP_SIZE
            if is_small_zip or parts[-1].endswith((".csv", ".tsv", ".json")):
                members.append((parts, opener))
        if task := next(filter(None, map(_task_of_download, folders.values())), None):
            return f"Kaggle's files of {task}"
        shallowest = sorted(members, key=lambda member: len(member[0]))[:MAX_ZIP_MEMBERS]
        found = (self._in_content(parts[-1], opener, depth) for parts, opener in shallowest)
        return next(filter(None, found), None)

    def _is_public(self, path: Path) -> bool:
        """The training table that agents get has the same columns as Kaggle's."""
        size = path.stat().st_size
        tables = (one for root in self._data_dirs for one in root.glob("*/prepared/public/*.*sv"))
        known = {digest_of(table, "md5") for table in tables if table.stat().st_size == size}
        for task in builtin_tasks():
            known |= {md5 for name, md5 in task.published.md5s.items() if "public/" in name}
        return not zipfile.is_zipfile(path) and digest_of(path, "md5") in known

    @cached_property
    def _answers(self) -> list["_Answers"]:
        paths = (path for folder in self._data_dirs for path in folder.glob("*/prepared/private/*"))
        return [
            _Answers(path)
            for path in paths
            if path.suffix in (".csv", ".jsonl") and "sample" not in path.name.lower()
            if os.path.isfile(path) and os.access(path, os.R_OK) and path.stat().st_size
        ]


class _Answers:
    """A table of a task's `private/`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = path.stat().st_size
        self.task = path.parents[2].name

    def are_in(self, header: Row, opener: Opener) -> bool:
        """Whether a table has nearly all of these rows, in any order and among other rows."""
        if len(self._columns) < 2 or not set(self._columns) <= set(header) or not self._sample:
            return False
        rows = islice(_cells(opener, self._columns), MAX_ROWS)
        return len(self._sample.intersection(rows)) >= 0.98 * len(self._sample)

    @cached_property
    def _columns(self) -> Row:
        """The id and the targets, which are those of the sample submission."""
        own = _header(_opener(self.path))
        samples = sorted((self.path.parents[1] / "public").glob("*[sS]ubmission*.csv"))
        submitted = _header(_opener(samples[0])) if samples else ()
        shared = tuple(name for name in submitted if name in own)
        return shared if len(shared) > 1 else own

    @cached_property
    def _sample(self) -> set[Row]:
        """Some rows of each label, so that a constant prediction is not mistaken for them."""
        counts: Counter[Row] = Counter()
        rows = set()
        for row in islice(_cells(_opener(self.path), self._columns), MAX_ANSWERS):
            counts[row[1:]] += 1
            if counts[row[1:]] <= ANSWERS_PER_LABEL:
                rows.add(row)
        return rows if len(counts) > 1 else set()


def _task_of_download(entries: dict[str, Opener]) -> str | None:
    """The task whose download has these names and columns. A public side has a description."""
    if "description.md" in entries or len(entries) < 2:
        return None
    for task, layout in _layouts().items():
        present = layout.keys() & entries.keys()
        has_rare_name = not all(map(_COMMON_NAME.fullmatch, present))
        has_most_names = len(present) >= max(3, len(layout) / 2) and has_rare_name
        if (has_most_names or len(present) == len(layout)) and all(
            ",".join(_header(entries[name])[:COMPARED_COLUMNS]) == layout[name]
            for name in present
            if layout[name] and name.endswith(".csv")
        ):
            return task
    return None


@cache
def _layouts() -> dict[str, dict[str, str | None]]:
    layouts: dict[str, dict[str, str | None]] = json.loads(LAYOUTS.read_bytes())
    return layouts


@cache
def _label_tables() -> dict[tuple[str | None, str], str]:
    """Tasks by a table's name and columns. The name is None where no submission looks like it."""
    tables: dict[tuple[str | None, str], str] = {}
    for task, layout in _layouts().items():
        samples = [header for name, header in layout.items() if "sample" in name]
        for name, header in layout.items():
            columns = header.split(",") if header else []
            if header and "sample" not in name and not all(map(_COMMON_COLUMN.fullmatch, columns)):
                is_distinctive = header not in samples and len(columns) > 2
                tables[None if is_distinctive else name.removesuffix(".zip"), header] = task
    return tables


def _opener(path: Path) -> Opener:
    """A folder or a pipe reads as empty."""
    return lambda: path.open("rb") if path.is_file() else io.BytesIO()


def _gunzip(stream: IO[bytes]) -> Any:
    stream.seek(0)
    return gzip.GzipFile(fileobj=stream)


def _is_private_manifest(opener: Opener) -> bool:
    with opener() as stream:
        return bool(_PRIVATE_SIDE.match(stream.read(1024)))


def _rows(opener: Opener) -> Iterator[Sequence[str]]:
    with suppress(csv.Error), opener() as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace", newline="")
        lines = filter(str.strip, iter(partial(text.readline, MAX_LINE_LENGTH), ""))
        first = next(lines, "")
        yield from csv.reader(chain([first], lines), delimiter=max(",;\t", key=first.count))


def _header(opener: Opener) -> Row:
    return tuple(name.strip().lower() for name in next(_rows(opener), ()))


def _cells(opener: Opener, columns: Row) -> Iterator[Row]:
    indexes = list(map(_header(opener).index, columns))
    for row in islice(_rows(opener), 1, None):
        if len(row) > max(indexes):
            yield tuple(row[at].strip().lower().removesuffix(".0") for at in indexes)
