"""Text columns that are the same under every supported pandas."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

# Arrow strings with NaN for a missing cell: pandas 3's `str`.
try:
    TEXT: Any = pd.StringDtype("pyarrow", na_value=np.nan)
except TypeError:  # pandas 2.2 has it under another name
    TEXT = pd.api.types.pandas_dtype("string[pyarrow_numpy]")


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def as_text(column: pd.Series) -> pd.Series:
    """Python's `str` of each cell, so a missing one becomes `nan`, as `astype(str)` once did."""
    if is_text(column):
        return column.fillna("nan")
    if column.dtype.kind in "iu":
        return from_arrow(pa.array(column).cast(pa.large_string())).set_axis(column.index)
    return pd.Series([str(cell) for cell in column.tolist()], index=column.index, dtype=TEXT)


def from_arrow(strings: "pa.Array | pa.ChunkedArray") -> pd.Series:
    return pd.Series(TEXT.__from_arrow__(strings.cast(pa.large_string())), copy=False)


def to_arrow(texts: pd.Series) -> pa.ChunkedArray:
    strings = pa.array(texts)
    return strings if isinstance(strings, pa.ChunkedArray) else pa.chunked_array([strings])
