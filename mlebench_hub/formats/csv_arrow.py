"""The fast path of the CSV reader: Arrow, for the files on which it is sure to agree with pandas.

Arrow parses the columns that begin as plain numbers, and reads the others as strings. Their types
follow pandas' rules. If pandas might read the file differently, it is left to pandas.

Reading a plain file does not import pandas. Arrow does that as soon as it converts a Python value.
"""

import csv
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from mlebench_hub.common.parallel import thread_map
from mlebench_hub.formats.content import Content, count_byte, lend
from mlebench_hub.formats.csv_long_rows import has_long_row, split_rows

Column = Any  # a NumPy array, or Arrow's chunked strings

NA_VALUES = (
    *("", "NA", "N/A", "n/a", "NULL", "null", "None", "NaN", "nan", "-NaN", "-nan", "<NA>"),
    *("#NA", "#N/A", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)
BLOCK_SIZE = 1 << 20
SAMPLE_SIZE = 1 << 15

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?([^\r\n]*)\r?\n")
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_INTEGER_BYTES = b"0123456789-"
_FLOAT_BYTES = b"0123456789-+.eE"
# Wider than what pandas reads as a number or a boolean, so a cell that fails it is surely text.
_MAYBE_NOT_TEXT = (
    r"(?i)^[\s\v]*([+-]?([\d.]*(e[\s\v]*[+-]?\d*)?|\d{19}.*|inf|infinity)|true|false)[\s\v]*$"
)


class NeedsPandas(Exception):
    """pandas might read the file differently than Arrow does."""


def read_plain_columns(
    content: Content,
    *,
    text: Collection[str] = (),
    columns: Collection[str] | None = None,
    sep: str = ",",
) -> dict[str, Column] | None:
    """The columns that pandas would give, or None if only pandas can tell."""
    try:
        names, start = _read_header(content, sep)
        wanted = [name for name in names if columns is None or name in columns]
        body = _Body(content, start, names, sep)
        block_rows = _pandas_block_rows(len(names))
        parsed = _parse(body, wanted, text)

        def convert(name: str) -> Column:
            cells = parsed.pop(name)
            if cells.type != pa.large_string():
                return to_numpy(cells)
            return cells if name in text else _infer(cells, block_rows)

        # For a small file, starting the threads would take longer than the work.
        is_small = len(content) < BLOCK_SIZE
        converted = map(convert, wanted) if is_small else thread_map(convert, wanted)
        return dict(zip(wanted, converted, strict=True))
    except (NeedsPandas, pa.ArrowInvalid, UnicodeDecodeError, csv.Error):
        return None


def _read_header(content: Content, sep: str) -> tuple[list[str], int]:
    header = _HEADER.match(content)
    has_lone_return = content.find(b"\r") >= 0 and _LONE_RETURN.search(content)
    if not header or has_lone_return or content.find(b"\0") >= 0:
        raise NeedsPandas
    cells = next(csv.reader([header[1].decode()], delimiter=sep, strict=True), [])
    names = [name or f"Unnamed: {position}" for position, name in enumerate(cells)]
    # A line of spaces is a row of one column to Arrow and blank to pandas. Arrow drops any BOM.
    if (
        len(names) < 2
        or len(set(names)) < len(names)
        or content[header.end() : header.end() + 3] == b"\xef\xbb\xbf"
    ):
        raise NeedsPandas
    return names, header.end()


@dataclass(frozen=True)
class _Body:
    """The rows of a file, which begin at `start`."""

    content: Content
    start: int
    names: list[str]
    sep: str

    def read(
        self, wanted: list[str], numbers: Mapping[str, pa.DataType]
    ) -> dict[str, pa.ChunkedArray]:
        """The wanted columns: those in `numbers` in their type, and the others as strings."""
        has_quotes = self.content.find(b'"', self.start) >= 0
        last = self.names[-1]
        columns = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(self.names, pa.large_string()) | dict(numbers),
            include_columns=list(dict.fromkeys([*wanted, last] if has_quotes else wanted)),
            null_values=NA_VALUES,
            strings_can_be_null=True,
            # One look at all the bytes is quicker than Arrow's check of each cell.
            check_utf8=np.frombuffer(self.content, np.uint8)[self.start :].max(initial=0) > 127,
        )
        table = self._read_quoted(columns) if has_quotes else self._read(columns, BLOCK_SIZE)
        if not table.num_rows or not all(_agrees_with_pandas(table[name]) for name in numbers):
            raise NeedsPandas
        if has_quotes and self._may_end_in_open_quote(table[last]):
            raise NeedsPandas
        return {name: table[name] for name in wanted}

    def _read_quoted(self, columns: pyarrow.csv.ConvertOptions) -> pa.Table:
        """Allowing line breaks in cells doubles Arrow's time, so first we try without them."""
        with suppress(pa.ArrowInvalid):
            table = self._read(columns, BLOCK_SIZE)
            lines = count_byte(self.content, b"\n", self.start) + (self.content[-1:] != b"\n")
            if table.num_rows == lines and not _has_cut_cell(table[self.names[-1]]):
                return table
            del table
        return self._read(columns, _block_size(self.content, self.start), has_breaks=True)

    def _read(
        self, columns: pyarrow.csv.ConvertOptions, block_size: int, has_breaks: bool = False
    ) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(lend(self.content)).slice(self.start)),
            pyarrow.csv.ReadOptions(column_names=self.names, block_size=block_size),
            pyarrow.csv.ParseOptions(delimiter=self.sep, newlines_in_values=has_breaks),
            columns,
        )

    def _may_end_in_open_quote(self, last_column: pa.ChunkedArray) -> bool:
        if last_column.type != pa.large_string():  # a number has no quote and no separator in it
            last_quote = self.content.rfind(b'"')
            opens_cell = self.content[last_quote - 1 : last_quote] == self.sep.encode()
            return opens_cell and self.content.find(self.sep.encode(), last_quote) < 0
        cell = last_column[-1].as_py()
        texts = NA_VALUES if cell is None else [cell.replace('"', '""')]
        endings = (f'{self.sep}"{word}'.encode() for word in texts)
        return any(self.content[-len(ending) :] == ending for ending in endings)


