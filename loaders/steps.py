"""What is done to the rows of every split after reading.

A step skips a split that does not have its source column. For example, test has no labels.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.loaders import columns
from mlebench_hub.loaders.columns import INTEGER, TEXT, Batches, column, fill, with_column
from mlebench_hub.loaders.folder import Folder
from mlebench_hub.loaders.readers import Reader, read_all

Step = Callable[[Batches, Folder, str], Batches]


@dataclass(frozen=True)
class Pipeline:
    """A reader and its steps, which together are a reader again."""

    reader: Reader
    steps: Sequence[Step]

    def __call__(self, folder: Folder, split: str) -> Batches:
        batches = self.reader(folder, split)
        for step in self.steps:
            batches = step(batches, folder, split)
        return batches


@dataclass(frozen=True)
class Derive:
    """Set the column `name` to a function of the column `source`."""

    name: str
    source: str
    function: Callable[[pa.Array], pa.Array]

    def __call__(self, batches: Batches, folder: Folder, split: str) -> Batches:
        for batch in batches:
            if self.source in batch.column_names:
                batch = with_column(batch, self.name, self.function(column(batch, self.source)))
            yield batch


@dataclass(frozen=True)
class Format:
    """Set the column `name` from a template, as in `{Patient}_{Weeks}`."""

    name: str
    template: str

    def __call__(self, batches: Batches, folder: Folder, split: str) -> Batches:
        for batch in batches:
            texts = fill(self.template, batch, split)
            yield batch if texts is None else with_column(batch, self.name, texts)


@dataclass(frozen=True)
class Extract:
    """Set a column for each named group of a regular expression."""

    source: str
    pattern: str

    def __call__(self, batches: Batches, folder: Folder, split: str) -> Batches:
        for batch in batches:
            if self.source in batch.column_names:
                groups = pc.extract_regex(column(batch, self.source), self.pattern)
                for group, values in zip(groups.type, groups.flatten(), strict=True):
                    batch = with_column(batch, group.name, values)
            yield batch


@dataclass(frozen=True)
class Join:
    """Add the columns of a smaller table, from its first row whose `key` equals a row's `on`.

    Both are templates, and `key` is `on` unless given. `rename` formats the new columns' names. A
    column that the rows have already is left as it is.
    """

    table: Reader
    on: str
    key: str | None = None
    columns: Sequence[str] | None = None
    rename: str = "{}"

    def __call__(self, batches: Batches, folder: Folder, split: str) -> Batches:
        table = read_all(self.table, folder, split)
        keys = fill(self.key or self.on, table, split)
        if keys is None:
            raise KeyError(self.key or self.on)
        row_of = dict(zip(keys.to_pylist()[::-1], range(len(table))[::-1], strict=True))
        for batch in batches:
            if (wanted := fill(self.on, batch, split)) is not None:
                rows = columns.map_distinct(wanted, row_of.get, INTEGER)
                for name in self.columns or table.column_names:
                    if (new_name := self.rename.format(name)) not in batch.column_names:
                        batch = batch.append_column(new_name, table[name].take(rows))
            yield batch


@dataclass(frozen=True)
class Nest:
    """Make one row of those that share `by`, with a list in each of the columns `lists`.

    Such rows must follow each other, unless `scattered` is set; that reads the table whole.
    """

    by: str
    lists: Mapping[str, pa.DataType]
    scattered: bool = False

    def __call__(self, batches: Batches, folder: Folder, split: str) -> Batches:
        if self.scattered:
            table = pa.concat_tables(batches)
            first_seen = column(table, self.by).dictionary_encode().indices
            batches = iter([table.take(pc.sort_indices(first_seen))])
        unfinished = next(batches)
        for batch in batches:
            rows = pa.concat_tables([unfinished, batch])
            last_start = self._bounds(rows)[:-1].max(initial=0)
            yield self._nested(rows.slice(0, last_start))
            unfinished = rows.slice(last_start)
        yield self._nested(unfinished)

    def _bounds(self, rows: pa.Table) -> np.ndarray[Any, Any]:
        ends = pc.run_end_encode(column(rows, self.by)).run_ends
        return np.append(0, ends.to_numpy())

    def _nested(self, rows: pa.Table) -> pa.Table:
        bounds = self._bounds(rows)
        nested = rows.take(bounds[:-1])
        for name, kind in self.lists.items():
            if name in rows.column_names:
                items = column(rows, name).cast(kind)
                items = items.fill_null("") if kind == TEXT else items
                nested = with_column(nested, name, pa.ListArray.from_arrays(bounds, items))
        return nested


def records_in(fields: Mapping[str, pa.DataType]) -> Callable[[pa.Array], pa.Array]:
    """A parser for texts whose words repeat the same fields, as in `cat 1 5 dog 2 7`."""

    def parse(cells: pa.Array) -> pa.Array:
        words = columns.split_words(cells)
        offsets, leftover = np.divmod(words.offsets.to_numpy(), len(fields))
        if leftover.any():
            raise ValueError(f"a cell is not a list of {' '.join(fields)}")
        parts = [
            words.values[start :: len(fields)].cast(kind)
            for start, kind in enumerate(fields.values())
        ]
        return pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(parts, list(fields)))

    return parse
