"""A loaded split as plain columns, whatever was selected, shuffled, formatted or decoded."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.catalog import Task
from mlebench_hub.catalog.task import declared_in
from mlebench_hub.common.wording import quote
from mlebench_hub.errors import UsageError
from mlebench_hub.loaders.examples import Examples, loader_of
from mlebench_hub.loaders.folder import Folder
from mlebench_hub.loaders.labels import Vocabulary
from mlebench_hub.loaders.readers import Csv, read_all
from mlebench_hub.loaders.submission.predictions import Column, plain


class Rows:
    """A split, with what the public folder says about its task. No media is opened."""

    def __init__(
        self, task: Task, public: Path, split: Any, edition: str, *, is_evaluated: bool = False
    ) -> None:
        from datasets import Dataset  # which takes seconds to import

        if not isinstance(split, Dataset):
            raise UsageError(
                f"`split` must be one split of a loaded task, not a {type(split).__name__}.",
                hint=f'Give one such as load("{task.id}")["test"].',
            )
        if not len(split):
            raise UsageError("The split has no rows.", hint="Select at least one.")
        self.task, self.edition, self.is_evaluated = task, edition, is_evaluated
        self._split, self._folder = split, Folder(public)
        self.loader = loader_of(task, self._folder)
        side, _, name = task.sample_submission.partition("/")
        self.sample = name if side == "public" else None

    def __len__(self) -> int:
        return len(self._split)

    @cached_property
    def header(self) -> list[str]:
        """The columns of a submission."""
        config = self.task.custom.config if self.task.custom else None
        if config and not (self.task.fork or config.may_have_class_columns):
            return [config.id_column, *config.predicted]
        if self.sample:
            return list(next(Csv(self.sample)(self._folder, "test")).column_names)
        if self.task.fork:
            raise UsageError(
                f"The columns of a submission to {self.task.id} are unknown, as its sample "
                "submission is not public.",
                hint="Write the submission as the task's description says.",
            )
        grader = declared_in("mlebench_hub.graders.tasks", self.task)
        return [grader.id, *grader.targets]

    def sample_columns(self, names: Sequence[str]) -> pa.Table:
        return read_all(Csv(str(self.sample), names), self._folder)

    def has(self, name: str) -> bool:
        return name in self._split.column_names

    def type_of(self, name: str) -> pa.DataType | None:
        return self._split.data.column(name).type if self.has(name) else None

    def column(self, name: str) -> pa.ChunkedArray:
        if not self.has(name):
            raise UsageError(
                f"The split has no column {quote(name)}, which {self.task.id} needs here.",
                hint="Give a split of that task, and do not remove or rename the column.",
            )
        # The public way to apply the selection gathers one row at a time, from every column.
        cells, selection = self._split.data.column(name), self._split._indices
        return cells if selection is None else cells.take(selection.column(0))

    def series(self, name: str) -> pd.Series:
        series: pd.Series = self.column(name).to_pandas()
        return series

    def values(self, name: str) -> list[Any]:
        """A column as Python objects. A picture is its path."""
        cells = self.column(name)
        is_picture = pa.types.is_struct(cells.type) and "path" in cells.type.names
        return list((pc.struct_field(cells, "path") if is_picture else cells).to_pylist())

    def ids(self, name: str) -> pd.Series:
        """Labelled rows are numbered, since their own ids may repeat or be hidden.

        A fork's grader gets the real ones, because it may read more from them than the pairing.
        """
        if (self.is_evaluated and not self.task.fork) or self.column(name).null_count == len(self):
            return pd.Series(np.arange(len(self)))
        return self.series(name)

    def unique_ids(self, name: str) -> pd.Series:
        """The rows' own ids, for a grader that reads them."""
        ids = self.series(name)
        if len(repeated := ids[ids.duplicated()]):
            raise UsageError(
                f"The split has {quote(repeated.iloc[0])} more than once.",
                hint=f"Give each row once, as the metric of {self.task.id} goes by the ids.",
            )
        return ids

    def require_labels(self, name: str) -> None:
        if not self.has(name) or self.column(name).null_count == len(self):
            hint = "Give rows of train or validation. `grade_submission` scores the test split."
            raise UsageError(f"The split has no labels in {quote(name)}.", hint=hint)

    def labels(self, names: Sequence[str]) -> dict[str, Column]:
        """The labels in the form of predictions."""
        for name in names:
            self.require_labels(name)
            if (row := pc.index(self.column(name).is_null(), True).as_py()) >= 0:
                message = f"Row {row:,} of the split has no label in {quote(name)}."
                raise UsageError(message, hint="Filter such rows out.")
        return {name: self._as_items(name) for name in names}

    def _as_items(self, name: str) -> Any:
        cells = self.column(name)
        return self.values(name) if pa.types.is_nested(cells.type) else plain(cells.to_numpy())

    def vocabulary(self, name: str) -> Vocabulary:
        """A label's classes. The tables are read again only if the split has lost their names."""
        feature = self._split.features.get(name)
        names = getattr(getattr(feature, "feature", feature), "names", None)
        if names is None:
            return Examples(self.loader, self._folder).vocabularies[name]
        declared = self.loader.classes[name].declared(self._folder)
        counts_up = names == list(map(str, range(len(names))))
        return Vocabulary(names, numbered=counts_up or isinstance(declared, dict))
