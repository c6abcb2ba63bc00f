"""Small operations on Arrow columns."""

from collections.abc import Callable, Iterator
from string import Formatter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.string()
INTEGER = pa.int64()
FLOAT = pa.float64()

Batches = Iterator[pa.Table]


def column(batch: pa.Table, name: str) -> pa.Array:
    return batch[name].combine_chunks()


def with_column(batch: pa.Table, name: str, values: pa.Array) -> pa.Table:
    """Replace a column where it stands, or add it at the end."""
    if name in batch.column_names:
        return batch.set_column(batch.column_names.index(name), name, values)
    return batch.append_column(name, values)


def without(batch: pa.Table, *names: str) -> pa.Table:
    return batch.select([name for name in batch.column_names if name not in names])


def fill(template: str, batch: pa.Table, split: str) -> pa.Array | None:
    """A text for each row, or None if the template names a column that is not in the batch.

    As in `str.format`, `{id[0]}` is a first character and `{id:0>10}` is padded. `{split}` is the
    split's name.
    """
    pieces: list[Any] = []
    for literal, field, padding, _ in Formatter().parse(template.replace("{split}", split)):
        pieces.append(literal)
        if field is None:
            continue
        name, _, position = field.removesuffix("]").partition("[")
        if name not in batch.column_names:
            return None
        cells = column(batch, name).cast(TEXT)
        if position:
            cells = pc.utf8_slice_codeunits(cells, int(position), int(position) + 1)
        if padding:
            filler, _, width = padding.partition(">")
            cells = pc.utf8_lpad(cells, int(width), filler)
        pieces.append(cells)
    return pc.binary_join_element_wise(*pieces, "")


def split_words(cells: pa.Array, separator: str = " ") -> pa.Array:
    """Cut each text into a list, which is empty for an empty cell."""
    pieces = pc.split_pattern(cells.fill_null(""), separator)
    is_word = pc.not_equal(pieces.values, "")
    words_before = np.append(0, np.cumsum(is_word.to_numpy(zero_copy_only=False)))
    offsets = words_before[pieces.offsets.to_numpy()]
    return pa.ListArray.from_arrays(offsets, pieces.values.filter(is_word))


def map_items(values: pa.Array, function: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Apply a function to a column's values or, if they are lists, to the items of those."""
    if not pa.types.is_list(values.type):
        return function(values)
    lengths = pc.list_value_length(values).fill_null(0)
    offsets = np.append(0, np.cumsum(lengths.to_numpy()))
    return pa.ListArray.from_arrays(offsets, function(values.flatten()), mask=values.is_null())


def map_distinct(values: pa.Array, function: Callable[[Any], Any], kind: pa.DataType) -> pa.Array:
    """Apply a Python function to a column, calling it once for each distinct value."""
    encoded = values.dictionary_encode()
    results = pa.array(map(function, encoded.dictionary.to_pylist()), kind)
    return results.take(encoded.indices)
