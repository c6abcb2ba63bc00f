"""Writing CSV with the bytes of pandas 2.2's `to_csv` on Python 3.11.9, whatever is installed.

Arrow formats and joins the cells, with one batch of rows per core.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlebench_hub.common.parallel import thread_map
from mlebench_hub.formats.text import is_text

BATCH_BYTES = 8 << 20
STRING = pa.large_string()


@dataclass(frozen=True)
class CsvStyle:
    sep: str = ","
    float_format: str | None = None  # such as "%.10g"; by default the shortest that reads back
    quote_text: bool = False  # `csv.QUOTE_NONNUMERIC`; by default only where needed

    def encode(self, table: pd.DataFrame) -> Iterator[memoryview]:
        """The file's bytes in pieces: the header, then the rows without their index."""
        yield self._lines([self._quoted(pa.array([str(name)], STRING)) for name in table.columns])
        columns = [_cells(column) for _, column in table.items()]
        size = sum(column.nbytes for column in columns)
        step = max(1, BATCH_BYTES * len(table) // max(size, 1))

        def encode_batch(start: int) -> memoryview:
            return self._lines([self._format(column[start : start + step]) for column in columns])

        yield from thread_map(encode_batch, range(0, len(table), step))

    def _format(self, cells: Any) -> pa.Array:
        if isinstance(cells, pa.ChunkedArray):
            return self._quoted(cells.combine_chunks().cast(STRING))
        if cells.dtype.kind in "iu":
            return pa.array(cells).cast(STRING)
        if cells.dtype.kind == "b":
            return pc.if_else(cells, _scalar("True"), _scalar("False"))
        if cells.dtype.kind == "f":
            return self._format_floats(cells).fill_null('""' if self.quote_text else "")
        texts = [None if pd.isna(cell) else str(cell) for cell in cells]
        return self._quoted(pa.array(texts, STRING))

    def _format_floats(self, values: NDArray[Any]) -> pa.Array:
        if self.float_format:
            texts = [self.float_format % value for value in values.tolist()]
            return pa.array(texts, STRING, mask=np.isnan(values))
        texts = pa.array(values, from_pandas=True).cast(STRING)
        texts = pc.if_else(pc.match_substring(texts, "."), texts, _joined(texts, ".0"))
        # Arrow has Python's digits, but switches to exponents at other sizes.
        sizes = np.abs(values, dtype=np.float64)
        extreme = (sizes >= 1e10) | ((sizes > 0) & (sizes < 1e-4))
        reformatted = pa.array([_format_extreme(value) for value in values[extreme]], STRING)
        return pc.replace_with_mask(texts, pa.array(extreme), reformatted)

    def _quoted(self, cells: pa.Array) -> pa.Array:
        cells = cells.fill_null("")
        pattern = "" if self.quote_text else f'[{self.sep}"\r\n]'
        needs_quotes = pc.match_substring_regex(cells, pattern)
        if not pc.any(needs_quotes).as_py():
            return cells
        in_quotes = _joined('"', pc.replace_substring(cells, '"', '""'), '"')
        return pc.if_else(needs_quotes, in_quotes, cells)

    def _lines(self, columns: list[pa.Array]) -> memoryview:
        *others, last = columns
        if not others:  # or an empty cell would be a blank line
            last = pc.if_else(pc.equal(last, ""), _scalar('""'), last)
        lines = _joined(*others, _joined(last, "\n"), separator=self.sep)
        _, offsets, data = lines.buffers()
        return memoryview(data)[: np.frombuffer(offsets, np.int64)[len(lines)]]


def _cells(column: pd.Series) -> Any:
    """A column as NumPy values or Arrow strings, both of which slice without a copy."""
    if not is_text(column):
        is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iubf"
        return column.to_numpy() if is_plain else column.to_numpy(object)
    strings = pa.array(column)
    return strings if isinstance(strings, pa.ChunkedArray) else pa.chunked_array([strings])


def _format_extreme(value: Any) -> str:
    if 1e-4 <= abs(float(value)) < 1e16:
        return np.format_float_positional(value, trim="0")
    return np.format_float_scientific(value, trim="-", exp_digits=2)


def _scalar(text: str) -> pa.Scalar:
    return pa.scalar(text, STRING)


def _joined(*parts: Any, separator: str = "") -> pa.Array:
    arguments = [_scalar(part) if isinstance(part, str) else part for part in (*parts, separator)]
    return pc.binary_join_element_wise(*arguments)
