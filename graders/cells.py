"""Turning a column of a submission into values for a metric, or refusing it by its first bad cell.

pandas has inferred each column's type by then, and the reference's verdicts follow from that type.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mlebench_hub.common.wording import quote
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.text import TEXT, as_text, is_text

Floats = NDArray[np.float64]
Parsed = TypeVar("Parsed")
CellReader = Callable[[pd.Series], Any]


def refuse(column: pd.Series, is_bad: ArrayLike, wanted: str) -> None:
    """Refuse the submission if any cell is bad. `wanted` completes "Each cell must be ..."."""
    if np.any(flags := np.asarray(is_bad, dtype=bool)):
        bad = column[flags]
        row = bad.index.min()
        others = f", and {len(bad) - 1:,} more like it" if len(bad) > 1 else ""
        cell = bad.iloc[int(np.argmax(bad.index == row))]
        raise InvalidSubmission(
            f"{_place(column, row)} {_holds(cell)}{others}.", hint=f"Each cell must be {wanted}."
        )


def parse_each(column: pd.Series, parse: Callable[[Any], Parsed], wanted: str) -> Iterator[Parsed]:
    """Parse cell by cell. A `ValueError` refuses the submission, and its words are the reason."""
    for row, cell in zip(column.index, column.tolist(), strict=True):
        try:
            yield parse(cell)
        except (ValueError, OverflowError) as error:
            raise InvalidSubmission(
                f"{_place(column, row)} {_holds(cell)}: {str(error)[:200]}.",
                hint=f"Each cell must be {wanted}.",
            ) from None


def is_numeric(column: pd.Series) -> bool:
    """Whether pandas read the column as numbers or as True and False."""
    return column.dtype.kind in "biuf"


def floats(column: pd.Series) -> Floats:
    """Any numbers, NaN and infinities too, in a column that was read as numeric."""
    if not is_numeric(column):
        refuse(column, _is_not_a_number(column), "a number")
        refuse(column, column.isna(), "a number")
        raise InvalidSubmission(
            f"The column {quote(column.name)} does not read as numbers throughout.",
            hint="Write plain numbers in every row, scored or not.",
        )
    return column.to_numpy(np.float64)


def numbers(column: pd.Series) -> Floats:
    """Finite numbers. As in scikit-learn, text passes if Python's `float` takes it."""
    if is_numeric(column):
        values = column.to_numpy(np.float64)
    else:
        values = np.array([_float_or_nan(cell) for cell in column.tolist()], dtype=np.float64)
    refuse(column, ~np.isfinite(values), "a finite number")
    return values


def within(low: float, high: float) -> Callable[[pd.Series], Floats]:
    """Numbers from `low` to `high`, both included, in a column that was read as numeric."""

    def read(column: pd.Series) -> Floats:
        values = floats(column)
        refuse(column, ~((values >= low) & (values <= high)), f"a number from {low:g} to {high:g}")
        return values

    return read


probabilities = within(0, 1)


def whole_numbers(column: pd.Series) -> Floats:
    """Whole numbers, such as `3` or `3.0`, in a column that was read as numeric."""
    values = floats(column)
    if column.dtype.kind == "f":  # scikit-learn takes floats for classes only if they fit 64 bits
        refuse(column, (values != np.trunc(values)) | (np.abs(values) >= 2**63), "a whole number")
    return values


def class_numbers(column: pd.Series) -> Floats:
    """Whole numbers, for accuracy. A column read as text is accepted, and matches no answer."""
    if is_numeric(column):
        return whole_numbers(column)
    refuse(column, column.isna(), "a whole number")
    return np.full(len(column), np.nan) if is_text(column) else floats(column)


def spellings(column: pd.Series) -> pd.Series:
    """Anything, as Python spells it after parsing: an empty cell is `nan`, and `01.50` is `1.5`."""
    return as_text(column)


def text_or_blank(column: pd.Series) -> pd.Series:
    """Text, with `""` for an empty cell. A column that was read as numbers is refused."""
    if not is_text(column):
        is_other = [not isinstance(cell, str) and not pd.isna(cell) for cell in column.tolist()]
        refuse(column, is_other, "text, and the column must not read as numbers throughout")
        column = column.astype(object).astype(TEXT)
    return column.fillna("")


def text(column: pd.Series) -> pd.Series:
    """Text in every cell."""
    refuse(column, column.isna(), "filled in")
    return text_or_blank(column)


def _float_or_nan(cell: Any) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def _is_not_a_number(column: pd.Series) -> pd.Series:
    return pd.to_numeric(column.astype(object), errors="coerce").isna() & column.notna()


def _place(column: pd.Series, row: int) -> str:
    return f"Row {row + 1:,} of column {quote(column.name)}"


def _holds(cell: Any) -> str:
    return "is empty or NaN" if pd.isna(cell) else f"holds {quote(cell)}"
