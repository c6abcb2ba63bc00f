"""Reading CSV as the reference does, which is as pandas 2.2 does, under any later pandas too."""

import io
import re
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlebench_hub.formats.csv_arrow import read_plain_columns
from mlebench_hub.formats.text import TEXT, from_arrow

MAX_DIGITS = 17  # that the legacy float parser reads
MAX_EXACT_DIGITS = 15

_NUMBER = re.compile(r"\s*([+-]?)(\d*)\.?(\d*)(?:[eE]([+-]?\d+))?\s*")
# pandas 2.2 keeps each field as a C string, so it ends at its first NUL.
_QUOTED_OR_BARE_FIELD = re.compile(rb'"(?:[^"]|"")*"[^,\r\n]*|[^,\r\n]+')


def read_csv(
    content: bytes,
    *,
    text: Collection[str] = (),
    columns: Collection[str] | None = None,
    sep: str = ",",
    legacy_floats: bool = False,
    keep_index: bool = False,
) -> pd.DataFrame:
    """Parse a table with pandas' type inference and NA values.

    Columns named in `text` are not inferred. With `columns`, the others are left out. Floats are
    exact, unless `legacy_floats` asks for the rounding of pandas 2.2's default parser.

    If the rows have more cells than the header, pandas makes the first ones an index. That is
    dropped, unless `keep_index` is set.
    """
    table = read_plain_csv(content, text=text, columns=columns, sep=sep)
    if table is None:
        table = read_with_pandas(content, text=text, sep=sep)
        if not keep_index:
            table = table.reset_index(drop=True)
        if columns is not None:
            table = table[[name for name in table.columns if name in columns]]
    if legacy_floats and (floats := list(table.select_dtypes("float").columns)):
        texts = read_csv(content, text=floats, columns=floats, sep=sep)
        for name in floats:
            table[name] = _parse_legacy_floats(texts[name], table[name].to_numpy())
    return table


def read_plain_csv(content: bytes, **options: Any) -> pd.DataFrame | None:
    """The fast path, which gives None if only pandas can tell."""
    if (columns := read_plain_columns(content, **options)) is None:
        return None
    texts = {name: cells for name, cells in columns.items() if not isinstance(cells, np.ndarray)}
    return pd.DataFrame(columns | {name: from_arrow(texts[name]) for name in texts}, copy=False)


def read_with_pandas(content: bytes, *, text: Collection[str] = (), sep: str = ",") -> pd.DataFrame:
    """The slow path, which defines the result and reads every file that the fast path does not."""
    if b"\0" in content:
        content = _QUOTED_OR_BARE_FIELD.sub(_cut_at_nul, content)
    table = _parse(content, sep, dict.fromkeys(text, object))
    if candidates := [name for name in table.columns if _may_have_overflowed(table[name])]:
        texts = _parse(content, sep, dict.fromkeys(candidates, object))
        for name in candidates:
            if _has_overflowed(table[name], texts[name]):
                table[name] = texts[name]
    for name in table.columns:
        if name in text or _holds_only_strings(table[name]):
            table[name] = table[name].astype(TEXT)
    return table


def _parse(content: bytes, sep: str, types: dict[str, Any]) -> pd.DataFrame:
    # Mixed types are part of the result, and newer pandas deprecates `float_precision`.
    with warnings.catch_warnings(action="ignore"):
        return pd.read_csv(io.BytesIO(content), sep=sep, dtype=types, float_precision="round_trip")


def _cut_at_nul(match: re.Match[bytes]) -> bytes:
    field = match[0]
    kept, nul, _ = field.partition(b"\0")
    if not nul:
        return field
    field.decode()  # what is cut off must still be UTF-8
    is_open = kept.startswith(b'"') and kept.count(b'"') % 2 == 1
    return kept + b'"' if is_open else kept or b'""'


def _holds_only_strings(column: pd.Series) -> bool:
    return column.dtype == object and pd.api.types.infer_dtype(column) == "string"


def _may_have_overflowed(column: pd.Series) -> bool:
    if column.dtype == object:
        return any(type(cell) is int and not -(2**63) <= cell < 2**64 for cell in column)
    return column.dtype.kind == "f" and bool(np.isinf(column).any())


def _has_overflowed(column: pd.Series, texts: pd.Series) -> bool:
    """A number too large for its type, such as `12e345`, kept its column as text in pandas 2.2."""
    if column.dtype == object:
        return True
    return any("inf" not in cell.lower() for cell in texts[np.isinf(column.to_numpy())])


def _parse_legacy_floats(texts: pd.Series, exact: NDArray[np.float64]) -> NDArray[np.float64]:
    """Apply pandas' inexact default parser from before 3.1, where it can differ from `exact`."""
    is_long = texts.str.len() > MAX_EXACT_DIGITS
    has_exponent = texts.str.contains("[eE]", na=False)
    may_differ = (is_long | has_exponent).to_numpy(dtype=bool) & np.isfinite(exact)
    values = exact.copy()
    values[may_differ] = [parse_legacy_float(text) for text in texts[may_differ].tolist()]
    return values


def parse_legacy_float(text: str) -> float:
    """Gather the first 17 digits in a double, then scale once by a power of ten."""
    parts = _NUMBER.fullmatch(text)
    if parts is None:
        return float(text)
    sign, whole, fraction, exponent = parts.groups()
    digits = (whole + fraction)[:MAX_DIGITS]
    value = 0.0
    for digit in digits:
        value = value * 10 + int(digit)
    power = int(exponent or 0) + len(whole) - len(digits)
    if power < -308:  # the divisor would overflow
        value, power = value / float(f"1e{-308 - power}"), -308
    value = value * float(f"1e{power}") if power > 0 else value / float(f"1e{-power}")
    return -value if sign == "-" else value
