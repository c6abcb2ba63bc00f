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
from mlebench_hub.graders.metrics.arrays import Flags as Flags
from mlebench_hub.graders.metrics.arrays import Floats as Floats
from mlebench_hub.graders.metrics.arrays import Indices as Indices

Parsed = TypeVar("Parsed")
CellReader = Callable[[pd.Series], Any]
MAX_SHAPES = 100_000  # in one cell; detectors keep a few hundred


def refuse(column: pd.Series, is_bad: ArrayLike, wanted: str) -> None:
    """Refuse the submission if any cell is bad. `wanted` completes "Each cell must be ..."."""
    if np.any(flags := np.asarray(is_bad, dtype=bool)):
        bad = column[flags]
        row = bad.index.min()
        others = f", and {len(bad) - 1:,} more like it" if len(bad) > 1 else ""
        raise bad_cell(column, row, bad.iloc[int(np.argmax(bad.index == row))], others, wanted)


def filled(column: pd.Series, wanted: str = "filled in") -> pd.Series:
    """The same column, if no cell is empty."""
    refuse(column, column.isna(), wanted)
    return column


def parse_each(column: pd.Series, parse: Callable[[Any], Parsed], wanted: str) -> Iterator[Parsed]:
    """Parse cell by cell. A `ValueError` refuses the submission, with its message as the reason."""
    for row, cell in zip(column.index, column.tolist(), strict=True):
        try:
            yield parse(cell)
        except (ValueError, OverflowError) as error:
            raise bad_cell(column, row, cell, f": {str(error)[:200]}", wanted) from None


def is_numeric(column: pd.Series) -> bool:
    """Whether pandas read the column as numbers or as True and False."""
    return column.dtype.kind in "biuf"


def floats(column: pd.Series) -> Floats:
    """Any numbers, NaN and infinities too, in a column that was read as numeric."""
    if not is_numeric(column):
        parsed = pd.to_numeric(column.astype(object), errors="coerce")
        refuse(column, parsed.isna() & column.notna(), "a number")
        filled(column, "a number")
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


def finite_floats(column: pd.Series) -> Floats:
    """Finite numbers. Unlike `numbers`, this accepts no text at all."""
    floats(column)
    return numbers(column)


def non_negative(column: pd.Series) -> Floats:
    values = numbers(column)
    refuse(column, values < 0, "a number that is not negative")
    return values


def within(low: float, high: float) -> Callable[[pd.Series], Floats]:
    """Numbers from `low` to `high`, both included, in a column that was read as numeric."""

    def read(column: pd.Series) -> Floats:
        values = floats(column)
        refuse(column, ~((values >= low) & (values <= high)), f"a number from {low:g} to {high:g}")
        return values

    return read


probabilities = within(0, 1)


def whole_numbers(column: pd.Series, wanted: str = "a whole number") -> NDArray[Any]:
    """Whole numbers, such as `3` or `3.0`, in a column that was read as numeric."""
    if column.dtype.kind == "i":  # as floats, large neighbours would be one class
        return column.to_numpy()
    values = floats(column)
    if column.dtype.kind == "f":  # scikit-learn takes floats for classes only if they fit 64 bits
        refuse(column, (values != np.trunc(values)) | beyond_int64(values), wanted)
    return values


def beyond_int64(values: NDArray[Any]) -> Flags:
    return np.asarray((values < -(2**63)) | (values >= 2**63), dtype=bool)


def class_numbers(column: pd.Series) -> NDArray[Any]:
    """Whole numbers, for accuracy. A column read as text is accepted, and matches no answer."""
    if is_numeric(column):
        return whole_numbers(column)
    filled(column, "a whole number")
    return np.full(len(column), np.nan) if is_text(column) else floats(column)


def strings(column: pd.Series) -> pd.Series:
    """Python's `str` of each parsed cell, so an empty cell is `nan`, and `01.50` is `1.5`."""
    return as_text(column)


def text_or_blank(column: pd.Series) -> pd.Series:
    """Text, with `""` for an empty cell. A column that was read as numbers is refused."""
    if not is_text(column):
        is_other = [not isinstance(cell, str) and not pd.isna(cell) for cell in column.tolist()]
        refuse(column, is_other, "text, and the column must not read as numbers throughout")
        column = column.astype(object).astype(TEXT)
    return column.fillna("")


def text(column: pd.Series, wanted: str = "filled in") -> pd.Series:
    """Text in every cell."""
    return text_or_blank(filled(column, wanted))


def count_shapes(text: str, size: int) -> int:
    """How many shapes of `size` values each a cell holds. Raises `ValueError` if one is cut off."""
    count = text.count(" ") + 1 if text else 0
    if count > MAX_SHAPES * size:
        raise ValueError(f"it is over the limit of {MAX_SHAPES:,} predictions in a row")
    if count % size:
        if "  " in f" {text} ":
            raise ValueError("it has a leading, trailing or doubled space")
        raise ValueError(f"its count of values, {count:,}, is no multiple of {size}")
    return count // size


def split_shapes(text: str, size: int) -> list[list[str]]:
    """Split a cell of shapes with `size` values each into `size` lists, or raise `ValueError`."""
    values = text.split(" ") if count_shapes(text, size) else []
    return [values[position::size] for position in range(size)]


def _float_or_nan(cell: Any) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def bad_cell(column: pd.Series, row: int, cell: Any, detail: str, rule: str) -> InvalidSubmission:
    content = "is empty or NaN" if pd.isna(cell) else f"holds {quote(cell)}"
    message = f"Row {row + 1:,} of column {quote(column.name)} {content}{detail}."
    return InvalidSubmission(message, hint=f"Each cell must be {rule}.")
