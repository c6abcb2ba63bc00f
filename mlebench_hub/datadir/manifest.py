"""The manifest: all that a repo knows about one side of one task. Format version 1."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt, model_validator

from mlebench_hub.catalog import Task
from mlebench_hub.common.files import safe_path
from mlebench_hub.common.space import Space
from mlebench_hub.common.versioned import Versioned
from mlebench_hub.datadir.contents import Contents
from mlebench_hub.datadir.layout import Side
from mlebench_hub.datadir.stamps import DataVersion, DescriptionSource
from mlebench_hub.errors import DataError

MANIFESTS = "manifests"
SUMS = "SHA256SUMS"
TABLES = "tables"


def _checked_path(path: str) -> str:
    try:
        return safe_path(path)
    except DataError:
        raise ValueError("the path is unsafe: it could lead outside its folder") from None


RelativePath = Annotated[str, AfterValidator(_checked_path)]
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class StoredFile(BaseModel, frozen=True):
    path: RelativePath  # from the repo's root
    size: NonNegativeInt
    sha256: Sha256


class ShardPart(BaseModel, frozen=True):
    """Files of a shard whose paths have a common start and end. One file's path is `start`."""

    start: str
    end: str = ""
    file_count: NonNegativeInt
    size: NonNegativeInt


class Shard(StoredFile, frozen=True):
    """A tar.zst of the side's files from `first` to `last`, except those stored loose."""

    first: str
    last: str
    file_count: NonNegativeInt
    unpacked_size: NonNegativeInt
    content: Sha256  # identifies the members; the shard's own bytes vary with zstd's version
    padding: NonNegativeInt | None = None  # what rounding each member up to 4 KiB adds
    parts: list[ShardPart] | None = None  # so that `pull --include` knows which shards it needs

    @property
    def unpacked_space(self) -> Space:
        if self.padding is None:
            return Space.of_totals(self.unpacked_size, self.file_count)
        return Space(self.unpacked_size, self.file_count, self.padding)


class StoredTable(StoredFile, frozen=True):
    split: Annotated[str, Field(pattern=r"^\w+$")]
    rows: NonNegativeInt


class TaskInfo(BaseModel, frozen=True):
    """What the card says about a task, so that anyone can rebuild it without the task's config."""

    name: str
    summary: str
    metric: str
    lower_is_better: bool
    tier: str | None
    top_score: float | None
    answers: str
    quirks: list[str]
    is_custom: bool
    license: str | None = None  # of a custom task's data

    @classmethod
    def of(cls, task: Task) -> Self:
        fields = {name: getattr(task, name, None) for name in cls.model_fields}
        quirks = [quirk.full_text for quirk in task.quirks if quirk.kind != "note"]
        fields["license"] = task.custom.config.license if task.custom else None
        return cls.model_validate(fields | {"quirks": quirks, "is_custom": task.custom is not None})


class Manifest(Versioned, frozen=True):
    task: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
    side: Side
    version: DataVersion
    about: TaskInfo
    description: DescriptionSource | None
    layout: Literal["loose", "archive"]
    shard_size: int
    file_count: NonNegativeInt
    size: NonNegativeInt
    content: Sha256
    files: list[StoredFile]
    shards: list[Shard]
    empty_folders: list[RelativePath]
    extras: list[StoredFile]
    tables: list[StoredTable]
    contents: Contents | None = None  # of the public side; earlier releases did not record it

    @model_validator(mode="after")
    def _check_paths(self) -> Self:
        outside = [
            *(file for file in self.files if not file.path.startswith(self.prefix)),
            *(file for file in self.extras if not file.path.startswith(extras_prefix(self.task))),
            *(file for file in self.tables if not file.path.startswith(tables_prefix(self.task))),
            *(shard for shard in self.shards if not _is_shard_of(self.task, shard.path)),
        ]
        if outside:
            raise ValueError(f"the path {outside[0].path!r} is outside the task's {self.side} side")
        return self

    @property
    def prefix(self) -> str:
        return side_prefix(self.task, self.side)

    @property
    def stored(self) -> list[StoredFile]:
        return [*self.files, *self.shards, *self.extras, *self.tables]

    @property
    def unpacked_space(self) -> Space:
        loose = Space.of_files(file.size for file in self.files)
        return sum((shard.unpacked_space for shard in self.shards), loose)


def manifest_path(task_id: str) -> str:
    return f"{MANIFESTS}/{task_id}.json"


def side_prefix(task_id: str, side: Side) -> str:
    return f"{task_id}/{side}/"


def extras_prefix(task_id: str) -> str:
    return f"{task_id}/extras/"


def tables_prefix(task_id: str) -> str:
    return f"{TABLES}/{task_id}/"


def shard_path(task_id: str, part: str | None = None) -> str:
    return f"{task_id}.{part}.tar.zst" if part else f"{task_id}.tar.zst"


def belongs_to(task_id: str, side: Side, path: str) -> bool:
    """Whether a path in a repo is one of a task's data files."""
    folders = side_prefix(task_id, side), extras_prefix(task_id), tables_prefix(task_id)
    return path.startswith(folders) or _is_shard_of(task_id, path)


def _is_shard_of(task_id: str, path: str) -> bool:
    return bool(re.fullmatch(rf"{re.escape(task_id)}(\.\w+)?\.tar\.zst", path))
