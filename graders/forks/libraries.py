"""Running code that was written for pandas 2 under any pandas."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from mlebench_hub.formats.text import is_text
from mlebench_hub.graders.scorer import without_warnings

ChainedAssignmentError = pd.errors.ChainedAssignmentError  # type: ignore[attr-defined]


@contextmanager
def strict_pandas() -> Iterator[None]:
    """Under pandas 3, `table[column][row] = x` changes nothing, which must not go unnoticed."""
    with without_warnings:
        warnings.simplefilter("error", ChainedAssignmentError)
        yield


def as_in_pandas_2(table: pd.DataFrame) -> pd.DataFrame:
    """A copy, since many graders sort in place, with text as objects."""
    return table.astype({name: object for name in table if is_text(table[name])}).copy()
