"""The submissions of custom tasks whose metric takes masks or times to an event."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from mlebench_hub.catalog.config import RISK, SHAPE_COLUMN, Config
from mlebench_hub.formats.suffixes import NIFTI, suffix_of
from mlebench_hub.loaders.submission import predictions as read
from mlebench_hub.loaders.submission.layout import Cells, Layout
from mlebench_hub.loaders.submission.predictions import Items
from mlebench_hub.loaders.submission.rows import Rows
from mlebench_hub.loaders.submission.shapes import run_lengths
from mlebench_hub.prepare.from_table.masks import read_mask


def custom_layout(config: Config) -> Layout:
    if config.kind == "survival":
        return _Risks(targets=[RISK], labels=config.targets)
    return _OwnMasks(labels=config.targets) if config.kind == "mask" else Layout()


class _Risks(Layout):
    def cells(self, rows: Rows, items: Items) -> Cells:
        form = "a risk, which is higher if the event comes sooner"
        return {RISK: read.numbers(read.pick(items, [RISK]), [1], form)[:, 0]}

    def answers(self, rows: Rows) -> pd.DataFrame:
        rows.labels(self.labels)  # which refuses rows without them
        labels = {name: rows.series(name) for name in self.labels}
        return pd.DataFrame({self.id: rows.ids(self.id_from), **labels})


class _OwnMasks(Layout):
    """If the task's own table had run lengths, only its author knows the order of the pixels."""

    def cells(self, rows: Rows, items: Items) -> Cells:
        given = read.pick(items, self.targets, ["mask"])
        if not rows.has(SHAPE_COLUMN):
            return {self.targets[0]: read.texts(given)}
        shapes = [tuple(map(int, shape.split("x"))) for shape in rows.values(SHAPE_COLUMN)]
        form = f"a mask of the shape in `{SHAPE_COLUMN}`"
        return {self.targets[0]: read.each(given, _encode, form, shapes)}


def _encode(item: Any, shape: tuple[int, ...]) -> str:
    if isinstance(item, str | os.PathLike) and suffix_of(str(item)) in NIFTI:
        item = read_mask(str(item), Path(item).read_bytes()) != 0
    return run_lengths(item, shape, "C")