def _has_cut_cell(last_column: pa.ChunkedArray) -> bool:
    """If a block ends at a line break within quotes, Arrow silently ends the cell and its row."""
    return last_column.type == pa.large_string() and any(
        pc.any(pc.ends_with(last_column, end)).as_py() for end in "\n\r"
    )


def _parse(body: _Body, wanted: list[str], text: Collection[str]) -> dict[str, pa.ChunkedArray]:
    if has_long_row(body.content, BLOCK_SIZE):
        columns = split_rows(body.content, body.start, body.names, body.sep, NA_VALUES)
        if columns and len(columns[body.names[0]]):
            return columns
    try:
        return body.read(wanted, _guess_numbers(body, wanted, text))
    except (NeedsPandas, pa.ArrowInvalid):
        return body.read(wanted, numbers={})


def _guess_numbers(body: _Body, wanted: list[str], text: Collection[str]) -> dict[str, pa.DataType]:
    """The type of each column whose first rows are plain numbers."""
    end = body.content.find(b"\n", body.start + SAMPLE_SIZE)
    if end < 0:
        return {}
    sample = replace(body, content=body.content[: end + 1]).read(wanted, numbers={})
    guesses = {name: _number_type(cells) for name, cells in sample.items() if name not in text}
    types = {name: kind for name, kind in guesses.items() if kind is not None}
    if pa.int64() in types.values() and _may_have_hexadecimals(body):  # Arrow would take them
        return {name: kind for name, kind in types.items() if kind != pa.int64()}
    return types


def _may_have_hexadecimals(body: _Body) -> bool:
    return any(
        body.content.find(letter, body.start) >= 0 and body.content.find(b"0" + letter) >= 0
        for letter in (b"x", b"X")  # a single byte is found many times faster
    )


