"""Small steps on tables that several families share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def one_hot(ids: pd.Series, labels: pd.Series, classes: Sequence[str]) -> pd.DataFrame:
    """The ids, and for each class a column of 0 and 1."""
    return pd.DataFrame({ids.name: ids} | {name: (labels == name).astype(int) for name in classes})


def filled(ids: pd.Series, columns: Sequence[str], value: object) -> pd.DataFrame:
    """The ids, and one value in every other cell: a sample submission of many columns."""
    return pd.DataFrame({ids.name: ids} | dict.fromkeys(columns, value))


def renumbered(rows: pd.DataFrame, start: int) -> pd.DataFrame:
    return rows.assign(id=np.arange(start, start + len(rows)))
