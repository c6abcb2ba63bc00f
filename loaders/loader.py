"""The declaration of how a task loads."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import ClassVar

import pyarrow as pa

from mlebench_hub.loaders.columns import TEXT, Batches, fill, map_distinct, with_column, without
from mlebench_hub.loaders.folder import Folder
from mlebench_hub.loaders.labels import Classes
from mlebench_hub.loaders.readers import Csv, Reader
from mlebench_hub.loaders.steps import Pipeline, Step

# From a column, and a folder for the files that it makes, to a column of the same type.
Redaction = Callable[[pa.Array, Path], pa.Array]
Redactions = Mapping[str, Redaction]


@dataclass(frozen=True)
class File:
    """A row's file, by a template such as `{split}/{id}.wav`; `test` if that split has its own.

    Paths are relative to `public/`. One with a `*`, or an `optional` one, is looked up, and is
    missing if nothing fits. With no template, the reader has filled the column already.

    A NIfTI mask's `slices` is a pattern for its DICOM files, from its folder and with its `{stem}`.
    """

    path: str | None = None
    test: str | None = None
    optional: bool = False
    slices: str | None = None

    is_image: ClassVar[bool] = False
    is_list: ClassVar[bool] = False

    def template(self, split: str) -> str | None:
        return self.test if split == "test" and self.test else self.path

    def pattern(self, split: str) -> str:
        """What the paths of all rows fit."""
        return re.sub(r"\{.*?\}", "*", (self.template(split) or "*").replace("{split}", split))

    def add(self, name: str, batches: Batches, folder: Folder, split: str) -> Batches:
        template = self.template(split)

        @cache
        def look_up(pattern: str) -> list[str] | str | None:
            found = folder.glob(pattern)
            return found if self.is_list else next(iter(found), None)

        for batch in batches:
            if template and (paths := fill(template, batch, split)) is not None:
                if self.optional or "*" in template:
                    paths = map_distinct(paths, look_up, pa.list_(TEXT) if self.is_list else TEXT)
                batch = with_column(batch, name, paths)
            yield batch


class Files(File):
    """All the files that fit, in numeric order."""

    is_list = True


class Image(File):
    """A picture that Pillow can open, which `datasets` does when the row is read."""

    is_image = True


@dataclass(frozen=True)
class Holdout:
    """How validation is split from train: by default row by row, at random.

    Rows stay together if they share their `group`, or the part of it that `pattern` matches; if
    there is a single group, only a holdout that is not `strict` may cut it. `latest` takes the last
    groups, which must be dates. Without groups, `prefer` is a column and a value whose rows are
    taken before any other.
    """

    group: str | None = None
    pattern: str | None = None
    strict: bool = True
    latest: bool = False
    prefer: tuple[str, str] | None = None


@dataclass(frozen=True)
class Loader:
    """Each split is read, passed through `steps`, given its `media`, and stripped of `drop`.

    `text` columns stay as they are written, `labels` get the stated type, and the type of any other
    column is inferred. `validation` is a split that the task already has, and `holdout` says how to
    make one otherwise.

    A column that is not in test is blank in validation, unless it is one of `labels` or of the
    further `targets`, in whose names `*` is any text. `redactions` are for the columns that test
    has, but whose labelled rows reveal the label. `leaks` hold test answers in edition `v1`.
    """

    train: Reader = field(default_factory=Csv)
    test: Reader | None = field(default_factory=Csv)
    validation: Reader | None = None
    steps: Sequence[Step] = ()
    text: Sequence[str] = ()
    labels: Mapping[str, Classes | pa.DataType] = field(default_factory=dict)
    targets: Sequence[str] = ()
    media: Mapping[str, File] = field(default_factory=dict)
    drop: Sequence[str] = ()
    holdout: Holdout = field(default_factory=Holdout)
    redactions: Redactions | Callable[[Folder], Redactions] = field(default_factory=dict)
    leaks: Sequence[str] = ()

    @property
    def readers(self) -> dict[str, Reader]:
        by_split = {"train": self.train, "validation": self.validation, "test": self.test}
        return {split: reader for split, reader in by_split.items() if reader}

    @property
    def classes(self) -> dict[str, Classes]:
        return {name: label for name, label in self.labels.items() if isinstance(label, Classes)}

    def redactions_in(self, folder: Folder) -> Redactions:
        return self.redactions(folder) if callable(self.redactions) else self.redactions

    def missing_media(self, folder: Folder) -> list[str]:
        """The columns whose files `pull --include` has left out, wholly or in part."""
        return [
            name
            for name, file in self.media.items()
            if not all(folder.has_all(file.pattern(split)) for split in self.readers)
        ]

    def without_columns(self, names: Sequence[str]) -> "Loader":
        def redactions(folder: Folder) -> Redactions:
            return {name: r for name, r in self.redactions_in(folder).items() if name not in names}

        media = {name: file for name, file in self.media.items() if name not in names}
        return replace(self, media=media, drop=[*self.drop, *names], redactions=redactions)

    def rows(self, folder: Folder, split: str) -> Batches:
        """A split's rows, before their columns have types."""
        batches = Pipeline(self.readers[split], self.steps)(folder, split)
        for name, file in self.media.items():
            batches = file.add(name, batches, folder, split)
        unwanted = [*self.drop, *self.labels] if split == "test" else self.drop
        return (without(batch, *unwanted) for batch in batches)
