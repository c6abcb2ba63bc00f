"""The records beside each side of a tree: a stamp of what it is, and a listing of its files."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, Field

from mlebench_hub.catalog.task import V1, Task
from mlebench_hub.common.files import FileRecord, atomic_writer, write_atomically
from mlebench_hub.common.space import Space
from mlebench_hub.common.versioned import Versioned
from mlebench_hub.datadir.layout import FILE_MODE, Side, Tree
from mlebench_hub.datadir.presence import has_closed_labels
from mlebench_hub.errors import DataError

DESCRIPTION = "description.md"
LISTING_HEADER = "sha256\tsize\tpath\n"
LISTING_LINE_SIZE = 100  # a typical one

DescriptionSource = Literal["reference", "catalog", "custom"]


class DataVersion(BaseModel, frozen=True):
    """What the public and the private side of a task must have in common."""

    edition: str = V1  # it means nothing for a task whose files are the same in both
    recipe_revision: int = 1
    test_ids: str | None = None  # the sample submission's SHA-256: every test id, and no label
    data_digest: str | None = None  # see `data_digest`; earlier releases did not record it
    unverified: bool = False  # it was prepared without a check of the published checksums
    # Where the public side holds the answers, as a task that is scored by cross-validation does.
    leak: str | None = Field(default=None, exclude_if=lambda value: value is None)
    # Of a task without a recipe; `catalog/definition.py` checks it before any use.
    definition: dict[str, Any] | None = Field(default=None, exclude_if=lambda value: value is None)

    def difference(self, other: "DataVersion", task: Task) -> str | None:
        """Explain how the two versions differ. None if they match."""
        if task.fixed_data and self.edition != other.edition:
            return f"edition {other.edition} against {self.edition}"
        if self.recipe_revision != other.recipe_revision:
            return f"recipe revision {other.recipe_revision} against {self.recipe_revision}"
        if self.test_ids != other.test_ids and self.test_ids and other.test_ids:
            return "their test ids differ"
        if self.data_digest != other.data_digest and self.data_digest and other.data_digest:
            return "the content of the data differs"
        if key := differing_key(self.definition, other.definition):
            return f"`{key}` in task.toml differs"
        return None


def differing_key(first: dict[str, Any] | None, second: dict[str, Any] | None) -> str | None:
    """Of the keys of two definitions that decide the files and the score, the first to differ."""
    keys = ("data", "id_column", "group_column", "targets", "metric")
    return next((key for key in keys if (first or {}).get(key) != (second or {}).get(key)), None)


def stamped_version(task: Task, stamp: "Stamp | None") -> DataVersion:
    """Files without a stamp are the published ones, or a custom task's current ones."""
    if stamp:
        return stamp.version
    revision = task.recipe_revision if task.custom else 1
    unverified = task.fork is not None  # a fork does not look for answers on the public side
    return DataVersion(recipe_revision=revision, definition=task.definition, unverified=unverified)


class Origin(BaseModel, frozen=True):
    """Where a side was pulled from."""

    repo: str
    commit: str | None  # for a repo in a folder, this is a tag or None
    digest: str  # identifies the side's files in that repo


class ContentDigest:
    """Counts files and sums them up in one digest, which does not depend on their order."""

    def __init__(self, records: Iterable[FileRecord] = ()) -> None:
        self.files = 0
        self.size = 0
        self._sum = 0
        for record in records:
            self.add(record)

    def add(self, record: FileRecord) -> None:
        line = f"{record.sha256}  {record.path}"
        self.files += 1
        self.size += record.size
        self._sum += int.from_bytes(hashlib.sha256(line.encode()).digest())

    def include(self, files: int, size: int, content: str) -> None:
        """Add the totals of files that were counted separately, such as a shard's."""
        self.files += files
        self.size += size
        self._sum += int(content, 16)

    @property
    def content(self) -> str:
        return f"{self._sum % (1 << 256):064x}"


def data_digest(content: str, files: Iterable[FileRecord]) -> str:
    """Identify a task's data: the public side's `content`, without the description among `files`.

    A new description leaves the labels valid. No label enters the digest, so it may be public.
    """
    description = islice((file for file in files if file.path == DESCRIPTION), 1)
    return f"{(int(content, 16) - int(ContentDigest(description).content, 16)) % (1 << 256):064x}"


class Stamp(Versioned, frozen=True):
    task: str
    version: DataVersion
    files: int
    size: int
    content: str  # of all paths and their digests; see `ContentDigest`
    description: DescriptionSource | None = None
    origin: Origin | None = None
    # The folder that a task without a recipe was prepared from. It is never pushed.
    task_dir: Path | None = Field(default=None, exclude_if=lambda value: value is None)

    @classmethod
    def of(cls, task: str, version: DataVersion, digest: ContentDigest, **optional: Any) -> Self:
        totals = {"files": digest.files, "size": digest.size, "content": digest.content}
        return cls.model_validate({"task": task, "version": version, **totals, **optional})


class PartialStamp(Stamp, frozen=True):
    """Of a partial side. Its version makes earlier releases refuse that side, not take it whole."""

    newest_version: ClassVar[int] = 2
    format_version: int = 2


def read_stamp(tree: Tree, side: Side) -> Stamp | None:
    """A side's stamp; None for a tree that the reference prepared, and for closed labels."""
    path = tree.stamp(side)
    if not path.is_file() or (side == "private" and has_closed_labels(tree)):
        return None
    hint = "Delete that file. The data then counts as edition v1, so get `fixed` data again."
    kind = PartialStamp if side == "public" and tree.partial.exists() else Stamp
    return kind.parse(path.read_bytes(), path, hint)


def write_stamp(tree: Tree, side: Side, stamp: Stamp) -> None:
    write_atomically(tree.stamp(side), stamp.as_bytes(), FILE_MODE[side])


def read_listing(path: Path) -> Iterator[FileRecord]:
    with path.open(encoding="utf-8", newline="\n") as lines:
        try:
            next(lines, None)
            for line in lines:
                sha256, size, name = line.removesuffix("\n").split("\t", 2)
                yield FileRecord(name, int(size), sha256)
        except ValueError:
            hint = "Delete that file; the data works without it."
            raise DataError(f"{path} is damaged.", hint=hint) from None


def space_for_listing(file_count: int) -> Space:
    return Space(padding=file_count * LISTING_LINE_SIZE)


def write_listing(path: Path, records: Iterable[FileRecord], side: Side) -> ContentDigest:
    digest = ContentDigest()
    with atomic_writer(path, FILE_MODE[side]) as stream:
        stream.write(LISTING_HEADER.encode())
        for record in records:
            digest.add(record)
            stream.write(f"{record.sha256}\t{record.size}\t{record.path}\n".encode())
    return digest
