"""How a split's rows become a submission's rows: the general rules, and common variants."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from mlebench_hub.common.wording import quoted
from mlebench_hub.loaders.columns import TEXT
from mlebench_hub.loaders.labels import Vocabulary
from mlebench_hub.loaders.submission import predictions as read
from mlebench_hub.loaders.submission.predictions import Array, Column, Items
from mlebench_hub.loaders.submission.rows import Rows
from mlebench_hub.loaders.submission.shapes import Size, run_lengths

# By a metric's name: it wants a class's probability, not the class; its rows must sum to 1.
_WANTS_PROBABILITY = re.compile("auc|auroc|log.loss|probabilistic|average_precision", re.IGNORECASE)
_WANTS_DISTRIBUTION = re.compile("log.loss|divergence")

Cells = dict[str, Any]  # a submission's columns


@dataclass(frozen=True, kw_only=True)
class Layout:
    """One row of the submission for each loaded row. `completed` fills in what is left empty."""

    id: str = ""  # the sample's first column
    more_ids: Sequence[str] = ()  # columns that tell apart its rows with the same id
    targets: Sequence[str] = ()  # its other columns
    id_from: str = ""  # the split's column of that name, or else `id`
    labels: Sequence[str] = ()  # the split's columns of those names, or else its first label
    repeated: Sequence[str] = ()  # inputs that the sample repeats, and the grader ignores
    answer_columns: Sequence[str] = ()  # more columns of the split that the grader needs

    def completed(self, rows: Rows) -> Self:
        key = self.id or rows.header[0]
        others = (key, *self.more_ids, *self.repeated)
        targets = self.targets or [name for name in rows.header if name not in others]
        known = list(rows.loader.labels)
        return replace(
            self,
            id=key,
            targets=targets,
            id_from=self.id_from or ("id" if rows.has("id") and key == "Id" else key),
            labels=self.labels or (known[:1] if known and targets[0] not in known else targets),
        )

    def submission(self, rows: Rows, items: Items) -> pd.DataFrame:
        return pd.DataFrame({self.id: rows.ids(self.id_from), **self.cells(rows, items)})

    def answers(self, rows: Rows) -> pd.DataFrame | bytes:
        """What the task's recipe would write for these rows, as far as the grader reads it."""
        return self.perfect(rows).assign(**{n: rows.series(n) for n in self.answer_columns})

    def perfect(self, rows: Rows) -> pd.DataFrame:
        """The submission that predicts the labels."""
        return self.submission(rows, rows.labels(self.labels))

    def cells(self, rows: Rows, items: Items) -> Cells:
        if len(self.targets) == 1:
            return {self.targets[0]: self._column(rows, self.labels[0], items)}
        if len(self.labels) == 1:
            columns = self._column_per_class(rows, items)
        else:
            columns = self._column_per_label(rows, items)
        has_own_metric = rows.task.custom and not rows.task.custom.config.kind
        if _WANTS_DISTRIBUTION.search(rows.task.metric) and not has_own_metric:
            sums = np.sum(columns, axis=0)
            columns = list(columns / np.where(abs(sums - 1) <= read.SUM_TOLERANCE, sums, 1))
        return dict(zip(self.targets, columns, strict=True))

    def _column_per_class(self, rows: Rows, items: Items) -> list[Any]:
        """The label's classes are the sample's columns, in that order."""
        label = rows.loader.classes.get(self.labels[0])
        given = read.pick(items, self.targets, self.labels)
        classes = Vocabulary(self.targets, numbered=False)
        return list(read.class_scores(given, classes, label.separator if label else None).T)

    def _column_per_label(self, rows: Rows, items: Items) -> list[Any]:
        """A row may also have all the loaded labels, of which the task scores only some."""
        orders = {len(names): names for names in (list(rows.loader.labels), self.labels)}
        widths = [width for width, names in orders.items() if set(self.labels) <= set(names)]
        form = f"{len(self.labels):,} values in the order {quoted(self.labels)}"
        columns = read.columns_of(read.pick(items, self.labels), widths, form)
        by_name = dict(zip(orders[len(columns)], columns, strict=True))
        return [self._column(rows, name, by_name[name]) for name in self.labels]

    def _column(self, rows: Rows, label: str, items: Items) -> Any:
        if label in rows.loader.classes:
            classes = rows.vocabulary(label)
            given = read.pick(items, self.targets, [label], classes.names)
            return self.classes(rows, given, classes, rows.loader.classes[label].separator)
        given = read.pick(items, self.targets, [label])
        kind = rows.loader.labels.get(label, rows.type_of(label))
        if kind in (TEXT, pa.list_(TEXT)) or (kind is None and isinstance(given[0], str)):
            return read.texts(given, are_lists=kind == pa.list_(TEXT))
        values = read.numbers(given, [1], "a number")[:, 0]
        return values.astype(bool) if kind == pa.bool_() and values.dtype.kind == "i" else values

    def classes(self, rows: Rows, items: Column, classes: Vocabulary, separator: str | None) -> Any:
        if separator:
            return joined(read.class_lists(items, classes, separator, read.likely_classes), classes)
        if _WANTS_PROBABILITY.search(rows.task.metric):
            return read.probability(items, classes)
        positions = read.one_class(items, classes)
        return positions if classes.numbered else np.array(classes.names, object)[positions]


def joined(lists: list[list[int]], classes: Vocabulary) -> list[str]:
    names = list(map(str, range(len(classes.names)))) if classes.numbered else classes.names
    return [" ".join(names[position] for position in positions) for positions in lists]


@dataclass(frozen=True, kw_only=True)
class Ranking(Layout):
    """A cell has the likeliest classes, best first."""

    count: int

    def classes(self, rows: Rows, items: Column, classes: Vocabulary, separator: str | None) -> Any:
        def best(scores: Array) -> Array:
            return np.argsort(-scores.astype(float), kind="stable")[: self.count]

        return joined(read.class_lists(items, classes, " ", best), classes)


@dataclass(frozen=True, kw_only=True)
class Masks(Layout):
    """A cell has a mask's run lengths."""

    sizes: Callable[[Rows], list[Size]]
    order: str = "F"  # down the columns; "C" is along the rows
    empty: str = ""

    def cells(self, rows: Rows, items: Items) -> Cells:
        def encode(item: Any, size: Size) -> str:
            return run_lengths(item, size, self.order) or self.empty

        given, sizes = read.pick(items, self.targets, self.labels, ["mask"]), self.sizes(rows)
        masks = read.each(given, encode, "a mask of the size of its picture", sizes)
        return {self.targets[0]: masks, **_sides(sizes, rows.header)}

    def perfect(self, rows: Rows) -> pd.DataFrame:
        return super().perfect(rows).assign(**_sides(self.sizes(rows), ["height", "width"]))


def _sides(sizes: list[Size], wanted: Sequence[str]) -> Cells:
    sides = {"height": -2, "width": -1}
    return {name: [size[at] for size in sizes] for name, at in sides.items() if name in wanted}


def repeat(ids: Any, counts: Any, suffixes: Any) -> pd.Series:
    """Each id as often as its count, with an underscore and the next of the suffixes."""
    repeated = pd.Series(ids).astype(str).repeat(counts).reset_index(drop=True)
    return repeated + "_" + pd.Series(suffixes).astype(str)
