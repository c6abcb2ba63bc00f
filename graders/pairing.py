"""The rules by which a submission's rows are paired with the answers' rows.

Each takes the two id columns and returns, for each side, the positions of its rows in paired order.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from mlebench_hub.common.wording import pluralize, quoted
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.text import is_text, to_arrow
from mlebench_hub.graders.cells import Indices
from mlebench_hub.graders.grader import require_columns
from mlebench_hub.graders.id_lookup import find_numbers, find_texts

Pairs = tuple[Indices | slice, Indices | slice]
Pairing = Callable[[pd.Series, pd.Series], Pairs]

ALL_ROWS = slice(None)
MAX_EXTRA_IDS = 100_000  # above this, a message gives only the counts, as sorting ids is slow
ID_HINT = "Give one row for each row of the sample submission, with its id."


def by_id(submitted: pd.Series, expected: pd.Series) -> Pairs:
    """The ids must be the answers', each as often, in any order. `7.0` is the id `7`."""
    if len(submitted) != len(expected):
        raise id_mismatch(submitted, expected)
    if submitted.dtype == expected.dtype and submitted.array.equals(expected.array):
        return ALL_ROWS, ALL_ROWS
    positions = positions_in(submitted, expected)
    if (positions < 0).any():
        raise id_mismatch(submitted, expected)
    if np.bincount(positions).max() == 1:
        return positions, ALL_ROWS
    rows, answer_rows = sorted_order(submitted), sorted_order(expected)
    if (submitted.to_numpy()[rows] != expected.to_numpy()[answer_rows]).any():
        raise id_mismatch(submitted, expected)
    return rows, answer_rows


def by_id_with_repeats(submitted: pd.Series, expected: pd.Series) -> Pairs:
    """The set of ids must be the answers'. A repeated id counts once for each of its rows."""
    positions = positions_in(expected, submitted)
    if (positions < 0).any() or len(np.unique(positions)) != len(expected):
        raise id_mismatch(submitted.drop_duplicates(), expected)
    return ALL_ROWS, positions


def by_position(submitted: pd.Series, expected: pd.Series) -> Pairs:
    """Only the count of rows is checked."""
    if len(submitted) != len(expected):
        raise InvalidSubmission(f"{_row_counts(submitted, expected)}.", hint=ID_HINT)
    return ALL_ROWS, ALL_ROWS


def by_sorted_position(submitted: pd.Series, expected: pd.Series) -> Pairs:
    """Each side is sorted by its own ids, which are never compared."""
    by_position(submitted, expected)
    return sorted_order(submitted), sorted_order(expected)


def pair_by_id(
    submission: pd.DataFrame, answers: pd.DataFrame, key: str, target: str, only: bool = False
) -> tuple[pd.Series, pd.DataFrame]:
    """Check the header and the ids. Returns the target column and the answers in paired order."""
    require_columns(submission, [key, target], only=only)
    rows, answer_rows = by_id(submission[key], answers[key])
    return submission[target].iloc[rows], answers.iloc[answer_rows]


def positions_in(ids: pd.Series, wanted: pd.Series) -> Indices:
    """Where each wanted id first occurs among `ids`; -1 where it does not. Nothing is sorted."""
    if is_text(ids) and is_text(wanted):
        return find_texts(to_arrow(ids), to_arrow(wanted))
    if ids.dtype.kind in "biuf" and wanted.dtype.kind in "biuf":
        return find_numbers(ids.to_numpy(), wanted.to_numpy())
    first = {cell: position for position, cell in reversed(list(enumerate(ids.tolist())))}
    return np.array([first.get(cell, -1) for cell in wanted.tolist()], dtype=np.intp)


def sorted_order(ids: pd.Series) -> Indices:
    """The order of pandas 2.2's `sort_values`, with missing ids last.

    Equal strings end up where NumPy's quicksort leaves them, as in the reference. The reference's
    order of equal numbers varies with the CPU, so those stay in file order.
    """
    missing = ids.isna().to_numpy()
    present = np.flatnonzero(~missing)
    values = ids.to_numpy()[present]
    try:
        order = np.argsort(values, kind="quicksort" if values.dtype == object else "stable")
    except TypeError:
        message = f"The column {quoted([ids.name])} mixes numbers and text."
        raise InvalidSubmission(message, hint=ID_HINT) from None
    return np.concatenate([present[order], np.flatnonzero(missing)])


def id_mismatch(submitted: pd.Series, expected: pd.Series) -> InvalidSubmission:
    """Say how two id columns differ: the row counts, and the first few ids of each kind."""
    if len(submitted) > len(expected) + MAX_EXTRA_IDS:
        return InvalidSubmission(f"{_row_counts(submitted, expected)}.", hint=ID_HINT)
    if is_text(expected) != is_text(submitted):
        # One word turns a column of numbers into text. Compare as text, to name only that word.
        submitted = submitted.map(_format_id, na_action="ignore")
        expected = expected.map(_format_id)
    given, wanted = submitted.value_counts(sort=False), expected.value_counts(sort=False)
    allowed = wanted.reindex(given.index, fill_value=0)
    counts_given = given.reindex(wanted.index, fill_value=0)
    kinds = {
        "missing": wanted.index[counts_given < wanted],
        "unknown": given.index[allowed == 0],
        "repeated": given.index[(given > allowed) & (allowed > 0)],
    }
    # Sorted, because the answers' own order could give labels away.
    names = {kind: sorted(map(_format_id, ids)) for kind, ids in kinds.items()}
    details = [f"{kind}: {quoted(ids)}" for kind, ids in names.items() if ids]
    if empty := int(submitted.isna().sum()):
        details.append(f"{pluralize(empty, 'row')} without an id")
    opening = f"The ids in {quoted([submitted.name])} are not the test set's"
    if len(submitted) != len(expected):
        opening = _row_counts(submitted, expected)
    detail = "; ".join(details) or "they are written differently"
    return InvalidSubmission(f"{opening} ({detail}).", hint=ID_HINT)


def _format_id(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _row_counts(submitted: pd.Series, expected: pd.Series) -> str:
    return f"The file has {pluralize(len(submitted), 'row')}, and {len(expected):,} are needed"
