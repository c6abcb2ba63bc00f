"""Splitting a CSV file with rows of many megabytes, such as masks, with one copy of its text.

Arrow cannot read a row that is longer than its blocks, and pandas copies the text several times.
"""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from mlebench_hub.formats.content import Content, count_byte

MAX_CELLS = 1_000_000  # each takes a step in Python


def has_long_row(content: Content, length: int) -> bool:
    """True if a line is twice this long, and False if all are shorter than this."""
    starts = range(0, len(content) - length + 1, length)
    return any(content.find(b"\n", start, start + length) < 0 for start in starts)


def split_rows(
    content: Content, start: int, names: Sequence[str], sep: str, null_values: Collection[str]
) -> dict[str, pa.ChunkedArray] | None:
    """All columns as strings. None if a row is ragged, a cell holds a quote, or there are many."""
    if count_byte(content, b"\n") * len(names) > MAX_CELLS:
        return None
    cell = rf'("[^"]*+"|[^"{re.escape(sep)}\r\n]*+)'
    row = re.compile(rf"{re.escape(sep).join([cell] * len(names))}(?:[\r\n]++|\Z)".encode())
    columns, view = [_Column(null_values) for _ in names], memoryview(content)
    while start < len(content):
        if not (found := row.match(content, start)):
            return None
        for number, column in enumerate(columns, start=1):
            text = view[slice(*found.span(number))]
            column.append(text[1:-1] if bytes(text[:1]) == b'"' else text)
        start = found.end()
    return {name: column.finish() for name, column in zip(names, columns, strict=True)}


class _Column:
    def __init__(self, null_values: Collection[str]) -> None:
        self._nulls = {value.encode() for value in null_values}
        self._longest_null = max(map(len, self._nulls))
        self._text, self._offsets, self._is_valid = bytearray(), [0], list[bool]()

    def append(self, cell: memoryview) -> None:
        self._is_valid.append(len(cell) > self._longest_null or bytes(cell) not in self._nulls)
        if self._is_valid[-1]:
            self._text += cell
        self._offsets.append(len(self._text))

    def finish(self) -> pa.ChunkedArray:
        """Raises `ArrowInvalid` if the text is not UTF-8."""
        validity = np.packbits(np.array(self._is_valid, dtype=bool), bitorder="little")
        buffers = map(pa.py_buffer, (validity, np.array(self._offsets, np.int64), self._text))
        strings = pa.Array.from_buffers(pa.large_string(), len(self._is_valid), list(buffers))
        strings.validate(full=True)
        return pa.chunked_array([strings])
