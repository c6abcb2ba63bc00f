"""The rules by which a submission's rows meet the answers' rows.

Each takes the two id columns and returns, for each side, the positions of its rows in paired order.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlebench_hub.common.wording import pluralize, quoted
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.text import is_text

Rows = NDArray[np.intp] | slice
Pairing = Callable[[pd.Series, pd.Series], tuple[Rows, Rows]]

AS_THEY_ARE = slice(None)
PLACES_PER_ID = 8
MOST_SURPLUS_TO_NAME = 100_000  # sorting millions of stray ids would cost more than it tells
_ID_HINT = "Give one row for each row of the sample submission, with its id."


def by_id(submitted: pd.Series, expected: pd.Series) -> tuple[Rows, Rows]:
    """The ids must be the answers', each as often, in any order. `7.0` is the id `7`."""
    if len(submitted) != len(expected):
        raise id_mismatch(submitted, expected)
    if submitted.dtype == expected.dtype and submitted.array.equals(expected.array):
        return AS_THEY_ARE, AS_THEY_ARE
    positions = positions_in(submitted, expected)
    if (positions < 0).any():
        raise id_mismatch(submitted, expected)
    if np.bincount(positions).max() == 1:
        return positions, AS_THEY_ARE
    rows, answer_rows = sorted_order(submitted), sorted_order(expected)
    if (submitted.to_numpy()[rows] != expected.to_numpy()[answer_rows]).any():
        raise id_mismatch(submitted, expected)
    return rows, answer_rows


def by_id_with_repeats(submitted: pd.Series, expected: pd.Series) -> tuple[Rows, Rows]:
    """The set of ids must be the answers'. A repeated id counts once for each of its rows."""
    positions = positions_in(expected, submitted)
    if (positions < 0).any() or len(np.unique(positions)) != len(expected):
        raise id_mismatch(submitted.drop_duplicates(), expected)
    return AS_THEY_ARE, positions


def by_position(submitted: pd.Series, expected: pd.Series) -> tuple[Rows, Rows]:
    """Only the count of rows is checked."""
    if len(submitted) != len(expected):
        raise InvalidSubmission(f"{_row_counts(submitted, expected)}.", hint=_ID_HINT)
    return AS_THEY_ARE, AS_THEY_ARE


def by_sorted_position(submitted: pd.Series, expected: pd.Series) -> tuple[Rows, Rows]:
    """Each side is sorted by its own ids, which are never compared."""
    by_position(submitted, expected)
    return sorted_order(submitted), sorted_order(expected)


def positions_in(ids: pd.Series, wanted: pd.Series) -> NDArray[np.intp]:
    """Where each wanted id first occurs among `ids`; -1 where it does not. Nothing is sorted."""
    if is_text(ids) and is_text(wanted):
        arrays = pa.array(wanted), pa.array(ids)
    elif ids.dtype.kind in "biuf" and wanted.dtype.kind in "biuf":
        common = np.result_type(ids.to_numpy(), wanted.to_numpy())
        if common == np.int64 and _are_dense(ids.to_numpy(), wanted.to_numpy()):
            return _look_up(ids.to_numpy(np.int64), wanted.to_numpy(np.int64))
        arrays = pa.array(wanted.to_numpy(common)), pa.array(ids.to_numpy(common))
    else:
        first = {cell: position for position, cell in reversed(list(enumerate(ids.tolist())))}
        return np.array([first.get(cell, -1) for cell in wanted.tolist()], dtype=np.intp)
    return np.asarray(pc.index_in(*arrays).fill_null(-1), dtype=np.intp)


def _are_dense(*columns: NDArray[np.int64]) -> bool:
    """Whether a table with a place for every number up to the largest is small enough."""
    most = PLACES_PER_ID * sum(map(len, columns))
    return all(len(ids) and ids.min() >= 0 and ids.max() < most for ids in columns)


def _look_up(ids: NDArray[np.int64], wanted: NDArray[np.int64]) -> NDArray[np.intp]:
    places = np.full(max(ids.max(), wanted.max()) + 1, len(ids), dtype=np.intp)
    np.minimum.at(places, ids, np.arange(len(ids)))
    positions = places[wanted]
    return np.where(positions < len(ids), positions, -1)


def sorted_order(ids: pd.Series) -> NDArray[np.intp]:
    """The order of pandas 2.2's `sort_values`, with missing ids last.

    Equal texts fall as NumPy's quicksort of Python objects leaves them, as in the reference. Its
    order of equal numbers varies with the CPU, so those stay in file order.
    """
    missing = ids.isna().to_numpy()
    present = np.flatnonzero(~missing)
    values = ids.to_numpy()[present]
    try:
        order = np.argsort(values, kind="quicksort" if values.dtype == object else "stable")
    except TypeError:
        message = f"The column {quoted([ids.name])} mixes numbers and text."
        raise InvalidSubmission(message, hint=_ID_HINT) from None
    return np.concatenate([present[order], np.flatnonzero(missing)])


def id_mismatch(submitted: pd.Series, expected: pd.Series) -> InvalidSubmission:
    """Say how two id columns differ: the row counts, and the first few ids of each kind."""
    if len(submitted) > len(expected) + MOST_SURPLUS_TO_NAME:
        return InvalidSubmission(f"{_row_counts(submitted, expected)}.", hint=_ID_HINT)
    if is_text(expected) != is_text(submitted):
        submitted, expected = _comparable(submitted, expected)
    given, wanted = submitted.value_counts(sort=False), expected.value_counts(sort=False)
    allowed = wanted.reindex(given.index, fill_value=0)
    counts_given = given.reindex(wanted.index, fill_value=0)
    faults = {
        "missing": wanted.index[counts_given < wanted],
        "unknown": given.index[allowed == 0],
        "repeated": given.index[(given > allowed) & (allowed > 0)],
    }
    # Sorted, because the answers' own order could give labels away.
    details = [
        f"{kind}: {quoted(sorted(map(_spelt, ids)))}" for kind, ids in faults.items() if len(ids)
    ]
    if empty := int(submitted.isna().sum()):
        details.append(f"{pluralize(empty, 'row')} without an id")
    opening = f"The ids in {quoted([submitted.name])} are not the test set's"
    if len(submitted) != len(expected):
        opening = _row_counts(submitted, expected)
    return InvalidSubmission(
        f"{opening} ({'; '.join(details) or 'they are spelt otherwise'}).", hint=_ID_HINT
    )


def _comparable(submitted: pd.Series, expected: pd.Series) -> tuple[pd.Series, pd.Series]:
    """One word makes a column of numbers text; compare spellings, so as to name only that word."""
    return submitted.map(_spelt, na_action="ignore"), expected.map(_spelt)


def _spelt(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _row_counts(submitted: pd.Series, expected: pd.Series) -> str:
    return f"The file has {pluralize(len(submitted), 'row')}, and {len(expected):,} are needed"
