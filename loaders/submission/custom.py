"""The layout of a custom task, from its config."""

from typing import Any

import numpy as np
import pandas as pd

from mlebench_hub.catalog.config import SHAPE_COLUMN
from mlebench_hub.catalog.custom import CustomTask
from mlebench_hub.loaders.columns import TEXT
from mlebench_hub.loaders.submission import predictions as read
from mlebench_hub.loaders.submission.layout import Cells, Layout, Masks
from mlebench_hub.loaders.submission.predictions import Items
from mlebench_hub.loaders.submission.rows import Rows
from mlebench_hub.loaders.submission.shapes import Size


def custom_layout(task: CustomTask, rows: Rows) -> Layout:
    config = rows.task.fork.with_columns(rows.header) if rows.task.fork else task.config
    if config.kind == "survival":
        return _Risks(labels=config.targets)
    if config.kind == "mask":
        return Masks(order="C", sizes=_mask_shapes) if rows.has(SHAPE_COLUMN) else _RunLengths()
    named = rows.loader.targets
    if len(config.targets) > 1 and named and named[0] not in config.targets:
        return _NamedColumns(labels=named[:1])
    return Layout(labels=config.targets)


def _mask_shapes(rows: Rows) -> list[Size]:
    return [tuple(map(int, shape.split("x"))) for shape in rows.values(SHAPE_COLUMN)]


class _Risks(Layout):
    """A prediction is a risk, and the labels are a time and an event."""

    def cells(self, rows: Rows, items: Items) -> Cells:
        form = "a risk, which is higher for an earlier event"
        return {self.targets[0]: read.numbers(read.pick(items, self.targets), [1], form)[:, 0]}

    def answers(self, rows: Rows) -> pd.DataFrame:
        return pd.DataFrame({self.id: rows.ids(self.id), **rows.labels(self.labels)})


class _RunLengths(Layout):
    """Masks that the task has only as text. It does not say how their pixels are numbered."""

    def cells(self, rows: Rows, items: Items) -> Cells:
        def runs(item: Any) -> str:
            if not isinstance(item, str | None):
                raise ValueError("is no text, and this task does not say how pixels are numbered")
            return item or ""

        form = "run lengths as text, as train has them"
        return {self.targets[0]: read.each(read.pick(items, self.targets), runs, form)}

    def answers(self, rows: Rows) -> pd.DataFrame:
        """An empty cell is an empty mask."""
        rows.require_labels(self.labels[0])
        return self.submission(rows, rows.values(self.labels[0]))


class _NamedColumns(Layout):
    """A label is the name of one of the targets, even if it reads as a number."""

    def cells(self, rows: Rows, items: Items) -> Cells:
        given = read.pick(items, self.targets, self.labels)
        if rows.type_of(self.labels[0]) != TEXT and all(map(np.isscalar, given)):
            given = list(map(str, given))
        return super().cells(rows, given)
