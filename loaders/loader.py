"""The declaration of how a task loads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from mlebench_hub.loaders.columns import Batches, without
from mlebench_hub.loaders.folder import Folder
from mlebench_hub.loaders.labels import Classes
from mlebench_hub.loaders.media import File
from mlebench_hub.loaders.readers import Csv, Reader
from mlebench_hub.loaders.redactions import Redaction
from mlebench_hub.loaders.steps import Pipeline, Step
from mlebench_hub.loaders.validation import Holdout

Redactions = Mapping[str, Redaction]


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

    def rows(self, folder: Folder, split: str) -> Batches:
        """A split's rows, before their columns have types."""
        batches = Pipeline(self.readers[split], self.steps)(folder, split)
        for name, file in self.media.items():
            batches = file.add(name, batches, folder, split)
        unwanted = [*self.drop, *self.labels] if split == "test" else self.drop
        return (without(batch, *unwanted) for batch in batches)
