"""The types that pandas gives to the columns of a CSV file, worked out on Arrow's arrays."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlebench_hub.formats.text import from_arrow

_INTEGER_BYTES = b"0123456789-"
_FLOAT_BYTES = b"0123456789-+.eE"
# Wider than what pandas reads as a number or a boolean, so a cell that fails it is surely text.
_MAYBE_NOT_TEXT = (
    r"(?i)^[\s\v]*([+-]?([\d.]*(e[\s\v]*[+-]?\d*)?|\d{19}.*|inf|infinity)|true|false)[\s\v]*$"
)


class NeedsPandas(Exception):
    """pandas might read the file differently than Arrow does."""


def number_type(cells: pa.ChunkedArray) -> pa.DataType | None:
    """The likely type of a column that begins with these cells, if they are plain numbers."""
    if _has_only_bytes(cells, _INTEGER_BYTES):
        return None if cells.null_count else pa.int64()
    if _has_only_bytes(cells, _FLOAT_BYTES) and pc.any(pc.match_substring(cells, ".")).as_py():
        return pa.float64()
    return None


def agrees_with_pandas(numbers: pa.ChunkedArray) -> bool:
    if numbers.type == pa.int64():
        return not numbers.null_count
    blocks = (chunk.drop_null().to_numpy() for chunk in numbers.chunks)
    return not any(_depends_on_text(values).any() for values in blocks)


def _depends_on_text(values: Any) -> Any:
    """pandas tries integers first, which have no negative zero and overflow in their own way."""
    return ~(np.abs(values) < 2**63) | ((values == 0) & np.signbit(values))


def pandas_block_rows(column_count: int) -> int:
    """pandas infers types again for each block of this many rows."""
    rows = 1
    while rows * 2 < 2**20 // column_count:
        rows *= 2
    return rows


def infer(cells: pa.ChunkedArray, block_rows: int) -> Any:
    if cells.null_count == len(cells):
        return np.full(len(cells), np.nan)
    blocks = (cells.slice(start, block_rows) for start in range(0, len(cells), block_rows))
    if all(_is_surely_text(block) for block in blocks):
        return from_arrow(cells)
    if _has_only_bytes(cells, _INTEGER_BYTES) and not cells.null_count:
        return to_numpy(cells.cast(pa.int64()))
    is_whole = _has_only_bytes(cells, _INTEGER_BYTES + b"+") and not cells.null_count
    if _has_only_bytes(cells, _FLOAT_BYTES) and not is_whole:  # Arrow's integers take no `+`
        return _floats(cells)
    if pc.all(pc.is_in(cells, pa.array(["True", "False"]))).as_py():
        return to_numpy(pc.equal(cells, "True"))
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


def to_numpy(values: pa.ChunkedArray) -> Any:
    return np.require(values.to_numpy(), requirements="W")
