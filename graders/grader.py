"""The interface of a grader, and the header check with which every grader begins."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlebench_hub.common.wording import quote, quoted
from mlebench_hub.errors import InvalidSubmission
from mlebench_hub.formats.csv_reader import read_csv
from mlebench_hub.graders.caching import scoped_cache

OTHER_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars"}
_ROW_LABELS = "row_labels"


class MissingColumns(InvalidSubmission):
    def __init__(self, message: str, *, hint: str, wanted: Sequence[str]) -> None:
        super().__init__(message, hint=hint)
        self.wanted = wanted  # the whole header, with the id first


class Grader(Protocol):
    def load(self, path: Path, /) -> Any:
        """Read the answers, in whatever form makes `score` quick."""

    def score(self, submission: pd.DataFrame, answers: Any, /) -> float:
        """The unrounded score, or `InvalidSubmission`. It changes neither argument.

        It begins with `require_columns`. The submission's index counts its rows from 0, which
        lets messages name a row. It returns a `PairedScore`, so that its rows can be resampled.
        """


@scoped_cache
def load_answers(grader: Grader, path: Path) -> Any:
    return grader.load(path)


@scoped_cache
def score_with(grader: Grader, submission: pd.DataFrame, answers: Any) -> float:
    return grader.score(submission, answers)


@scoped_cache
def read_answers(path: Path, columns: tuple[str, ...] | None) -> pd.DataFrame:
    """Read those of the columns that the file has. None reads all columns."""
    return read_csv(path.read_bytes(), columns=columns)


def set_index_aside(table: pd.DataFrame) -> pd.DataFrame:
    """Number the rows from 0, and keep for `row_labels` an index that the file had unnamed."""
    rows = pd.RangeIndex(len(table))
    if table.index.identical(rows):
        return table
    numbered = table.reset_index(drop=True)
    # As bytes, because pandas copies and compares `attrs` in many operations.
    numbered.attrs[_ROW_LABELS] = rows.get_indexer(table.index.to_flat_index()).tobytes()
    return numbered


def row_labels(submission: pd.DataFrame) -> NDArray[np.intp]:
    """The row number by which the reference knows each row, or -1 if it has another label."""
    if _ROW_LABELS in submission.attrs:
        return np.frombuffer(submission.attrs[_ROW_LABELS], np.intp)
    return np.arange(len(submission))


def require_columns(submission: pd.DataFrame, names: Sequence[str], *, only: bool = False) -> None:
    """Refuse a header that misses one of `names` or, with `only`, has any other column."""
    header = [str(name) for name in submission.columns]
    line = ",".join(names) if len(names) <= 12 else "that the sample submission starts with."
    wanted = f"Start the file with the line {line}"
    if missing := [name for name in names if name not in submission.columns]:
        raise MissingColumns(
            f"The header lacks {quoted(missing)}; it has {quoted(header, limit=5)}.",
            hint=f"{_likely_cause(submission, header, missing)} {wanted}".strip(),
            wanted=names,
        )
    if only and (extra := [name for name in header if name not in names]):
        is_index = extra[0] == "Unnamed: 0"
        raise InvalidSubmission(
            f"This task allows no extra column, and the header has {quoted(extra)}.",
            hint="Write the file without its index (index=False)." if is_index else wanted,
        )


def _likely_cause(submission: pd.DataFrame, header: list[str], missing: list[str]) -> str:
    for separator, name in OTHER_SEPARATORS.items():
        if any(separator in cell for cell in header):
            return f"Its columns seem to be separated by {name}, and must be by commas."
    by_lower_case = {cell.strip().lower(): cell for cell in header}
    for name in missing:
        if lookalike := by_lower_case.get(name.lower()):
            return f"Letter case and spaces count: {quote(lookalike)} is not {quote(name)}."
    if submission.head(5).isin(missing).any(axis=None):
        return "The header seems to be below a title row, and must be the first line."
    return ""
