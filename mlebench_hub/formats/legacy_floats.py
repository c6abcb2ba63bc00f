"""The inexact float parser that was pandas' default before 3.1, and that some recipes rely on."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MAX_DIGITS = 17
MAX_EXACT_DIGITS = 15

_NUMBER = re.compile(r"\s*([+-]?)(\d*)\.?(\d*)(?:[eE]([+-]?\d+))?\s*")


def parse_legacy_floats(texts: pd.Series, exact: NDArray[np.float64]) -> NDArray[np.float64]:
    """Apply the old parser to those `exact` values on which the two parsers can differ."""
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