def _block_size(content: Content, start: int) -> int:
    """A size at which no block ends inside a CRLF: Arrow would drop the LF, even within quotes."""
    for size in range(BLOCK_SIZE, BLOCK_SIZE + 1000):
        ends = range(start + size, len(content), size)
        if not any(content[end - 1 : end + 1] == b"\r\n" for end in ends):
            return size
    raise NeedsPandas


def _number_type(cells: pa.ChunkedArray) -> pa.DataType | None:
    """The likely type of a column that begins with these cells, if they are plain numbers."""
    if _has_only_bytes(cells, _INTEGER_BYTES):
        return None if cells.null_count else pa.int64()
    if _has_only_bytes(cells, _FLOAT_BYTES) and pc.any(pc.match_substring(cells, ".")).as_py():
        return pa.float64()
    return None


def _agrees_with_pandas(numbers: pa.ChunkedArray) -> bool:
    if numbers.type == pa.int64():
        return not numbers.null_count
    blocks = (np.from_dlpack(chunk) for chunk in numbers.drop_null().chunks)
    return not any(_depends_on_text(values).any() for values in blocks)


def _depends_on_text(values: Any) -> Any:
    """pandas tries integers first, which have no negative zero and overflow in their own way."""
    return ~(np.abs(values) < 2**63) | ((values == 0) & np.signbit(values))


def _pandas_block_rows(column_count: int) -> int:
    """pandas infers types again for each block of this many rows."""
    rows = 1
    while rows * 2 < 2**20 // column_count:
        rows *= 2
    return rows


def _infer(cells: pa.ChunkedArray, block_rows: int) -> Any:
    if cells.null_count == len(cells):
        return np.full(len(cells), np.nan)
    blocks = (cells.slice(start, block_rows) for start in range(0, len(cells), block_rows))
    if all(_is_surely_text(block) for block in blocks):
        return cells
    if _has_only_bytes(cells, _INTEGER_BYTES) and not cells.null_count:
        return to_numpy(cells.cast(pa.int64()))
    is_whole = _has_only_bytes(cells, _INTEGER_BYTES + b"+") and not cells.null_count
    if _has_only_bytes(cells, _FLOAT_BYTES) and not is_whole:  # Arrow's integers take no `+`
        return _floats(cells)
    if not cells.null_count and pc.all(pc.match_substring_regex(cells, "^(True|False)$")).as_py():
        return to_numpy(cells.cast(pa.bool_()).cast(pa.uint8())).view(bool)
    raise NeedsPandas


def _is_surely_text(block: pa.ChunkedArray) -> bool:
    def has_text(cells: pa.ChunkedArray) -> bool:
        return pc.all(pc.match_substring_regex(cells, _MAYBE_NOT_TEXT)).as_py() is False

    return has_text(block[:32]) or (not _has_only_bytes(block, _FLOAT_BYTES) and has_text(block))


def _has_only_bytes(cells: pa.ChunkedArray, alphabet: bytes) -> bool:
    for chunk in cells.chunks:
        _, offsets, data = chunk.buffers()
        bounds = np.frombuffer(offsets, np.int64)
        start, stop = bounds[chunk.offset], bounds[chunk.offset + len(chunk)]
        if stop > start and data[start:stop].to_pybytes().translate(None, alphabet):
            return False
    return True


def _floats(cells: pa.ChunkedArray) -> Any:
    values = to_numpy(cells.cast(pa.float64()))
    odd = _depends_on_text(values) & ~np.isnan(values)
    if odd.any():
        has_point = pc.match_substring(cells.filter(pa.array(odd)), ".")
        if not pc.all(has_point).as_py() or (np.abs(values) >= 2**63).any():
            raise NeedsPandas
    return values


def to_numpy(numbers: pa.ChunkedArray) -> NDArray[Any]:
    """A copy that can be written to, with NaN for a missing number."""
    if numbers.null_count or not numbers.num_chunks:
        return np.array(numbers.to_numpy())
    return np.concatenate([np.from_dlpack(chunk) for chunk in numbers.chunks])


def from_integers(numbers: NDArray[np.intp]) -> pa.Array:
    """Like `pa.array`, which would import pandas."""
    buffer = pa.py_buffer(np.ascontiguousarray(numbers, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(numbers), [None, buffer])
